package jinja

import "slices"

// macroDefinition is a macro, or the body of a call block, in the source.
type macroDefinition struct {
	position
	name       string
	parameters []macroParameter
	body       block

	caller, varargs, kwargs *variable // each is nil unless the body reads it
}

type macroParameter struct {
	variable  *variable
	otherwise expression // may be nil
}

func (d *macroDefinition) evaluate(r *renderer, f *frame) any {
	r.allocate(1, objectSize)
	f.keep()
	return &macro{d, f}
}

// macro is a definition with the variables around it.
type macro struct {
	*macroDefinition
	around *frame
}

func (m *macro) attribute(name string) (any, bool) {
	switch name {
	case "name", "arguments", "catch_kwargs", "catch_varargs", "caller", "explicit_caller":
		unsupported("the attribute %s of a macro", name)
	}
	return nil, false
}

func (m *macro) call(r *renderer, args arguments) str {
	f := r.enter(m.body.scope, m.around)
	defer r.leave(f)
	m.bind(r, args, f)
	out := r.newBuilder()
	r.run(m.body.statements, f, out)
	return out.str()
}

func (m *macro) bind(r *renderer, args arguments, f *frame) {
	r.step(len(m.parameters))
	args.keywords = slices.Clone(args.keywords)
	// take sets a variable from the argument of its name, if there is one.
	take := func(v *variable) bool {
		i := r.findKeyword(args, v.name)
		if i < 0 {
			f.set(v, undefined{name: v.name})
			return false
		}
		f.set(v, args.keywords[i].value)
		r.step(len(args.keywords) / 8)
		args.keywords = slices.Delete(args.keywords, i, i+1)
		return true
	}
	var missing []macroParameter
	for i, p := range m.parameters {
		if i < len(args.positional) {
			f.set(p.variable, args.positional[i])
		} else if !take(p.variable) {
			missing = append(missing, p)
		}
	}
	if m.caller != nil {
		take(m.caller)
	}
	m.bindExtra(r, args.after(min(len(m.parameters), len(args.positional))), f)
	// Defaults come last, since they may read other parameters.
	for _, p := range missing {
		if p.otherwise != nil {
			f.set(p.variable, r.evaluate(p.otherwise, f))
		}
	}
}

// bindExtra takes the arguments for which there is no parameter.
func (m *macro) bindExtra(r *renderer, extra arguments, f *frame) {
	if m.varargs != nil {
		f.set(m.varargs, r.newTuple(slices.Clone(extra.positional)...))
	} else if len(extra.positional) > 0 {
		fail("the macro %.40s takes at most %d arguments", m.name, len(m.parameters))
	}
	if m.kwargs != nil {
		f.set(m.kwargs, r.keywordDict(extra))
	} else if len(extra.keywords) > 0 {
		fail("the macro %.40s got the unexpected argument %.40q", m.name, extra.keywords[0].hash.text)
	}
}
