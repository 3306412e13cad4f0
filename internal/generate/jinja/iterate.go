package jinja

import "unicode/utf8"

// iterator returns the next item, or false from its end on.
type iterator func() (any, bool)

// all lets a for statement range over what is left.
func (next iterator) all(yield func(any) bool) {
	for {
		item, ok := next()
		if !ok || !yield(item) {
			return
		}
	}
}

// generator is what filters such as map and select return. As in Python, it works when it is read, can be read
// once, has no length and is always true.
type generator struct{ next iterator }

// newGenerator counts args too, since next may hold on to them.
func (r *renderer) newGenerator(args arguments, next iterator) *generator {
	r.allocate(2, objectSize)
	r.allocate(args.count(), argumentSize)
	return &generator{next: func() (any, bool) {
		r.descend()
		defer r.ascend()
		return next()
	}}
}

// deferred calls start when the first item is wanted.
func deferred(start func() iterator) iterator {
	var next iterator
	return func() (any, bool) {
		if next == nil {
			next = start()
		}
		return next()
	}
}

func noItems() (any, bool) {
	return nil, false
}

func (r *renderer) countTo(length int, item func(int) any) iterator {
	index := 0
	return func() (any, bool) {
		if index >= length {
			return nil, false
		}
		r.step(1)
		index++
		return item(index - 1), true
	}
}

func isIterable(v any) bool {
	switch v.(type) {
	case undefined, str, *sequence, *dict, intRange, *generator, *loop, templateSelf:
		return true
	}
	return false
}

func (r *renderer) iterate(v any) iterator {
	switch v := v.(type) {
	case undefined:
		return noItems
	case str:
		return r.characters(v)
	case *sequence:
		return r.countTo(len(v.items), func(i int) any { return v.items[i] })
	case *dict:
		return r.countTo(len(v.entries), func(i int) any { return v.entries[i].key })
	case intRange:
		return r.countTo(int(v.length()), func(i int) any { return v.at(i) })
	case *generator:
		return v.next
	case *loop:
		unsupported("iterating over the variable loop")
	}
	fail("a value of type %s is not iterable", typeName(v))
	return nil
}

func (r *renderer) characters(rest str) iterator {
	rest.markup = false
	return func() (any, bool) {
		if rest.text == "" {
			return nil, false
		}
		r.step(2)
		_, size := utf8.DecodeRuneInString(rest.text)
		character := rest.cut(0, size)
		rest = rest.from(size)
		return character, true
	}
}

// collect returns all the items of an iterable. The caller must not change them.
func (r *renderer) collect(v any) []any {
	if s, ok := v.(*sequence); ok {
		return s.items
	}
	var items []any
	for item := range r.iterate(v).all {
		items = r.appendItem(items, item)
	}
	return items
}

func (r *renderer) iterateBackwards(v any) iterator {
	if _, ok := v.(*generator); ok {
		fail("a generator cannot be read from its end")
	}
	if n, ok := v.(intRange); ok {
		length := int(n.length())
		return r.countTo(length, func(i int) any { return n.at(length - 1 - i) })
	}
	items := r.collect(v)
	return r.countTo(len(items), func(i int) any { return items[len(items)-1-i] })
}
