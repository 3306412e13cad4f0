package vorbis

import (
	"fmt"
	"math/bits"
)

// reader takes a packet's bits, the lowest first, and gives zeros past its end.
type reader struct {
	data []byte
	at   int
	// ended is a fault in a header. In sound it only means that the rest is silent.
	ended bool
	// err is the first fault in a header.
	err error
}

func (r *reader) bit() int {
	if r.at>>3 >= len(r.data) {
		r.ended = true
		return 0
	}
	b := r.data[r.at>>3] >> (r.at & 7) & 1
	r.at++
	return int(b)
}

func (r *reader) flag() bool { return r.bit() == 1 }

func (r *reader) read(count int) (value int) {
	for i := range count {
		value |= r.bit() << i
	}
	return value
}

// index reads a number that must be below some count, which is at least 1.
func (r *reader) index(size, count int) int {
	i := r.read(size)
	if !r.require(i < count, "an index within its table") {
		return 0
	}
	return i
}

// require notes a fault unless ok, and reports whether there has been none.
func (r *reader) require(ok bool, want string) bool {
	if r.err == nil && r.ended {
		r.err = errCutShort
	}
	if r.err == nil && !ok {
		r.err = fmt.Errorf("the Vorbis header is invalid: want %s", want)
	}
	return r.err == nil
}

func (r *reader) isIntact() bool { return r.require(true, "") }

// list reads a count, less one, and as many items.
func list[T any](r *reader, countBits int, item func() T) []T {
	items := make([]T, r.read(countBits)+1)
	for i := range items {
		if r.err == nil {
			items[i] = item()
		}
	}
	return items
}

// width is the specification's ilog.
func width(n int) int { return bits.Len(uint(n)) }
