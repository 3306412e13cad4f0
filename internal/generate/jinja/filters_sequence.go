package jinja

import "strings"

// getter returns a function that follows a path such as "function.name". A nil path gives the item itself.
// Unless otherwise is nil, it stands in for whatever is undefined.
func (r *renderer) getter(path, otherwise any) func(any) any {
	var keys []any
	if text, ok := path.(str); ok {
		r.decode(text.text)
		for part := range strings.SplitSeq(text.text, ".") {
			keys = r.appendItem(keys, r.indexOrKey(part))
		}
	} else if path != nil {
		keys = []any{path}
	}
	return func(item any) any {
		for _, key := range keys {
			r.step(2)
			item = r.item(item, key)
			if otherwise != nil && isUndefined(item) {
				item = otherwise
			}
		}
		return item
	}
}

func lengthFilter(r *renderer, subject any, args arguments) any {
	args.bind()
	return int64(r.length(subject))
}

func listFilter(r *renderer, subject any, args arguments) any {
	args.bind()
	return newList(r.collect(subject))
}

func itemsFilter(r *renderer, subject any, args arguments) any {
	args.bind()
	return r.newGenerator(args, deferred(func() iterator {
		if isUndefined(subject) {
			return noItems
		}
		return r.iterate(r.view(wantDict(subject), itemsKind))
	}))
}

func firstFilter(r *renderer, subject any, args arguments) any {
	args.bind()
	if item, ok := r.iterate(subject)(); ok {
		return item
	}
	return undefined{reason: "an empty sequence has no first item"}
}

func lastFilter(r *renderer, subject any, args arguments) any {
	args.bind()
	if s, ok := subject.(str); ok && s.text != "" {
		return s.from(r.skipRunes(s.text, len(s.text), -1))
	}
	if item, ok := r.iterateBackwards(subject)(); ok {
		return item
	}
	return undefined{reason: "an empty sequence has no last item"}
}

func reverseFilter(r *renderer, subject any, args arguments) any {
	args.bind()
	switch subject.(type) {
	case str:
		return r.slice(subject, nil, nil, int64(-1))
	case *generator:
		return r.slice(newList(r.collect(subject)), nil, nil, int64(-1))
	}
	return r.newGenerator(args, r.iterateBackwards(subject))
}

func joinFilter(r *renderer, subject any, args arguments) any {
	values := args.bind(optional("d", str{}), optional("attribute", nil))
	get := r.getter(values[1], nil)
	return r.join(r.toStr(values[0]), subject, func(item any) str { return r.toStr(get(item)) })
}

func sumFilter(r *renderer, subject any, args arguments) any {
	values := args.bind(optional("attribute", nil), optional("start", int64(0)))
	get, total := r.getter(values[0], nil), values[1]
	if _, ok := total.(str); ok {
		fail("sum does not take strings, but join does")
	}
	for item := range r.iterate(subject).all {
		total = r.compute("+", total, get(item))
	}
	return total
}

// overItems makes a generator that is empty for a subject that is false, even if that is not iterable.
func (r *renderer) overItems(subject any, args arguments, wrap func(iterator) iterator) *generator {
	return r.newGenerator(args, deferred(func() iterator {
		if !isTrue(subject) {
			return noItems
		}
		return wrap(r.iterate(subject))
	}))
}

func mapFilter(r *renderer, subject any, args arguments) any {
	return r.overItems(subject, args, func(next iterator) iterator {
		change := r.mapping(args)
		return func() (any, bool) {
			item, ok := next()
			if !ok {
				return nil, false
			}
			return change(item), true
		}
	})
}

// mapping reads the arguments of map, which name an attribute or a filter.
func (r *renderer) mapping(args arguments) func(any) any {
	if len(args.positional) == 0 {
		values := args.bind(required("attribute"), optional("default", nil))
		return r.getter(values[0], values[1])
	}
	name := args.positional[0]
	return func(item any) any {
		r.step(args.count())
		return r.applyFilter(wantStr(name).text, item, args.after(1))
	}
}

// predicate reads arguments that name a test. Without any, it asks whether an item is true.
func (r *renderer) predicate(args arguments) func(any) bool {
	if len(args.positional) == 0 {
		return isTrue
	}
	name := args.positional[0]
	return func(item any) bool { return r.applyTest(wantStr(name).text, item, args.after(1)) }
}

func selectFilter(keeps bool) builtin {
	return func(r *renderer, subject any, args arguments) any {
		return r.overItems(subject, args, func(next iterator) iterator {
			passes := r.predicate(args)
			return keepIf(next, func(item any) bool { return passes(item) == keeps })
		})
	}
}

func selectattrFilter(keeps bool) builtin {
	return func(r *renderer, subject any, args arguments) any {
		return r.overItems(subject, args, func(next iterator) iterator {
			if len(args.positional) == 0 {
				fail("%s needs the name of an attribute", args.callee)
			}
			get := r.getter(args.positional[0], nil)
			passes := r.predicate(args.after(1))
			return keepIf(next, func(item any) bool { return passes(get(item)) == keeps })
		})
	}
}

func wantPositive(v any, callee string) int {
	if count, ok := asInt(v); !ok || count < 1 {
		unsupported("%s with a count that is not a positive integer", callee)
	}
	return wantCount(v)
}

func batchFilter(r *renderer, subject any, args arguments) any {
	values := args.bind(required("linecount"), optional("fill_with", nil))
	size := wantPositive(values[0], args.callee)
	filler := values[1]
	return r.newGenerator(args, deferred(func() iterator {
		items := r.collect(subject)
		return r.countTo((len(items)+size-1)/size, func(i int) any {
			batch := items[i*size : min((i+1)*size, len(items))]
			return r.filledList(batch, size, filler)
		})
	}))
}

func sliceFilter(r *renderer, subject any, args arguments) any {
	values := args.bind(required("slices"), optional("fill_with", nil))
	count := wantPositive(values[0], args.callee)
	filler := values[1]
	return r.newGenerator(args, deferred(func() iterator {
		items := r.collect(subject)
		size, longer := len(items)/count, len(items)%count
		start := func(i int) int { return i*size + min(i, longer) }
		return r.countTo(count, func(i int) any {
			return r.filledList(items[start(i):start(i+1)], size+1, filler)
		})
	}))
}

// filledList brings items up to some length, unless the filler is nil.
func (r *renderer) filledList(items []any, length int, filler any) any {
	if filler == nil {
		return newList(items)
	}
	return r.add(newList(items), r.repeat(newList([]any{filler}), length-len(items)))
}
