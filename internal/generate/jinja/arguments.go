package jinja

import "slices"

// argument is one argument of a call, in the source.
type argument struct {
	keyword str    // empty for a positional argument
	spread  string // "*", "**" or empty
	value   expression
}

// arguments are the values that a call passes.
type arguments struct {
	callee     string // for messages
	positional []any
	keywords   []entry // each key is a str
}

const argumentSize = entrySize

func (a arguments) count() int {
	return len(a.positional) + len(a.keywords)
}

// evaluateArguments counts the memory of the result until [renderer.releaseArguments].
func (r *renderer) evaluateArguments(list []argument, f *frame) arguments {
	var args arguments
	addPositional := func(value any) {
		r.allocate(1, argumentSize)
		args.positional = append(args.positional, value)
	}
	addKeyword := func(keyword str, value any) {
		r.allocate(1, argumentSize)
		if r.findKeyword(args, keyword.text) >= 0 {
			fail("the argument %.40q is given twice", keyword.text)
		}
		args.keywords = append(args.keywords, entry{strKey(keyword.text), keyword, value})
	}
	for _, arg := range list {
		value := r.evaluate(arg.value, f)
		switch {
		case arg.spread == "*":
			for item := range r.iterate(value).all {
				addPositional(item)
			}
		case arg.spread == "**":
			for _, e := range wantDict(value).entries {
				addKeyword(wantStr(e.key), e.value)
			}
		case arg.keyword.text != "":
			addKeyword(arg.keyword, value)
		default:
			addPositional(value)
		}
	}
	return args
}

func (r *renderer) releaseArguments(args arguments) {
	r.release(args.count(), argumentSize)
}

// findKeyword returns an index into args.keywords, or -1.
func (r *renderer) findKeyword(args arguments, name string) int {
	return slices.IndexFunc(args.keywords, func(e entry) bool {
		r.scan(name)
		return e.hash.text == name
	})
}

// parameter belongs to a builtin.
type parameter struct {
	name       string
	otherwise  any
	isRequired bool
}

func required(name string) parameter {
	return parameter{name: name, isRequired: true}
}

func optional(name string, otherwise any) parameter {
	return parameter{name: name, otherwise: otherwise}
}

// bind returns a value for each parameter.
func (a arguments) bind(parameters ...parameter) []any {
	if len(a.positional) > len(parameters) {
		fail("%s takes at most %d arguments, but got %d", a.callee, len(parameters), len(a.positional))
	}
	values := make([]any, len(parameters))
	given := copy(values, a.positional)
	rest := parameters[given:]
	for _, e := range a.keywords {
		if !slices.ContainsFunc(rest, func(p parameter) bool { return p.name == e.hash.text }) {
			fail("%s got the unexpected argument %.40q", a.callee, e.hash.text)
		}
	}
	for i, p := range rest {
		found := slices.IndexFunc(a.keywords, func(e entry) bool { return e.hash.text == p.name })
		switch {
		case found >= 0:
			values[given+i] = a.keywords[found].value
		case p.isRequired:
			fail("%s needs the argument %s", a.callee, p.name)
		default:
			values[given+i] = p.otherwise
		}
	}
	return values
}

// bindInOrder is bind for the many methods of Python whose arguments cannot be named.
func (a arguments) bindInOrder(parameters ...parameter) []any {
	a.refuseKeywords()
	return a.bind(parameters...)
}

func (a arguments) refuseKeywords() {
	if len(a.keywords) > 0 {
		fail("%s takes no named arguments", a.callee)
	}
}

// after returns the arguments that follow the first few.
func (a arguments) after(count int) arguments {
	a.positional = a.positional[count:]
	return a
}

func (r *renderer) keywordDict(args arguments) *dict {
	d := r.newDict()
	for _, e := range args.keywords {
		r.put(d, e.key, e.value)
	}
	return d
}
