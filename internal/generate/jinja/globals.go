package jinja

var globals map[string]builtin

func defineGlobals() {
	globals = map[string]builtin{
		"range":           rangeFunction,
		"dict":            dictFunction,
		"namespace":       namespaceFunction,
		"raise_exception": raiseFunction,
		"strftime_now":    strftimeFunction,
		"cycler":          lacking("function"),
		"joiner":          lacking("function"),
		"lipsum":          lacking("function"),
	}
}

// maxRange is the limit of Jinja's sandbox.
const maxRange = 100_000

func rangeFunction(_ *renderer, _ any, args arguments) any {
	values := args.bindInOrder(required("start"), optional("stop", nil), optional("step", int64(1)))
	if len(args.positional) == 1 {
		return newRange(0, wantInt(values[0]), 1)
	}
	return newRange(wantInt(values[0]), wantInt(values[1]), wantInt(values[2]))
}

func newRange(start, stop, step int64) intRange {
	const bound = 1 << 53
	if step == 0 {
		fail("the step of a range cannot be zero")
	}
	if min(start, stop, step) < -bound || max(start, stop, step) > bound {
		exceed("a range goes beyond 2^53")
	}
	n := intRange{start, stop, step}
	if n.length() > maxRange {
		exceed("a range has more than %d items", maxRange)
	}
	return n
}

func dictFunction(r *renderer, _ any, args arguments) any {
	if len(args.positional) > 1 {
		fail("%s takes at most one argument without a name", args.callee)
	}
	d := r.newDict()
	for _, source := range args.positional {
		requireDefined(source)
		if other, ok := source.(*dict); ok {
			source = r.view(other, itemsKind)
		}
		for item := range r.iterate(source).all {
			pair := r.unpack(item, 2)
			r.put(d, pair[0], pair[1])
		}
	}
	for _, e := range args.keywords {
		r.put(d, e.key, e.value)
	}
	return d
}

func namespaceFunction(r *renderer, _ any, args arguments) any {
	attributes := dictFunction(r, nil, args).(*dict)
	for _, e := range attributes.entries {
		checkAttributeName(e.hash.text)
	}
	return &namespace{attributes}
}

func raiseFunction(r *renderer, _ any, args arguments) any {
	message := r.toStr(args.bind(required("message"))[0])
	abort(&Refusal{Message: message.text})
	return nil
}
