package simd

import (
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Total folds row r of X into Y[r] by Add, Mul, Max or Min, for any of [Types]. No row is empty.
type Total struct {
	Fn         ops.Binary
	Type       tensor.DType
	Rows, Cols int
	X          []byte
	XStride    int
	Y          []byte
}

func (k *Total) key() int {
	switch {
	case k.Fn == ops.Add:
		return key(int(k.Fn), signed(k.Type))
	case k.Type == tensor.Bool:
		return key(int(k.Fn), tensor.Uint8)
	}
	return key(int(k.Fn), k.Type)
}

// shortRow is a length below which the twin is done before the assembly has merged its lanes.
const shortRow = 8

// Run folds the rows.
func (k *Total) Run() {
	if k.Rows <= 0 {
		return
	}
	size := Size(k.Type)
	reach(k.X, (k.Rows-1)*k.XStride*size, k.Cols*size)
	reach(k.Y, 0, k.Rows*size)
	switch {
	case size == 1 && k.Cols >= 4*shortRow && k.foldBytes():
	case size > 1 && k.Cols >= shortRow && k.vector():
	default:
		twinsOf[k.Type].total(*k)
	}
}

// foldBytes has the assembly fold the whole words of each row to four bytes, and folds those with the rest.
func (k *Total) foldBytes() bool {
	for r := range k.Rows {
		var left [8]byte
		row := k.X[r*k.XStride:][:k.Cols]
		words := Total{Fn: k.Fn, Type: k.Type, Rows: 1, Cols: k.Cols, X: row, Y: left[:]}
		if !words.vector() {
			return false
		}
		rest := left[:4+copy(left[4:], row[k.Cols&^3:])]
		if k.Type == tensor.Int8 {
			k.Y[r] = byte(foldRow(k.Fn, memory.Cast[int8](rest)))
		} else {
			k.Y[r] = foldRow(k.Fn, rest)
		}
	}
	return true
}

func (numberTwins[T]) total(k Total) {
	x, y := memory.Cast[T](k.X), memory.Cast[T](k.Y)
	for r := range k.Rows {
		y[r] = foldRow(k.Fn, x[r*k.XStride:][:k.Cols])
	}
}

func foldRow[T Number](fn ops.Binary, row []T) T {
	switch fn {
	case ops.Add:
		return foldWith(row, func(a, b T) T { return a + b })
	case ops.Mul:
		return foldWith(row, func(a, b T) T { return a * b })
	case ops.Max:
		return foldWith(row, func(a, b T) T { return max(a, b) })
	}
	return foldWith(row, func(a, b T) T { return min(a, b) })
}

func foldWith[T Number](row []T, f func(a, b T) T) T {
	result := row[0]
	for _, x := range row[1:] {
		result = f(result, x)
	}
	return result
}

// A Side is where an element may lie of a bound. NaN lies on none.
type Side int

// The sides, none of which includes the bound.
const (
	Below Side = iota
	Above
	Within // of magnitudes, and for signed types alone
)

// skip counts the Words of the first whole vectors of X whose elements all lie on one side.
type skip struct {
	Side     Side
	Type     tensor.DType
	X, Bound []byte
	Words    int
}

func (k *skip) key() int { return key(int(k.Side), k.Type) }

// Skip returns the index of the first element that does not lie on one side of a bound, or len(x).
func Skip[T Number](x []T, side Side, bound T) int {
	bounds := [1]T{bound}
	k := skip{Side: side, Type: tensor.DTypeOf[T](), X: asBytes(x), Bound: asBytes(bounds[:])}
	k.vector()
	i := 4 * k.Words / sizeOf[T]()
	switch side {
	case Below:
		for i < len(x) && x[i] < bound {
			i++
		}
	case Above:
		for i < len(x) && x[i] > bound {
			i++
		}
	default:
		for i < len(x) && x[i] < bound && x[i] > -bound {
			i++
		}
	}
	return i
}

// A Box is a least corner, a greatest corner and an area.
type Box [5]float32

// overlap counts the first whole vectors of boxes that overlap one by at most a limit.
type overlap struct {
	Box           []float32
	Limit         float32
	Boxes         []float32
	Count, Stride int
	Passed        int
}

// Overlaps reports whether the intersection over union of a box and any of some others is over a limit, which is
// not negative. Each of the five numbers of the others has a row, and those lie some stride apart.
func (b *Box) Overlaps(others []float32, count, stride int, limit float32) bool {
	if count == 0 {
		return false
	}
	reach(others, 4*stride, count)
	k := overlap{Box: b[:], Limit: limit, Boxes: others, Count: count, Stride: stride}
	k.vector()
	for i := k.Passed; i < count; i++ {
		height := min(b[2], others[2*stride+i]) - max(b[0], others[i])
		width := min(b[3], others[3*stride+i]) - max(b[1], others[stride+i])
		shared := float32(max(height, 0) * max(width, 0))
		if shared/(b[4]+others[4*stride+i]-shared) > limit {
			return true
		}
	}
	return false
}
