package grammar

import (
	"encoding/json"
	"slices"
	"strconv"
	"unicode/utf8"
)

// An enum is the scalars of an "enum" or a "const".
type enum struct {
	scalars   []scalar
	spellings map[string]bool
}

func (c *compiler) enumOf(keyword *value) *enum {
	e := c.enums[keyword]
	if e != nil {
		return e
	}
	e = &enum{spellings: map[string]bool{}}
	for _, v := range enumerated(keyword) {
		if v.isScalar() {
			found := newScalar(v, c.budget)
			e.scalars = append(e.scalars, found)
			e.spellings[found.spelling] = true
		}
	}
	c.enums[keyword] = e
	return e
}

func (s *shape) isEnumerated() bool { return len(s.enums) > 0 }

// scalarsOf returns the values of an enumerated shape that fit its other keywords.
func (c *compiler) scalarsOf(s *shape) []scalar {
	if s.scalars == nil {
		listed := slices.Clone(c.enumOf(s.enums[0]).scalars)
		s.scalars = new(slices.DeleteFunc(listed, func(v scalar) bool { return !c.admits(s, v) }))
	}
	return *s.scalars
}

// admits reports whether a scalar fits a shape.
func (c *compiler) admits(s *shape, v scalar) bool {
	c.budget.spend(1 + len(s.enums))
	if s.kinds&v.kind == 0 {
		return false
	}
	for _, keyword := range s.enums {
		if !c.enumOf(keyword).spellings[v.spelling] {
			return false
		}
	}
	switch v.kind {
	case texts:
		allowed, text := c.stringsOf(s), v.asString()
		c.budget.spend(len(text) / 8)
		return allowed.length.has(int32(utf8.RuneCountInString(text))) && allowed.matches(text)
	case integers, fractions:
		allowed := c.numbersOf(s)
		c.budget.spend(len(allowed.divisors) * (10 + len(v.spelling)))
		return allowed.has(v.asNumber(c.budget))
	}
	return true
}

// schemaOfConstant returns one that only an array or an object fits. Being a schema, it takes white
// space like any other, and is held to the keywords beside it.
func (c *compiler) schemaOfConstant(constant *value) *value {
	size := json.Number(strconv.Itoa(len(constant.items)))
	parts, names := c.newValue(constant.token), c.newValue(arrayOpening)
	for i, item := range constant.items {
		same := c.newValue(item.token)
		same.items = item.items
		part := c.newValue(objectOpening)
		part.add("const", same)
		parts.add(item.name, part)
		names.add(strconv.Itoa(i), c.newValue(item.name))
	}
	schema := c.newValue(objectOpening)
	schema.parent, schema.name = constant.parent, constant.name
	if constant.token == arrayOpening {
		schema.add("type", c.newValue("array"))
		schema.add("prefixItems", parts)
		schema.add("minItems", c.newValue(size))
		schema.add("maxItems", c.newValue(size))
		return schema
	}
	schema.add("type", c.newValue("object"))
	schema.add("properties", parts)
	schema.add("required", names)
	schema.add("additionalProperties", c.newValue(false))
	return schema
}

// newValue numbers those that the document lacks from -1 down.
func (c *compiler) newValue(token json.Token) *value {
	c.budget.spend(4)
	c.lastAdded--
	return &value{token: token, number: c.lastAdded}
}
