package jinja

import "math/big"

// test is what follows "is".
type test func(r *renderer, subject any, args arguments) bool

var tests map[string]test

func defineTests() {
	tests = map[string]test{
		"defined":   simpleTest(func(v any) bool { return !isUndefined(v) }),
		"undefined": simpleTest(isUndefined),
		"none":      simpleTest(func(v any) bool { return v == nil }),
		"true":      simpleTest(func(v any) bool { return v == true }),
		"false":     simpleTest(func(v any) bool { return v == false }),
		"boolean":   simpleTest(hasType[bool]),
		"integer":   simpleTest(func(v any) bool { return hasType[int64](v) || hasType[*big.Int](v) }),
		"float":     simpleTest(hasType[float64]),
		"number":    simpleTest(isNumber),
		"string":    simpleTest(hasType[str]),
		"mapping":   simpleTest(hasType[*dict]),
		"iterable":  simpleTest(isIterable),
		"sequence":  simpleTest(isSequence),
		"callable":  simpleTest(isCallable),
		"escaped":   simpleTest(isMarkup),

		"lower":  caseTest(isLowerText),
		"upper":  caseTest(isUpperText),
		"filter": nameTest(func(name string) bool { return filters[name] != nil }),
		"test":   nameTest(func(name string) bool { return tests[name] != nil }),

		"odd":         parityTest(1),
		"even":        parityTest(0),
		"divisibleby": divisiblebyTest,
		"sameas":      sameasTest,
	}
	aliases := map[string][]string{
		"==": {"eq", "equalto"}, "!=": {"ne"}, "in": {},
		"<": {"lt", "lessthan"}, "<=": {"le"}, ">": {"gt", "greaterthan"}, ">=": {"ge"},
	}
	for operator, names := range aliases {
		for _, name := range append(names, operator) {
			tests[name] = comparisonTest(operator)
		}
	}
}

func (r *renderer) applyTest(name string, subject any, args arguments) bool {
	r.step(1)
	t := tests[name]
	if t == nil {
		fail("there is no test %.40q", name)
	}
	args.callee = name
	return t(r, subject, args)
}

func hasType[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

// isSequence is true of whatever has a length and items.
func isSequence(v any) bool {
	return isIndexable(v) || hasType[*dict](v) || isUndefined(v)
}

// isCallable is true of an undefined value too, although calling one fails.
func isCallable(v any) bool {
	return hasType[function](v) || hasType[*macro](v) || hasType[*loop](v) || isUndefined(v)
}

func isMarkup(v any) bool {
	s, ok := v.(str)
	return ok && s.markup
}

func simpleTest(holds func(any) bool) test {
	return func(_ *renderer, subject any, args arguments) bool {
		args.bind()
		return holds(subject)
	}
}

func caseTest(holds func(string) bool) test {
	method := textMethod(holds)
	return func(r *renderer, subject any, args arguments) bool {
		return isTrue(method(r, r.toStr(subject), args))
	}
}

func nameTest(exists func(string) bool) test {
	return func(r *renderer, subject any, args arguments) bool {
		args.bind()
		key := r.wantKey(subject)
		r.scan(key.text)
		return key.isStr && exists(key.text)
	}
}

func comparisonTest(operator string) test {
	return func(r *renderer, subject any, args arguments) bool {
		return r.compare(operator, subject, args.bind(required("seq"))[0])
	}
}

func parityTest(remainder int64) test {
	return func(r *renderer, subject any, args arguments) bool {
		args.bind()
		return r.equal(r.compute("%", subject, int64(2)), remainder)
	}
}

func divisiblebyTest(r *renderer, subject any, args arguments) bool {
	divisor := args.bind(required("num"))[0]
	return r.equal(r.compute("%", subject, divisor), int64(0))
}

func sameasTest(r *renderer, subject any, args arguments) bool {
	other := args.bind(required("other"))[0]
	if typeName(subject) != typeName(other) || !r.equal(subject, other) {
		return false
	}
	switch subject := subject.(type) {
	case nil, bool, *dict, *namespace, *generator, *loop, *macro, templateSelf:
		return subject == other
	case int64:
		// Python keeps one object for each of these.
		if -5 <= subject && subject <= 256 {
			return true
		}
	}
	unsupported("sameas between two equal values of type %s", typeName(subject))
	return false
}
