package jinja

import (
	"slices"
)

// sortBy returns a sorted copy, in which equal items keep their order.
func sortBy[T any](r *renderer, items []T, reverse bool, keyOf func(T) any) []T {
	type keyed struct {
		key  any
		item T
	}
	r.allocate(len(items), entrySize)
	pairs := make([]keyed, len(items))
	for i, item := range items {
		pairs[i] = keyed{keyOf(item), item}
	}
	slices.SortStableFunc(pairs, func(a, b keyed) int {
		r.step(4)
		if reverse {
			a, b = b, a
		}
		order, ok := r.order(a.key, b.key)
		if !ok {
			unsupported("sorting NaN")
		}
		return order
	})
	sorted := make([]T, len(items))
	for i, pair := range pairs {
		sorted[i] = pair.item
	}
	return sorted
}

// keyGetter is [renderer.getter] for comparing, which by default ignores case.
func (r *renderer) keyGetter(path, otherwise, caseSensitive any) func(any) any {
	get := r.getter(path, otherwise)
	return func(item any) any {
		key := get(item)
		if s, ok := key.(str); ok && !isTrue(caseSensitive) {
			return r.changeCase(s, allLower)
		}
		return key
	}
}

func sortFilter(r *renderer, subject any, args arguments) any {
	values := args.bind(optional("reverse", false), optional("case_sensitive", false), optional("attribute", nil))
	reverse := wantInt(values[0]) != 0
	caseSensitive := values[1]
	paths := []any{values[2]}
	if text, ok := values[2].(str); ok {
		paths = r.splitAt(text, ",", -1, leftSide)
	}
	var getters []func(any) any
	for _, path := range paths {
		r.allocate(1, objectSize)
		getters = append(getters, r.keyGetter(path, nil, caseSensitive))
	}
	keyOf := func(item any) any {
		var keys []any
		for _, get := range getters {
			keys = r.appendItem(keys, get(item))
		}
		return newList(keys)
	}
	return newList(sortBy(r, r.collect(subject), reverse, keyOf))
}

func dictsortFilter(r *renderer, subject any, args arguments) any {
	values := args.bind(
		optional("case_sensitive", false), optional("by", markedStr("key", trusted)), optional("reverse", false),
	)
	caseSensitive := values[0]
	by := wantStr(values[1]).text
	reverse := wantInt(values[2]) != 0
	column := slices.Index([]string{"key", "value"}, by)
	if column < 0 {
		fail("dictsort sorts by key or by value, and not by %.40q", by)
	}
	pairs := r.view(wantDict(subject), itemsKind).items
	return newList(sortBy(r, pairs, reverse, r.keyGetter(int64(column), nil, caseSensitive)))
}

func groupbyFilter(r *renderer, subject any, args arguments) any {
	values := args.bind(required("attribute"), optional("default", nil), optional("case_sensitive", false))
	keyOf := r.keyGetter(values[0], values[1], values[2])
	nameOf := r.getter(values[0], values[1])
	var groups []any
	for rest := sortBy(r, r.collect(subject), false, keyOf); len(rest) > 0; {
		key := keyOf(rest[0])
		count := 1
		for count < len(rest) && r.equalNested(keyOf(rest[count]), key) {
			count++
		}
		group := r.newTuple(nameOf(rest[0]), newList(rest[:count]))
		group.isGroup = true
		groups = r.appendItem(groups, group)
		rest = rest[count:]
	}
	return newList(groups)
}

func uniqueFilter(r *renderer, subject any, args arguments) any {
	values := args.bind(optional("case_sensitive", false), optional("attribute", nil))
	keyOf := r.keyGetter(values[1], nil, values[0])
	seen := r.newDict()
	isNew := func(item any) bool {
		before := len(seen.entries)
		r.put(seen, keyOf(item), nil)
		return len(seen.entries) > before
	}
	return r.newGenerator(args, deferred(func() iterator { return keepIf(r.iterate(subject), isNew) }))
}

// extremeFilter makes min for the operator < and max for >.
func extremeFilter(operator string) builtin {
	return func(r *renderer, subject any, args arguments) any {
		values := args.bind(optional("case_sensitive", false), optional("attribute", nil))
		keyOf := r.keyGetter(values[1], nil, values[0])
		next := r.iterate(subject)
		best, ok := next()
		if !ok {
			return undefined{reason: "an empty sequence has no " + args.callee}
		}
		bestKey := keyOf(best)
		for item := range next.all {
			if key := keyOf(item); r.compare(operator, key, bestKey) {
				best, bestKey = item, key
			}
		}
		return best
	}
}
