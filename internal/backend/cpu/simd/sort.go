package simd

import (
	"math"
	"math/bits"
	"slices"

	"github.com/skiff/skiff/tensor"
)

// A Key is an element that [Sort] takes.
type Key interface {
	float32 | float64 | int32 | int64
}

// partition fills Y with X, which is whole vectors: first the Words of the elements that are less than Pivot.
type partition struct {
	Type        tensor.DType
	X, Y, Pivot []byte
	Orders      *[256][8]byte
	Words       int
}

func (k *partition) key() int { return key(0, k.Type) }

// orders has, for each choice among eight lanes, the chosen ones and then the others.
var orders = func() (all [256][8]byte) {
	for chosen := range all {
		order := all[chosen][:0]
		for _, wanted := range []int{1, 0} {
			for lane := range byte(8) {
				if chosen>>lane&1 == wanted {
					order = append(order, lane)
				}
			}
		}
	}
	return all
}()

// network sorts 2, 4 or 8 vectors in place.
type network struct {
	Type    tensor.DType
	Vectors int
	X       []byte
}

func (k *network) key() int { return key(k.Vectors, k.Type) }

const networkVectors = 8

// Sort fills y with x, which has no NaN, in ascending order. x may be y. Spare is memory of the same length.
func Sort[T Key](y, x, spare []T) {
	if sortFamily.set == portable {
		copy(y, x)
		slices.Sort(y[:len(x)])
		return
	}
	s := sorter[T]{dtype: tensor.DTypeOf[T](), lanes: sortFamily.tile.Lanes * 4 / sizeOf[T](), greatest: greatest[T]()}
	y, spare = y[:len(x)], spare[:len(x)]
	s.quicksort(y, x, spare, y, 2*bits.Len(uint(len(x))))
}

func greatest[T Key]() T {
	if tensor.DTypeOf[T]().IsFloat() {
		return T(math.Inf(1))
	}
	return T(int64(math.MaxInt64) >> (64 - 8*sizeOf[T]()))
}

type sorter[T Key] struct {
	dtype    tensor.DType
	lanes    int
	greatest T
	padded   [networkVectors * 16]T
}

// quicksort sorts x into y. Each partition goes to other memory: first to next, and then to the one after.
func (s *sorter[T]) quicksort(y, x, next, after []T, depth int) {
	for len(x) > networkVectors*s.lanes {
		if depth--; depth < 0 { // the pivots have been poor, and this bounds the time
			copy(y, x)
			slices.Sort(y)
			return
		}
		pivot := s.pivot(x)
		lower := s.partition(next, x, pivot)
		switch {
		case lower > 0:
			s.quicksort(y[:lower], next[:lower], after[:lower], next[:lower], depth)
		case pivot == s.greatest:
			copy(y, next)
			return
		default: // the pivot is the least, so those that equal it are done
			next, after = after, next
			lower = s.partition(next, after, successor(pivot))
			copy(y, next[:lower])
		}
		y, x, next, after = y[lower:], next[lower:], after[lower:], next[lower:]
	}
	s.sortFew(y, x)
}

func successor[T Key](x T) T {
	switch x := any(x).(type) {
	case float32:
		return T(math.Nextafter32(x, float32(math.Inf(1))))
	case float64:
		return T(math.Nextafter(x, math.Inf(1)))
	}
	return x + 1
}

// pivot returns the median of some samples.
func (s *sorter[T]) pivot(x []T) T {
	vectors := 2
	if len(x) > 4096 {
		vectors = networkVectors
	}
	samples := s.padded[:vectors*s.lanes]
	step := len(x) / len(samples)
	for i := range samples {
		samples[i] = x[i*step]
	}
	k := network{s.dtype, vectors, asBytes(samples)}
	k.vector()
	return samples[len(samples)/2]
}

// partition fills y with x, and returns how many are less than the pivot, which come first.
func (s *sorter[T]) partition(y, x []T, pivot T) (lower int) {
	ragged := len(x) & (s.lanes - 1)
	upper := len(x) - 1
	for _, value := range x[:ragged] {
		y[lower], y[upper] = value, value
		isLower := int(truth(value < pivot))
		lower += isLower
		upper -= 1 - isLower
	}
	pivots := [1]T{pivot}
	k := partition{s.dtype, asBytes(x[ragged:]), asBytes(y[lower : upper+1]), asBytes(pivots[:]), &orders, 0}
	k.vector()
	return lower + 4*k.Words/sizeOf[T]()
}

func (s *sorter[T]) sortFew(y, x []T) {
	vectors := 2
	for vectors*s.lanes < len(x) {
		vectors *= 2
	}
	padded := s.padded[:vectors*s.lanes]
	for i := copy(padded, x); i < len(padded); i++ {
		padded[i] = s.greatest
	}
	k := network{s.dtype, vectors, asBytes(padded)}
	k.vector()
	copy(y, padded[:len(x)])
}
