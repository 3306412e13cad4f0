package jinja

import (
	"math/big"
	"slices"
	"strings"
)

// methods has every public attribute of Python's types, so that a template which asks for one never gets an
// undefined value in its place.
type methods struct {
	bodies   map[string]builtin
	mutating []string // Jinja's sandbox hides these
	lacking  []string
}

var strMethods, dictMethods, listMethods, tupleMethods methods

func defineMethods() {
	strMethods = methods{
		bodies:  strMethodBodies(),
		lacking: strings.Fields("encode expandtabs isidentifier isnumeric maketrans translate"),
	}
	dictMethods = methods{
		bodies: map[string]builtin{
			"get":    getMethod,
			"keys":   viewMethod(keysKind),
			"values": viewMethod(valuesKind),
			"items":  viewMethod(itemsKind),
			"copy":   copyMethod,
		},
		mutating: strings.Fields("clear pop popitem setdefault update"),
		lacking:  []string{"fromkeys"},
	}
	listMethods = methods{
		bodies:   map[string]builtin{"count": countItemsMethod, "index": indexItemMethod, "copy": copyMethod},
		mutating: strings.Fields("append clear extend insert pop remove reverse sort"),
	}
	tupleMethods = methods{bodies: map[string]builtin{"count": countItemsMethod, "index": indexItemMethod}}
}

var (
	intAttributes = strings.Fields(`as_integer_ratio bit_count bit_length conjugate denominator from_bytes imag
		numerator real to_bytes`)
	floatAttributes = strings.Fields("as_integer_ratio conjugate fromhex hex imag is_integer real")
	rangeAttributes = strings.Fields("count index start step stop")
	viewAttributes  = strings.Fields("isdisjoint mapping")
)

func findMethod(owner any, name string) (any, bool) {
	var m *methods
	var attributes []string
	switch owner := owner.(type) {
	case str:
		m = &strMethods
	case *dict:
		m = &dictMethods
	case *sequence:
		switch owner.kind {
		case listKind:
			m = &listMethods
		case tupleKind:
			m = &tupleMethods
		default:
			attributes = viewAttributes
		}
	case bool, int64, *big.Int:
		attributes = intAttributes
	case float64:
		attributes = floatAttributes
	case intRange:
		attributes = rangeAttributes
	case function:
		if owner.name == "dict" {
			attributes = dictMethods.lacking
		}
	}
	if slices.Contains(attributes, name) {
		unsupported("the attribute %s of a value of type %s", name, typeName(owner))
	}
	if m == nil {
		return nil, false
	}
	return m.find(owner, name)
}

func (m *methods) find(owner any, name string) (any, bool) {
	if body, ok := m.bodies[name]; ok {
		return function{name, owner, body}, true
	}
	if slices.Contains(m.mutating, name) {
		return undefined{reason: "a template cannot change a " + typeName(owner) + " with " + name}, true
	}
	if slices.Contains(m.lacking, name) {
		return function{name, owner, lacking("method")}, true
	}
	return nil, false
}

// lacking stands for a builtin that Jinja or Python has.
func lacking(kind string) builtin {
	return func(_ *renderer, _ any, args arguments) any {
		unsupported("the %s %s", kind, args.callee)
		return nil
	}
}

func getMethod(r *renderer, subject any, args arguments) any {
	values := args.bindInOrder(required("key"), optional("default", nil))
	if value, ok := r.lookUp(subject.(*dict), r.wantKey(values[0])); ok {
		return value
	}
	return values[1]
}

func viewMethod(kind sequenceKind) builtin {
	return func(r *renderer, subject any, args arguments) any {
		args.bind()
		return r.view(subject.(*dict), kind)
	}
}

// copyMethod shares the contents, which cannot change.
func copyMethod(_ *renderer, subject any, args arguments) any {
	args.bind()
	if d, ok := subject.(*dict); ok {
		return new(*d)
	}
	return new(*subject.(*sequence))
}

func countItemsMethod(r *renderer, subject any, args arguments) any {
	wanted := args.bindInOrder(required("value"))[0]
	count := int64(0)
	for _, item := range subject.(*sequence).items {
		if r.equalNested(item, wanted) {
			count++
		}
	}
	return count
}

func indexItemMethod(r *renderer, subject any, args arguments) any {
	values := args.bindInOrder(required("value"), optional("start", nil), optional("stop", nil))
	items := subject.(*sequence).items
	within := sliceIndices(len(items), values[1], values[2], nil)
	for i := within.start; i < within.stop; i++ {
		if r.equalNested(items[i], values[0]) {
			return i
		}
	}
	fail("index did not find the value in the %s", typeName(subject))
	return nil
}
