package grammar

import "slices"

// itemKeywords returns the schemas of a tuple's items, and that of the rest or nil. Before draft
// 2020-12, a tuple was a list in "items".
func itemKeywords(schema *value) (prefix []*value, rest *value) {
	items := schema.get("items")
	if items != nil && items.token == arrayOpening {
		return items.items, schema.get("additionalItems")
	}
	return schema.get("prefixItems").asList(), items
}

func (s *shape) prefixLength() int {
	length := 0
	for _, schema := range s.schemas {
		prefix, _ := itemKeywords(schema)
		length = max(length, len(prefix))
	}
	return length
}

// itemSchemas returns those that the item at an index must fit.
func (c *compiler) itemSchemas(s *shape, index int) []*value {
	c.budget.spend(2 * len(s.schemas))
	var schemas []*value
	for _, schema := range s.schemas {
		prefix, rest := itemKeywords(schema)
		if index < len(prefix) {
			schemas = append(schemas, prefix[index])
		} else if rest != nil {
			schemas = append(schemas, rest)
		}
	}
	return schemas
}

func (c *compiler) compileArray(s *shape) *array {
	a := &array{size: c.spanOf(s, "Items")}
	isUnique := a.size.most > 1 && slices.ContainsFunc(s.all("uniqueItems"), (*value).asBool)
	compileUnique := func() { a.unique = c.compileUniqueItems(s, a.size.least) }
	if isUnique && c.enforce(compileUnique) {
		a.rest = &choice{isSatisfiable: len(a.unique) > 0}
		return a
	}
	for i := range s.prefixLength() {
		a.prefix = append(a.prefix, c.compile(c.itemSchemas(s, i)...))
	}
	a.rest = c.compile(c.itemSchemas(s, len(a.prefix))...)
	return a
}

// compileUniqueItems returns no lexemes if there are fewer values than least.
func (c *compiler) compileUniqueItems(s *shape, least int32) []lexeme {
	refuseFor := func(what string) {
		refuseAt(s.all("uniqueItems")[0].parent, `the keyword "uniqueItems" cannot be enforced for %s`, what)
	}
	if s.prefixLength() > 0 {
		refuseFor("a tuple")
	}
	var lexemes []lexeme
	var fixed []string
	for _, item := range c.shapesToWrite(c.itemSchemas(s, 0)...) {
		if !item.isEnumerated() && item.written&(fractions|arrays|objects) != 0 {
			refuseFor("items other than strings, integers and those of an enum")
		}
		for _, l := range c.compileScalars(item, canonical) {
			if some, isFixed := l.(*literals); isFixed {
				fixed = append(fixed, some.texts...)
			} else {
				lexemes = append(lexemes, l)
			}
		}
	}
	lexemes = appendLiterals(lexemes, fixed)
	hasEnough := func(l lexeme) bool { return countTexts(l, nil, least, c.budget) >= least }
	if slices.ContainsFunc(lexemes, hasEnough) {
		return lexemes
	}
	if len(lexemes) > 1 {
		refuseFor(`a union in which no branch has "minItems" values`)
	}
	return nil
}
