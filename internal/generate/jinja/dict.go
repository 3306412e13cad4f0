package jinja

import (
	"math"
	"math/big"
	"strconv"
)

// dict keeps its entries in the order in which they were first set.
type dict struct {
	entries []entry
	index   map[hashKey]int // nil while the entries are few
}

type entry struct {
	hash       hashKey
	key, value any
}

// hashKey is the same for two values if Python finds them equal, as it does 1, 1.0 and True.
type hashKey struct {
	isStr bool
	text  string
}

const (
	maxUnindexed = 8
	entrySize    = 256 // with its key, its value and its share of the index
)

func (r *renderer) newDict() *dict {
	r.allocate(1, itemSize)
	return &dict{}
}

func strKey(text string) hashKey {
	return hashKey{isStr: true, text: text}
}

// hash returns false for a value that cannot be a key.
func (r *renderer) hash(v any) (hashKey, bool) {
	if n, ok := asInt(v); ok {
		return hashKey{text: strconv.FormatInt(n, 10)}, true
	}
	switch v := v.(type) {
	case str:
		return strKey(v.text), true
	case nil, undefined:
		return hashKey{text: typeName(v)}, true
	case float64:
		if v == math.Trunc(v) && math.Abs(v) < math.MaxInt64 {
			return r.hash(int64(v))
		}
		return hashKey{text: formatFloat(v)}, true
	case *big.Int:
		return hashKey{text: r.toStr(v).text}, true
	case *sequence:
		if v.kind == tupleKind {
			return r.hashTuple(v.items)
		}
	}
	return hashKey{}, false
}

func (r *renderer) hashTuple(items []any) (hashKey, bool) {
	r.descend()
	defer r.ascend()
	b := r.newBuilder()
	b.writeUntrusted("(")
	for _, item := range items {
		key, ok := r.hash(item)
		if !ok {
			return hashKey{}, false
		}
		b.writeUntrusted(strconv.FormatBool(key.isStr) + strconv.Itoa(len(key.text)) + ":")
		b.writeUntrusted(key.text)
	}
	return hashKey{text: b.str().text}, true
}

func (r *renderer) wantKey(v any) hashKey {
	key, ok := r.hash(v)
	if !ok {
		unsupported("a key of type %s", typeName(v))
	}
	return key
}

// position returns -1 for a key that the dict lacks.
func (r *renderer) position(d *dict, key hashKey) int {
	r.scan(key.text)
	if d.index != nil {
		if i, ok := d.index[key]; ok {
			return i
		}
		return -1
	}
	for i := range d.entries {
		if d.entries[i].hash == key {
			return i
		}
	}
	return -1
}

func (r *renderer) lookUp(d *dict, key hashKey) (any, bool) {
	i := r.position(d, key)
	if i < 0 {
		return nil, false
	}
	return d.entries[i].value, true
}

// put is for a dict that is being built, or a namespace's.
func (r *renderer) put(d *dict, key, value any) {
	hash := r.wantKey(key)
	if i := r.position(d, hash); i >= 0 {
		d.entries[i].value = value
		return
	}
	r.allocate(1, entrySize)
	d.entries = append(d.entries, entry{hash, key, value})
	if len(d.entries) <= maxUnindexed {
		return
	}
	if d.index == nil {
		d.index = map[hashKey]int{}
	}
	for i := len(d.index); i < len(d.entries); i++ {
		d.index[d.entries[i].hash] = i
	}
}

// view returns a dict's keys, values or items.
func (r *renderer) view(d *dict, kind sequenceKind) *sequence {
	r.allocate(len(d.entries), slotSize)
	r.step(len(d.entries))
	items := make([]any, len(d.entries))
	for i, e := range d.entries {
		switch kind {
		case keysKind:
			items[i] = e.key
		case valuesKind:
			items[i] = e.value
		default:
			items[i] = r.newTuple(e.key, e.value)
		}
	}
	return &sequence{kind: kind, items: items}
}
