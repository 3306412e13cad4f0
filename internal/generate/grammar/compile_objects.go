package grammar

import "slices"

// A memberSet is what a shape says of an object's members.
type memberSet struct {
	// names has the listed properties in order, and then those that are only required.
	names                []string
	isListed, isRequired map[string]bool
	// isTag marks the optional properties that are always written, to tell the branches of a oneOf apart.
	isTag map[string]bool
	size  span
	// patterns has the members of every "patternProperties".
	patterns []*value
	// isOpen says that members are written whose names are not listed and match no pattern.
	isOpen bool
	// shapes remembers those of each member's value.
	shapes map[string][]*shape
}

func (c *compiler) membersOf(s *shape) *memberSet {
	if s.members != nil {
		return s.members
	}
	m := &memberSet{isListed: map[string]bool{}, isRequired: map[string]bool{}, isTag: map[string]bool{}}
	m.shapes = map[string][]*shape{}
	list := func(name string) {
		c.budget.spend(4 + len(name)/4)
		if !m.isListed[name] {
			m.isListed[name] = true
			m.names = append(m.names, name)
		}
	}
	for _, keyword := range s.all("properties") {
		for _, schema := range keyword.asMembers() {
			list(schema.name)
		}
	}
	for _, keyword := range s.all("required") {
		for _, name := range keyword.asList() {
			list(name.asString())
			m.isRequired[name.asString()] = true
		}
	}
	for _, keyword := range s.all("patternProperties") {
		m.patterns = append(m.patterns, keyword.asMembers()...)
	}
	m.size = c.spanOf(s, "Properties")
	saysWhichMembers := len(s.all("properties")) > 0 || len(m.patterns) > 0
	needsOthers := len(m.patterns) == 0 && int(m.size.least) > len(m.names)
	m.isOpen = !saysWhichMembers || needsOthers || len(s.all("additionalProperties")) > 0
	s.members = m
	return m
}

func (m *memberSet) isAlwaysWritten(name string) bool { return m.isRequired[name] || m.isTag[name] }

// schemasOfMember returns those that the value of a named member must fit.
func (c *compiler) schemasOfMember(s *shape, name string) []*value {
	var own []*value
	for _, keyword := range s.all("properties") {
		if schema := keyword.get(name); schema != nil {
			own = append(own, schema)
		}
	}
	for _, schema := range c.membersOf(s).patterns {
		c.budget.spend(len(name) / 8)
		if c.pattern(schema.name, schema).matches(name) {
			own = append(own, schema)
		}
	}
	return c.withAdditional(s, own)
}

// withAdditional adds to a member's own schemas the "additionalProperties" of each schema that gave it none.
func (c *compiler) withAdditional(s *shape, own []*value) []*value {
	c.budget.spend(len(s.schemas) * (2 + len(own)))
	schemas := slices.Clone(own)
	for _, keyword := range s.all("additionalProperties") {
		isBeside := func(schema *value) bool { return schema.parent.parent.number == keyword.parent.number }
		if !slices.ContainsFunc(own, isBeside) {
			schemas = append(schemas, keyword)
		}
	}
	return schemas
}

func (c *compiler) compileObject(s *shape) *object {
	m := c.membersOf(s)
	o := &object{size: m.size}
	nameShapes := c.shapesToWrite(s.all("propertyNames")...)
	for _, name := range m.names {
		key := newScalar(&value{token: name}, c.budget)
		p := property{key: c.key(key.spelling), value: &choice{}, isRequired: m.isAlwaysWritten(name)}
		if slices.ContainsFunc(nameShapes, func(names *shape) bool { return c.admits(names, key) }) {
			p.value = c.compile(c.schemasOfMember(s, name)...)
		}
		o.properties = append(o.properties, p)
	}
	for _, r := range c.regionsOf(m) {
		schemas := c.withAdditional(s, r.schemas)
		if len(r.schemas) == 0 && !m.isOpen || len(c.shapesOf(schemas...)) == 0 {
			continue
		}
		value := c.compile(schemas...)
		for _, key := range c.compileNames(nameShapes, r.names) {
			o.extras = append(o.extras, extra{key: key, value: value})
		}
	}
	if len(o.extras) > 0 {
		c.reserveNames(o)
	}
	return o
}

func (c *compiler) key(spelling string) *literals {
	if c.keys[spelling] == nil {
		c.keys[spelling] = newLiterals(spelling)
	}
	return c.keys[spelling]
}

// reserveNames keeps the listed names from the extras, and counts those that are left.
func (c *compiler) reserveNames(o *object) {
	for _, p := range o.properties {
		c.budget.spend(4 * len(p.key.texts[0]))
		o.names = o.names.with(p.key.texts[0])
	}
	for i := range o.extras {
		o.extras[i].room = countTexts(o.extras[i].key, o.names, o.size.least, c.budget)
	}
}

// A region is the names that match the same ones of an object's patterns, with the schemas of those.
type region struct {
	names   *automaton
	schemas []*value
}

func (c *compiler) regionsOf(m *memberSet) []region {
	regions := []region{{names: anyText()}}
	for _, schema := range m.patterns {
		matching := c.pattern(schema.name, schema)
		var halves []region
		for _, r := range regions {
			inside := region{c.intersect(r.names, matching), append(slices.Clip(r.schemas), schema)}
			outside := region{r.names.subtract(matching, c.budget), r.schemas}
			halves = append(halves, inside, outside)
		}
		regions = slices.DeleteFunc(halves, func(r region) bool { return r.names.isEmpty() })
	}
	return regions
}

// compileNames returns the lexemes of the keys that fit one of some shapes, and that an automaton accepts.
func (c *compiler) compileNames(shapes []*shape, within *automaton) []lexeme {
	var lexemes []lexeme
	var fixed []string
	for _, s := range shapes {
		if s.isEnumerated() {
			for _, name := range c.scalarsOf(s) {
				c.budget.spend(4 + len(name.spelling)/8)
				if name.kind == texts && within.matches(name.asString()) {
					fixed = append(fixed, name.spelling)
				}
			}
		} else if s.kinds&texts != 0 {
			set := *c.stringsOf(s)
			set.automaton = c.intersect(set.automaton, within)
			lexemes = c.appendText(lexemes, set, canonical)
		}
	}
	return appendLiterals(lexemes, fixed)
}
