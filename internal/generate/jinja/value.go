package jinja

import (
	"fmt"
	"math"
	"math/big"
)

// A template's value is an any that holds one of these:
//
//	nil, bool, int64, float64
//	*big.Int     an integer of the variables that passes 64 bits; it is printed and compared, and no more
//	str, *sequence, *dict, intRange
//	undefined, *namespace, *generator, *loop, *macro, function, templateSelf
//
// Only a namespace, a generator and a loop ever change.

// undefined is what a missing variable, attribute or item gives. It is false, empty and prints as nothing, and
// most other uses of it are errors.
type undefined struct {
	name   string
	owner  string // the type that lacks the name, if it is not a variable's
	reason string // replaces the usual message
}

func (u undefined) fail() {
	switch {
	case u.reason != "":
		fail("%s", u.reason)
	case u.owner == "":
		fail("%.80q is undefined", u.name)
	}
	fail("the %s has no attribute or item %.80q", u.owner, u.name)
}

func isUndefined(v any) bool {
	_, ok := v.(undefined)
	return ok
}

func requireDefined(v any) {
	if u, ok := v.(undefined); ok {
		u.fail()
	}
}

// sequenceKind is the name of a Python type.
type sequenceKind string

const (
	listKind   sequenceKind = "list"
	tupleKind  sequenceKind = "tuple"
	keysKind   sequenceKind = "dict_keys"
	valuesKind sequenceKind = "dict_values"
	itemsKind  sequenceKind = "dict_items"
)

// sequence is a list, a tuple or a view of a dict.
type sequence struct {
	kind    sequenceKind
	items   []any
	isGroup bool // a pair from the filter groupby, whose items have names
}

func newList(items []any) *sequence {
	return &sequence{kind: listKind, items: items}
}

func (r *renderer) newTuple(items ...any) *sequence {
	r.allocate(len(items), itemSize)
	return &sequence{kind: tupleKind, items: items}
}

func (s *sequence) isView() bool {
	return s.kind != listKind && s.kind != tupleKind
}

// refuseSets is for the operators that in Python treat a dict's view as a set.
func refuseSets(operands ...any) {
	for _, operand := range operands {
		if s, ok := operand.(*sequence); ok && s.isView() {
			unsupported("using %s as a set", s.kind)
		}
	}
}

// appendItem appends a value that may be new.
func (r *renderer) appendItem(items []any, item any) []any {
	r.allocate(1, itemSize+slotSize) // the second slot is spare capacity
	return append(items, item)
}

// intRange is what range() returns. Its bounds are at most 2^53 in size, so that nothing here overflows.
type intRange struct{ start, stop, step int64 }

func (n intRange) length() int64 {
	if n.step > 0 {
		return max(0, (n.stop-n.start+n.step-1)/n.step)
	}
	return max(0, (n.start-n.stop-n.step-1)/-n.step)
}

func (n intRange) at(index int) int64 {
	return n.start + int64(index)*n.step
}

type namespace struct{ attributes *dict }

// templateSelf is the variable self. In Jinja its attributes are the template's block tags, so here it has none.
type templateSelf struct{}

// function is a global function, or a method with its receiver.
type function struct {
	name     string
	receiver any
	body     builtin
}

// builtin is the body of a filter, a method or a global function. A global function has no subject.
type builtin func(r *renderer, subject any, args arguments) any

func typeName(v any) string {
	switch v := v.(type) {
	case nil:
		return "None"
	case bool:
		return "bool"
	case int64, *big.Int:
		return "int"
	case float64:
		return "float"
	case str:
		return "str"
	case *sequence:
		return string(v.kind)
	case *dict:
		return "dict"
	case intRange:
		return "range"
	case undefined:
		return "undefined"
	case *namespace:
		return "namespace"
	case *generator:
		return "generator"
	case *loop:
		return "loop"
	case *macro:
		return "macro"
	case templateSelf:
		return "template"
	case function:
		return "function " + v.name
	}
	panic(fmt.Sprintf("jinja: a value of type %T", v))
}

func isTrue(v any) bool {
	switch v := v.(type) {
	case nil, undefined:
		return false
	case bool:
		return v
	case int64:
		return v != 0
	case float64:
		return v != 0
	case str:
		return v.text != ""
	case *sequence:
		return len(v.items) > 0
	case *dict:
		return len(v.entries) > 0
	case intRange:
		return v.length() > 0
	}
	return true
}

func (r *renderer) length(v any) int {
	switch v := v.(type) {
	case undefined:
		return 0
	case str:
		return r.runeCount(v.text)
	case *sequence:
		return len(v.items)
	case *dict:
		return len(v.entries)
	case intRange:
		return int(v.length())
	case *loop:
		return v.length(r)
	}
	fail("a value of type %s has no length", typeName(v))
	return 0
}

// asInt takes a bool too, as Python does.
func asInt(v any) (int64, bool) {
	switch v := v.(type) {
	case int64:
		return v, true
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

func asFloat(v any) (float64, bool) {
	if n, ok := asInt(v); ok {
		return float64(n), true
	}
	x, ok := v.(float64)
	return x, ok
}

func isNumber(v any) bool {
	switch v.(type) {
	case bool, int64, float64, *big.Int:
		return true
	}
	return false
}

func refuseBig(v any) {
	if _, ok := v.(*big.Int); ok {
		overflow()
	}
}

func overflow() {
	unsupported("computing with an integer of more than 64 bits")
}

func wrongType(v any, want string) {
	requireDefined(v)
	fail("expected %s, but got a value of type %s", want, typeName(v))
}

func wantInt(v any) int64 {
	n, ok := asInt(v)
	if !ok {
		refuseBig(v)
		wrongType(v, "an integer")
	}
	return n
}

// wantCount returns an index or a size. It is clamped far beyond any real length, so that sums of such fit an int.
func wantCount(v any) int {
	const bound = math.MaxInt32 / 4
	return int(max(-bound, min(wantInt(v), bound)))
}

func wantFloat(v any) float64 {
	x, ok := asFloat(v)
	if !ok {
		refuseBig(v)
		wrongType(v, "a number")
	}
	return x
}

func wantStr(v any) str {
	s, ok := v.(str)
	if !ok {
		wrongType(v, "a string")
	}
	return s
}

func wantDict(v any) *dict {
	d, ok := v.(*dict)
	if !ok {
		wrongType(v, "a dict")
	}
	return d
}
