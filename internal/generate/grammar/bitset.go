package grammar

// A bitset is a set of token ids.
type bitset []uint64

func (s bitset) has(id int32) bool { return s[id>>6]&(1<<(id&63)) != 0 }

func (s bitset) add(ids []int32) {
	for _, id := range ids {
		s[id>>6] |= 1 << (id & 63)
	}
}

func (s bitset) remove(ids []int32) {
	for _, id := range ids {
		s[id>>6] &^= 1 << (id & 63)
	}
}

func (s bitset) addAll(other bitset) {
	other = other[:len(s)]
	for i := range s {
		s[i] |= other[i]
	}
}

// addCommon adds the ids that are in both a and b.
func (s bitset) addCommon(a, b bitset) {
	a, b = a[:len(s)], b[:len(s)]
	for i := range s {
		s[i] |= a[i] & b[i]
	}
}
