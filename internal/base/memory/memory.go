// Package memory gets host memory from the collector, and says how much of it
// the process may use.
package memory

import (
	"strings"
	"unsafe"
)

// Alignment is the cache line: a vector load from aligned memory never
// straddles two lines.
const Alignment = 64

// Below this size zeroing is cheaper than avoiding it.
const smallBlock = 32 << 10

// Zeroed returns n aligned zero bytes. Like [Raw], it may panic with [Exhausted].
func Zeroed(n int) []byte {
	if n <= 512 {
		// The collector's size classes that are multiples of the alignment are
		// aligned, so small blocks need no slack.
		if block := make([]byte, RoundUp(n)); misalignment(block) == 0 {
			return block[:n:n]
		}
	}
	defer admit(n)()
	return aligned(make([]byte, n+Alignment), n)
}

// Raw returns n aligned bytes with unspecified contents.
func Raw(n int) []byte {
	block := unzeroed(n)
	if Poisoned {
		Poison(block)
	}
	return block
}

// Make is make for a size that comes from outside. Like [Raw], it may panic with [Exhausted].
func Make[T any](n int) []T {
	var element T
	defer admit(n * int(unsafe.Sizeof(element)))()
	return make([]T, n)
}

// Poisoned has memory whose contents are unspecified filled with NaN, so that a
// kernel that reads or leaves it shows. Tests set it before they start.
var Poisoned bool

// Poison fills memory with bytes that are NaN in every floating-point type.
func Poison(block []byte) {
	if len(block) > 0 {
		block[0] = 0xff
	}
	for done := 1; done < len(block); done *= 2 {
		copy(block[done:], block[:done])
	}
}

func unzeroed(n int) []byte {
	if n < smallBlock {
		return Zeroed(n)
	}
	defer admit(n)()
	// A Builder's buffer is the one allocation that Go leaves unzeroed.
	var b strings.Builder
	b.Grow(n + Alignment)
	b.WriteByte(0)
	buffer := unsafe.Slice(unsafe.StringData(b.String()), b.Cap())
	return aligned(buffer, n)
}

func aligned(block []byte, n int) []byte {
	start := (Alignment - misalignment(block)) % Alignment
	block = block[start : start+n : start+n]
	adviseHugePages(block)
	return block
}

func misalignment(block []byte) int { return int(Address(block) % Alignment) }

// RoundUp returns the least multiple of Alignment that holds n.
func RoundUp(n int) int { return (n + Alignment - 1) &^ (Alignment - 1) }

// Address returns where block starts, for comparing.
func Address(block []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(block))) }

// Overlap reports whether a and b share a byte.
func Overlap(a, b []byte) bool {
	return len(a) > 0 && len(b) > 0 &&
		Address(a) < Address(b)+uintptr(len(b)) && Address(b) < Address(a)+uintptr(len(a))
}

// Cast views the memory of a slice as elements of another pointer-free type.
func Cast[To, From any](s []From) []To {
	var to To
	var from From
	n := uintptr(len(s)) * unsafe.Sizeof(from) / unsafe.Sizeof(to)
	if n == 0 {
		return []To{}
	}
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), n)
}
