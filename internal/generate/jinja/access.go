package jinja

import (
	"strconv"
	"unicode/utf8"
)

// attribute is owner.name. Jinja tries Python's attributes first and items second, so that d.items is a method
// even if the dict has such a key.
func (r *renderer) attribute(owner any, name string) any {
	requireDefined(owner)
	if value, ok := r.pythonAttribute(owner, name); ok {
		return value
	}
	if d, ok := owner.(*dict); ok {
		if value, ok := r.lookUp(d, strKey(name)); ok {
			return value
		}
	}
	return undefined{name: name, owner: typeName(owner)}
}

// item is owner[key]. It tries items first and attributes second.
func (r *renderer) item(owner, key any) any {
	requireDefined(owner)
	if value, ok := r.pythonItem(owner, key); ok {
		return value
	}
	missing := undefined{name: typeName(key), owner: typeName(owner)}
	switch key := key.(type) {
	case str:
		if value, ok := r.pythonAttribute(owner, key.text); ok {
			return value
		}
		missing.name = key.text
	case int64:
		missing.name = strconv.FormatInt(key, 10)
	}
	return missing
}

func (r *renderer) pythonAttribute(owner any, name string) (any, bool) {
	r.scan(name)
	switch owner := owner.(type) {
	case *namespace:
		return r.lookUp(owner.attributes, strKey(name))
	case *loop:
		return owner.attribute(r, name)
	case *macro:
		return owner.attribute(name)
	case *sequence:
		if owner.isGroup && name == "grouper" {
			return owner.items[0], true
		}
		if owner.isGroup && name == "list" {
			return owner.items[1], true
		}
	}
	return findMethod(owner, name)
}

func (r *renderer) pythonItem(owner, key any) (any, bool) {
	if d, ok := owner.(*dict); ok {
		hash, ok := r.hash(key)
		if !ok {
			return nil, false
		}
		return r.lookUp(d, hash)
	}
	if _, ok := asInt(key); !ok || !isIndexable(owner) {
		return nil, false
	}
	index := wantCount(key)
	length := r.length(owner)
	if index < 0 {
		index += length
	}
	if index < 0 || index >= length {
		return nil, false
	}
	switch owner := owner.(type) {
	case str:
		return r.cutRunes(owner, index, index+1), true
	case intRange:
		return owner.at(index), true
	}
	return owner.(*sequence).items[index], true
}

func isIndexable(v any) bool {
	switch v := v.(type) {
	case str, intRange:
		return true
	case *sequence:
		return !v.isView()
	}
	return false
}

// cutRunes returns a range of characters.
func (r *renderer) cutRunes(s str, start, end int) str {
	rest := s.from(r.offset(s.text, start))
	return rest.cut(0, r.offset(rest.text, max(end-start, 0)))
}

// sliceIndices returns the indices that [start:stop:step] picks from some length. A bound may be nil.
func sliceIndices(length int, start, stop, step any) intRange {
	stride := 1
	if step != nil {
		stride = wantCount(step)
	}
	if stride == 0 {
		fail("the step of a slice cannot be zero")
	}
	first, last := 0, length
	if stride < 0 {
		first, last = length-1, -1
	}
	resolve := func(bound any, otherwise int) int64 {
		if bound == nil {
			return int64(otherwise)
		}
		index := wantCount(bound)
		if index < 0 {
			index += length
		}
		return int64(max(min(first, last), min(index, max(first, last))))
	}
	return intRange{resolve(start, first), resolve(stop, last), int64(stride)}
}

func (r *renderer) slice(owner, start, stop, step any) any {
	if !isIndexable(owner) {
		wrongType(owner, "a string or a list to slice")
	}
	indices := sliceIndices(r.length(owner), start, stop, step)
	switch owner := owner.(type) {
	case str:
		return r.sliceStr(owner, indices)
	case intRange:
		first := owner.at(int(indices.start))
		last := owner.at(int(indices.stop))
		return newRange(first, last, multiply(owner.step, indices.step))
	}
	return r.sliceSequence(owner.(*sequence), indices)
}

func (r *renderer) sliceSequence(s *sequence, indices intRange) *sequence {
	count := int(indices.length())
	if indices.step == 1 {
		return &sequence{kind: s.kind, items: s.items[indices.start:][:count]}
	}
	r.allocate(count, slotSize)
	items := make([]any, count)
	for i := range items {
		items[i] = s.items[indices.at(i)]
	}
	return &sequence{kind: s.kind, items: items}
}

func (r *renderer) sliceStr(s str, indices intRange) str {
	if indices.step == 1 {
		return r.cutRunes(s, int(indices.start), int(indices.stop))
	}
	b := r.newBuilder()
	at := r.offset(s.text, max(int(indices.start), 0))
	for range indices.length() {
		_, size := utf8.DecodeRuneInString(s.text[at:])
		b.write(s.cut(at, at+size))
		at = r.skipRunes(s.text, at, int(indices.step))
	}
	return b.strLike(s)
}

// skipRunes moves a byte offset by some characters, backwards for a negative count, and stops at either end.
func (r *renderer) skipRunes(text string, at, count int) int {
	if count >= 0 {
		return at + r.offset(text[at:], count)
	}
	for ; count < 0 && at > 0; count++ {
		_, size := utf8.DecodeLastRuneInString(text[:at])
		at -= size
	}
	return at
}
