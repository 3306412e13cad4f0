package grammar

import "slices"

// A shape is one way to fit a schema, in which a branch of each of its unions has been chosen. A
// schema is the union of its shapes, and a shape is the intersection of its clauses.
type shape struct {
	schemas, enums, branches []*value
	// kinds are those that the clauses allow, and written those of them that are generated.
	kinds, written kinds

	// The rest is worked out when it is needed.
	rule      *choice
	isChecked bool
	scalars   *[]scalar
	strings   *stringSet
	numbers   *numberRange
	members   *memberSet
}

// A clause is a part of the document that a value must fit, or that was chosen.
type clause struct {
	role role
	*value
}

type role int32

const (
	ownKeywords  role = iota // a schema, without the keywords that join it to others
	scalarsOf                // an "enum" or a "const", without its arrays and objects
	chosenBranch             // a branch of a "oneOf", whose other branches the value must not fit
)

// A union lists the clauses of each of its alternatives.
type union [][]clause

// shapesOf returns the ways to fit all of some schemas. Equal clauses give the same shape.
func (c *compiler) shapesOf(schemas ...*value) []*shape {
	all := union{nil}
	for _, schema := range schemas {
		all = c.cross(all, c.expand(schema))
	}
	var shapes []*shape
	for _, clauses := range all {
		var key []byte
		for _, part := range clauses {
			key = appendNumber(append(key, byte(part.role)), part.number)
		}
		s := c.shapes[string(key)]
		if s == nil {
			s = c.newShape(clauses)
			c.shapes[string(key)] = s
		}
		if s.kinds != 0 {
			shapes = append(shapes, s)
		}
	}
	return shapes
}

// cross returns the intersection of two unions.
func (c *compiler) cross(a, b union) union {
	var product union
	for _, left := range a {
		for _, right := range b {
			c.budget.spend(8 + 2*len(right) + len(left)*(1+len(right)/16))
			both := slices.Clone(left)
			for _, part := range right {
				if !slices.Contains(left, part) {
					both = append(both, part)
				}
			}
			product = append(product, both)
		}
	}
	return product
}

// expand multiplies out a schema's references and unions, but not those of its items and properties.
func (c *compiler) expand(schema *value) union {
	if known, isDone := c.unions[schema]; isDone {
		return known
	}
	switch {
	case schema.token == true:
		return union{nil}
	case schema.token == false:
		return nil
	case schema.token != objectOpening:
		refuseAt(schema, "want a schema, which is an object, true or false")
	case c.expanding[schema]:
		refuseAt(schema, `"$ref" leads back to here without passing through an object or an array`)
	}
	c.expanding[schema] = true
	c.budget.current = schema
	all := union{nil}
	if slices.ContainsFunc(schema.items, isOwnKeyword) {
		all = union{{{ownKeywords, schema}}}
	}
	for _, keyword := range schema.items {
		c.enforce(func() { checkKeyword(keyword) })
		all = c.join(all, keyword)
	}
	delete(c.expanding, schema)
	c.unions[schema] = all
	return all
}

func isOwnKeyword(keyword *value) bool {
	return keyword.name == "type" || kindsByKeyword[keyword.name] != 0
}

// join intersects a union with a keyword, if that is one which joins schemas.
func (c *compiler) join(all union, keyword *value) union {
	switch keyword.name {
	case "$ref":
		return c.cross(all, c.expand(keyword.resolve()))
	case "allOf":
		for _, part := range keyword.asList() {
			all = c.cross(all, c.expand(part))
		}
	case "anyOf", "oneOf":
		var either union
		for _, branch := range keyword.asList() {
			chosen := union{nil}
			if keyword.name == "oneOf" {
				chosen = union{{{chosenBranch, branch}}}
			}
			either = append(either, c.cross(c.expand(branch), chosen)...)
		}
		return c.cross(all, either)
	case "enum", "const":
		either := union{{{scalarsOf, keyword}}}
		for _, v := range enumerated(keyword) {
			if !v.isScalar() {
				either = append(either, c.expand(c.schemaOfConstant(v))...)
			}
		}
		return c.cross(all, either)
	case "not":
		if allowsAll(keyword) {
			return nil
		}
	}
	return all
}

func enumerated(keyword *value) []*value {
	if keyword.name == "const" {
		return []*value{keyword}
	}
	return keyword.asList()
}

func (c *compiler) newShape(clauses []clause) *shape {
	s := &shape{kinds: allKinds}
	var hinted kinds
	for _, part := range clauses {
		switch part.role {
		case scalarsOf:
			s.enums = append(s.enums, part.value)
		case chosenBranch:
			s.branches = append(s.branches, part.value)
		case ownKeywords:
			s.schemas = append(s.schemas, part.value)
			c.budget.spend(len(part.items))
			for _, keyword := range part.items {
				hinted |= kindsByKeyword[keyword.name]
			}
		}
	}
	for _, keyword := range s.all("type") {
		c.budget.spend(len(keyword.items))
		s.kinds &= kindsOfType(keyword)
	}
	// Whoever lists properties and forgets the type wants an object, though a number would be valid.
	s.written = s.kinds
	if hinted != 0 && len(s.all("type")) == 0 {
		s.written = hinted
	}
	return s
}

// all returns each use of a keyword in the shape.
func (s *shape) all(keyword string) []*value {
	var uses []*value
	for _, schema := range s.schemas {
		if use := schema.get(keyword); use != nil {
			uses = append(uses, use)
		}
	}
	return uses
}

// source returns a part of the document that can stand for the shape in an error, or nil.
func (s *shape) source() *value {
	switch {
	case len(s.schemas) > 0:
		return s.schemas[0]
	case len(s.enums) > 0:
		return s.enums[0].parent
	}
	return nil
}

// spanOf reads a pair of keywords such as minItems and maxItems.
func (c *compiler) spanOf(s *shape, noun string) span {
	counts := anyLength
	for _, keyword := range s.all("min" + noun) {
		counts.least = max(counts.least, keyword.asCount(c.budget))
		if counts.least > maxLeast {
			refuseAt(keyword, "it is over the limit of %d", maxLeast)
		}
	}
	for _, keyword := range s.all("max" + noun) {
		counts.most = min(counts.most, keyword.asCount(c.budget))
	}
	return counts
}
