package grammar

import "sync"

// A compiler turns a schema into rules. Its maps let equal parts share their work and their rules.
type compiler struct {
	budget    *budget
	lastAdded int32
	// isLenient has it pass over the keywords that it cannot enforce.
	isLenient bool

	unions    map[*value]union
	expanding map[*value]bool
	shapes    map[string]*shape
	rivals    map[*value][]*shape
	enums     map[*value]*enum
	patterns  map[string]*automaton
	products  map[[2]*automaton]*automaton
	ranges    map[string]*automaton
	texts     map[textKey]*text
	keys      map[string]*literals

	// choices lists all that were made, each after those within it unless they are recursive.
	choices []*choice
	sources map[*choice]*value
}

func newCompiler() *compiler {
	return &compiler{
		budget:    newBudget(),
		unions:    map[*value]union{},
		expanding: map[*value]bool{},
		shapes:    map[string]*shape{},
		rivals:    map[*value][]*shape{},
		enums:     map[*value]*enum{},
		patterns:  map[string]*automaton{},
		products:  map[[2]*automaton]*automaton{},
		ranges:    map[string]*automaton{},
		texts:     map[textKey]*text{},
		keys:      map[string]*literals{},
		sources:   map[*choice]*value{},
	}
}

func (c *compiler) compileRoot(schema *value) rule {
	root := c.compile(schema)
	c.budget.current = schema
	c.findSatisfiable()
	if !root.isSatisfiable {
		refuseAt(c.blame(root), "no value fits the schema")
	}
	c.prune()
	return root
}

// enforce compiles a keyword, and reports whether it could. Only a lenient compiler goes on if not.
func (c *compiler) enforce(compileKeyword func()) bool {
	if !c.isLenient {
		compileKeyword()
		return true
	}
	try := func() (err error) {
		defer catchRefusal(&err, c.budget)
		compileKeyword()
		return nil
	}
	return try() == nil
}

// compile returns the rule of the values that fit all of some schemas.
func (c *compiler) compile(schemas ...*value) *choice {
	shapes := c.shapesToWrite(schemas...)
	if len(shapes) == 1 {
		return c.compileShape(shapes[0])
	}
	either := &choice{}
	for _, s := range shapes {
		either.options = append(either.options, c.compileShape(s))
	}
	c.choices = append(c.choices, either)
	if len(schemas) > 0 {
		c.sources[either] = schemas[0]
	}
	return either
}

// shapesToWrite is shapesOf for values that will be generated, and that so must fit only one branch of a oneOf.
func (c *compiler) shapesToWrite(schemas ...*value) []*shape {
	shapes := c.shapesOf(schemas...)
	for _, s := range shapes {
		if !s.isChecked && !c.isLenient {
			s.isChecked = true
			c.checkBranches(s)
		}
	}
	return shapes
}

func (c *compiler) compileShape(s *shape) *choice {
	if s.source() == nil {
		return anyValue()
	}
	if s.rule != nil {
		return s.rule
	}
	const shapeCost = 30
	c.budget.spend(shapeCost * len(s.schemas))
	s.rule = &choice{} // before its options, which may lead back to it
	c.sources[s.rule] = s.source()
	for _, option := range c.compileScalars(s, anyEscapes) {
		s.rule.options = append(s.rule.options, option)
	}
	if !s.isEnumerated() && s.written&arrays != 0 {
		s.rule.options = append(s.rule.options, c.compileArray(s))
	}
	if !s.isEnumerated() && s.written&objects != 0 {
		s.rule.options = append(s.rule.options, c.compileObject(s))
	}
	c.choices = append(c.choices, s.rule)
	return s.rule
}

// anyValue is the rule of any JSON, to a bounded depth.
var anyValue = sync.OnceValue(func() *choice {
	work := newBudget()
	key := newText(anyText(), anyLength, canonical, work)
	scalars := []rule{
		newLiterals("null", "true", "false"),
		newText(numberRange{}.decimals(work), anyLength, unquoted, work),
		newText(anyText(), anyLength, anyEscapes, work),
	}
	inner := &choice{options: scalars, isSatisfiable: true}
	for range maxFreeDepth {
		containers := []rule{
			&array{rest: inner, size: anyLength},
			&object{extras: []extra{{key: key, value: inner}}, size: anyLength},
		}
		inner = &choice{options: append(containers, scalars...), isSatisfiable: true}
	}
	return inner
})
