package grammar

import "slices"

// maxProofDepth is how many levels of objects and arrays are searched for what tells two branches apart.
const maxProofDepth = 3

// checkBranches refuses a "oneOf" unless no value that a shape writes can fit another of its branches.
// It can then be written as an "anyOf".
func (c *compiler) checkBranches(s *shape) {
	for _, branch := range s.branches {
		oneOf := branch.parent
		for _, other := range oneOf.items {
			if other.number == branch.number {
				continue
			}
			c.budget.current = oneOf
			for _, rival := range c.rivalsIn(other) {
				if !c.separate(s, rival) {
					refuseAt(oneOf.parent, `the keyword "oneOf" cannot be enforced, since a value might fit both `+
						`branch %s and branch %s: use "anyOf", or give each a "const" property`,
						branch.name, other.name)
				}
			}
		}
	}
}

func (c *compiler) rivalsIn(branch *value) []*shape {
	c.budget.spend(1)
	rivals, known := c.rivals[branch]
	if !known {
		rivals = c.shapesOf(branch)
		c.rivals[branch] = rivals
	}
	return rivals
}

// separate reports whether a shape excludes a rival, or can be made to by requiring a property. That
// serves discriminators with defaults, which pydantic leaves optional.
func (c *compiler) separate(s, rival *shape) bool {
	for depth := 1; depth <= maxProofDepth; depth++ {
		if c.excludes(s, rival, depth) {
			return true
		}
	}
	if s.isEnumerated() || s.written&objects == 0 {
		return false
	}
	m := c.membersOf(s)
	for _, name := range m.names {
		shapes := c.shapesOfMember(s, name)
		isTag := len(shapes) > 0 && shapes[0].isEnumerated()
		if isTag && c.allExclude(shapes, c.shapesOfMember(rival, name), 0) {
			m.isTag[name] = true
			return c.excludes(s, rival, 1)
		}
	}
	return false
}

// excludes reports whether it is sure that no value which a shape writes fits a rival.
func (c *compiler) excludes(s, rival *shape, depth int) bool {
	c.budget.spend(1)
	if s.isEnumerated() {
		return !slices.ContainsFunc(c.scalarsOf(s), func(v scalar) bool { return c.admits(rival, v) })
	}
	if rival.isEnumerated() {
		isWritten := func(v scalar) bool { return s.written&v.kind != 0 && c.admits(s, v) }
		return !slices.ContainsFunc(c.scalarsOf(rival), isWritten)
	}
	common := s.written & rival.kinds
	switch {
	case common&(nulls|booleans) != 0:
		return false
	case common&numbers != 0 && !c.excludesNumbers(s, rival):
		return false
	case common&texts != 0 && !c.excludesStrings(s, rival):
		return false
	case common&arrays != 0 && !c.excludesArrays(s, rival, depth):
		return false
	}
	return common&objects == 0 || c.excludesObjects(s, rival, depth)
}

func (c *compiler) allExclude(shapes, rivals []*shape, depth int) bool {
	for _, s := range shapes {
		for _, rival := range rivals {
			if !c.excludes(s, rival, depth) {
				return false
			}
		}
	}
	return true
}

func (c *compiler) excludesNumbers(s, rival *shape) bool {
	a, b := c.numbersOf(s), c.numbersOf(rival)
	c.budget.spend(8)
	return isEmptyBetween(tighter(a.lower, b.lower, 1), tighter(a.upper, b.upper, -1))
}

func (c *compiler) excludesStrings(s, rival *shape) bool {
	a, b := c.stringsOf(s), c.stringsOf(rival)
	both := stringSet{c.intersect(a.automaton, b.automaton), a.length.intersect(b.length)}
	return len(c.appendText(nil, both, canonical)) == 0
}

func (c *compiler) excludesArrays(s, rival *shape, depth int) bool {
	size := c.spanOf(s, "Items").intersect(c.spanOf(rival, "Items"))
	if size.isEmpty() {
		return true
	}
	distinct := max(s.prefixLength(), rival.prefixLength()) + 1
	for i := 0; depth > 0 && i < min(int(size.least), distinct); i++ {
		items, rivalItems := c.shapesOf(c.itemSchemas(s, i)...), c.shapesOf(c.itemSchemas(rival, i)...)
		if c.allExclude(items, rivalItems, depth-1) {
			return true
		}
	}
	return false
}

func (c *compiler) excludesObjects(s, rival *shape, depth int) bool {
	if depth == 0 {
		return false
	}
	ours, theirs := c.membersOf(s), c.membersOf(rival)
	writesOnlyListed := !ours.isOpen && len(ours.patterns) == 0
	for _, names := range [][]string{ours.names, theirs.names} {
		for _, name := range names {
			c.budget.spend(2)
			if !ours.isAlwaysWritten(name) && !theirs.isRequired[name] {
				continue
			}
			if writesOnlyListed && !ours.isListed[name] {
				return true
			}
			if c.allExclude(c.shapesOfMember(s, name), c.shapesOfMember(rival, name), depth-1) {
				return true
			}
		}
	}
	return false
}

func (c *compiler) shapesOfMember(s *shape, name string) []*shape {
	m := c.membersOf(s)
	shapes, known := m.shapes[name]
	if !known {
		shapes = c.shapesOf(c.schemasOfMember(s, name)...)
		m.shapes[name] = shapes
	}
	return shapes
}
