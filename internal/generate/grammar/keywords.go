package grammar

import (
	"encoding/json"
	"strings"
)

// kinds is a set of the types of JSON. The type "number" is the integers and the fractions.
type kinds uint8

const (
	nulls kinds = 1 << iota
	booleans
	integers
	fractions
	texts
	arrays
	objects

	numbers  = integers | fractions
	allKinds = nulls | booleans | numbers | texts | arrays | objects
)

var kindsByType = map[string]kinds{
	"null": nulls, "boolean": booleans, "integer": integers, "number": numbers,
	"string": texts, "array": arrays, "object": objects,
}

// kindsByKeyword has the keywords that constrain one type of value. Those that join schemas are in
// shape.go, and those that are neither there nor among the refused ones are annotations.
var kindsByKeyword = func() map[string]kinds {
	table := map[string]kinds{}
	for kind, keywords := range map[kinds]string{
		numbers: "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
		texts:   "minLength maxLength pattern format contentEncoding",
		arrays:  "items prefixItems additionalItems minItems maxItems uniqueItems",
		objects: "properties required additionalProperties patternProperties propertyNames minProperties maxProperties",
	} {
		for keyword := range strings.FieldsSeq(keywords) {
			table[keyword] = kind
		}
	}
	return table
}()

// checkKeyword refuses one that constrains values in a way that no rule does.
func checkKeyword(keyword *value) {
	isEnforced := true
	switch keyword.name {
	case "if", "contains", "dependencies", "dependentRequired", "dependentSchemas",
		"$dynamicRef", "$recursiveRef", "extends", "disallow", "divisibleBy":
		isEnforced = false
	case "unevaluatedProperties", "unevaluatedItems":
		isEnforced = allowsAll(keyword)
	case "not":
		isEnforced = allowsAll(keyword) || keyword.token == false
	}
	if !isEnforced {
		refuseAt(keyword.parent, "the keyword %q cannot be enforced", keyword.name)
	}
}

// allowsAll reports whether a schema is true or {}.
func allowsAll(schema *value) bool {
	return schema.token == true || schema.token == objectOpening && len(schema.items) == 0
}

// kindsOfType reads the keyword "type".
func kindsOfType(keyword *value) kinds {
	names := []*value{keyword}
	if keyword.token == arrayOpening {
		names = keyword.items
	}
	var all kinds
	for _, name := range names {
		kind, known := kindsByType[name.asString()]
		if !known {
			refuseAt(keyword, "%.40q is no type: want object, array, string, number, integer, boolean or null",
				name.token)
		}
		all |= kind
	}
	return all
}

// A scalar is a value of an enum that is no array or object.
type scalar struct {
	*value
	kind kinds
	// spelling is the same for equal values.
	spelling string
}

func newScalar(v *value, work *budget) scalar {
	switch token := v.token.(type) {
	case string:
		work.spend(1 + len(token)/8)
		return scalar{v, texts, quote(token)}
	case json.Number:
		exact := v.asNumber(work)
		if exact.IsInt() {
			return scalar{v, integers, spellDecimal(exact)}
		}
		return scalar{v, fractions, spellDecimal(exact)}
	case bool:
		if token {
			return scalar{v, booleans, "true"}
		}
		return scalar{v, booleans, "false"}
	}
	return scalar{v, nulls, "null"}
}
