package grammar

import (
	"cmp"
	"slices"
)

// findSatisfiable marks the choices that some finite value fits. Recursion may take it several rounds.
func (c *compiler) findSatisfiable() {
	for hasChanged := true; hasChanged; {
		hasChanged = false
		c.budget.spend(len(c.choices) / 8)
		for _, either := range c.choices {
			if !either.isSatisfiable && slices.ContainsFunc(either.options, c.isSatisfiable) {
				either.isSatisfiable = true
				hasChanged = true
			}
		}
	}
}

func (c *compiler) isSatisfiable(r rule) bool {
	c.budget.spend(1)
	switch r := r.(type) {
	case *choice:
		return r.isSatisfiable
	case *array:
		c.budget.spend(len(r.prefix) / 8)
		return !r.possibleSize().isEmpty()
	case *object:
		c.budget.spend(len(r.properties)/8 + len(r.extras)/8)
		return r.isSatisfiable()
	}
	return true // empty lexemes are never made
}

func (a *array) possibleSize() span {
	size := a.size
	end := slices.IndexFunc(a.prefix, func(item *choice) bool { return !item.isSatisfiable })
	if end < 0 && !a.rest.isSatisfiable {
		end = len(a.prefix)
	}
	if end >= 0 {
		size.most = min(size.most, int32(end))
	}
	return size
}

func (o *object) isSatisfiable() bool {
	possible := span{0, o.roomForExtras()}
	for _, p := range o.properties {
		if p.isRequired && !p.value.isSatisfiable {
			return false
		}
		if p.isRequired {
			possible.least++
		}
		if p.value.isSatisfiable {
			possible.most++
		}
	}
	return !possible.intersect(o.size).isEmpty()
}

// roomForExtras counts only the roomiest kind, since kinds may share names.
func (o *object) roomForExtras() int32 {
	room := int32(0)
	for _, e := range o.extras {
		if e.value.isSatisfiable {
			room = max(room, e.room)
		}
	}
	return room
}

// prune drops whatever no value fits, so that no text can run into it.
func (c *compiler) prune() {
	for _, either := range c.choices {
		either.options = slices.DeleteFunc(either.options, func(r rule) bool { return !c.isSatisfiable(r) })
		for _, option := range either.options {
			switch option := option.(type) {
			case *array:
				option.size = option.possibleSize()
			case *object:
				option.prune()
			}
		}
	}
}

func (o *object) prune() {
	o.properties = slices.DeleteFunc(o.properties, func(p property) bool { return !p.value.isSatisfiable })
	o.extras = slices.DeleteFunc(o.extras, func(e extra) bool { return !e.value.isSatisfiable })
	o.room = o.roomForExtras()
	required := int32(0)
	for i, p := range slices.Backward(o.properties) {
		o.properties[i].requiredAfter = required
		if p.isRequired {
			required++
		}
	}
}

// blame returns the innermost schema whose being unsatisfiable makes a choice so.
func (c *compiler) blame(either *choice) *value {
	var source *value
	seen := map[*choice]bool{}
	for either != nil && !seen[either] {
		seen[either] = true
		source = cmp.Or(c.sources[either], source)
		either = unsatisfiablePart(either)
	}
	return source
}

// unsatisfiablePart returns nil unless one part that a choice needs is at fault.
func unsatisfiablePart(either *choice) *choice {
	if len(either.options) != 1 {
		return nil
	}
	var needed []*choice
	switch only := either.options[0].(type) {
	case *array:
		needed = append(slices.Clip(only.prefix), only.rest)
		needed = needed[:min(len(needed), int(only.size.least))]
	case *object:
		for _, p := range only.properties {
			if p.isRequired {
				needed = append(needed, p.value)
			}
		}
	}
	i := slices.IndexFunc(needed, func(part *choice) bool { return !part.isSatisfiable })
	if i < 0 {
		return nil
	}
	return needed[i]
}
