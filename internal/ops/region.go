package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Stride is one loop of a region: its length, and its steps in the source and
// the destination.
type Stride struct{ Size, From, To int }

// Region is a nest of loops that pairs elements of two arrays. All movement of
// data comes down to it. The zero Region is the first element of each.
type Region struct {
	From, To int // where the loops start
	Rank     int
	Loops    [2 * tensor.MaxRank]Stride // outermost first
}

// Nest adds an innermost loop, merged with the one around it if it can be.
func (r *Region) Nest(size, from, to int) {
	if size == 1 {
		return
	}
	if r.Rank > 0 {
		if outer := &r.Loops[r.Rank-1]; outer.From == size*from && outer.To == size*to {
			*outer = Stride{outer.Size * size, from, to}
			return
		}
	}
	r.Loops[r.Rank] = Stride{size, from, to}
	r.Rank++
}

// Size returns how many elements the region pairs.
func (r *Region) Size() int {
	size := 1
	for _, loop := range r.Loops[:r.Rank] {
		size *= loop.Size
	}
	return size
}

// Inner returns the innermost loop.
func (r *Region) Inner() Stride {
	if r.Rank == 0 {
		return Stride{1, 1, 1}
	}
	return r.Loops[r.Rank-1]
}

// Rows calls visit with the start of each run of the innermost loop.
func (r *Region) Rows(visit func(from, to int)) {
	if r.Size() == 0 {
		return
	}
	var index [len(r.Loops)]int
	for from, to := r.From, r.To; ; {
		visit(from, to)
		i := r.Rank - 2
		for ; i >= 0 && index[i] == r.Loops[i].Size-1; i-- {
			from = from - index[i]*r.Loops[i].From
			to = to - index[i]*r.Loops[i].To
			index[i] = 0
		}
		if i < 0 {
			return
		}
		index[i]++
		from, to = from+r.Loops[i].From, to+r.Loops[i].To
	}
}

// Copy is the plain kernel for regions.
func (r *Region) Copy(dst, src *graph.Array) {
	switch src.DType.Bits() {
	case 0:
		copyRegion(r, dst.Strings, src.Strings)
	case 8:
		copyRegion(r, dst.Bytes, src.Bytes)
	case 16:
		copyWords[uint16](r, dst, src)
	case 32:
		copyWords[uint32](r, dst, src)
	case 64:
		copyWords[uint64](r, dst, src)
	case 128:
		copyWords[[2]uint64](r, dst, src)
	default:
		copyPacked(r, dst.Bytes, src.Bytes, src.DType.Bits())
	}
}

func copyWords[T any](r *Region, dst, src *graph.Array) {
	copyRegion(r, memory.Cast[T](dst.Bytes), memory.Cast[T](src.Bytes))
}

func copyRegion[T any](r *Region, dst, src []T) {
	inner := r.Inner()
	r.Rows(func(from, to int) {
		if inner.From == 1 && inner.To == 1 {
			copy(dst[to:to+inner.Size], src[from:from+inner.Size])
			return
		}
		for range inner.Size {
			dst[to] = src[from]
			from, to = from+inner.From, to+inner.To
		}
	})
}

// copyPacked moves elements that are narrower than a byte.
func copyPacked(r *Region, dst, src []byte, bits int) {
	inner, mask := r.Inner(), byte(1<<bits-1)
	r.Rows(func(from, to int) {
		for range inner.Size {
			element := src[from*bits/8] >> (from * bits % 8) & mask
			shift := to * bits % 8
			dst[to*bits/8] = dst[to*bits/8]&^(mask<<shift) | element<<shift
			from, to = from+inner.From, to+inner.To
		}
	})
}

// copyRun copies n neighbouring elements.
func copyRun(dst *graph.Array, to int, src *graph.Array, from, n int) {
	if width := src.DType.Bits() / 8; width > 0 {
		copy(dst.Bytes[to*width:(to+n)*width], src.Bytes[from*width:(from+n)*width])
		return
	}
	r := Region{From: from, To: to}
	r.Nest(n, 1, 1)
	r.Copy(dst, src)
}

// BroadcastRegion pairs a dense array, repeated, with a dense one of dims.
func BroadcastRegion(source, dims []int) Region {
	var r Region
	from, to := graph.Size(source), graph.Size(dims)
	if to == 0 {
		r.Nest(0, 0, 0)
		return r
	}
	for i, size := range dims {
		to /= size
		if j := i - len(dims) + len(source); j >= 0 && source[j] != 1 {
			from /= size
			r.Nest(size, from, to)
		} else {
			r.Nest(size, 0, to)
		}
	}
	return r
}

// View picks elements out of an array's memory.
type View struct {
	Offset        int
	Dims, Strides []int
}

// ViewOf returns the view of all of a.
func ViewOf(a *graph.Array) View {
	if a.Strides == nil {
		return View{Dims: a.Dims, Strides: DenseStrides(a.Dims)}
	}
	return View{Dims: a.Dims, Strides: a.Strides}
}

// DenseStrides returns the strides of a row-major array.
func DenseStrides(dims []int) []int {
	strides, stride := make([]int, len(dims)), 1
	for i, size := range slices.Backward(dims) {
		strides[i], stride = stride, stride*size
	}
	return strides
}

// Into pairs the elements of v with those of a view of the same dimensions.
func (v View) Into(target View) Region {
	r := Region{From: v.Offset, To: target.Offset}
	for i, size := range v.Dims {
		r.Nest(size, v.Strides[i], target.Strides[i])
	}
	return r
}

// Reshape returns the same elements under other dimensions, if strides can
// express that. The view must not be empty.
func (v View) Reshape(dims []int) (View, bool) {
	var runs Region
	for i, size := range v.Dims {
		runs.Nest(size, v.Strides[i], 0)
	}
	strides := make([]int, len(dims))
	next, left, stride := runs.Rank-1, 1, 1
	for i, size := range slices.Backward(dims) {
		if size != 1 && left == 1 {
			left, stride = runs.Loops[next].Size, runs.Loops[next].From
			next--
		}
		if left%size != 0 {
			return View{}, false
		}
		strides[i] = stride
		stride = stride * size
		left = left / size
	}
	return View{Offset: v.Offset, Dims: dims, Strides: strides}, true
}

// Access returns the least that a kernel must accept to take the view, or false
// if no kernel can.
func (v View) Access() (Access, bool) {
	last := len(v.Dims) - 1
	if last < 0 {
		return Dense, true
	}
	if v.Dims[last] > 1 && v.Strides[last] != 1 {
		return 0, false
	}
	var rows Region
	for i, size := range v.Dims[:last] {
		if size > 1 && v.Strides[i] < 0 {
			return 0, false
		}
		rows.Nest(size, v.Strides[i], 0)
	}
	switch pitch := rows.Loops[0].From; {
	case rows.Rank == 0 || rows.Rank == 1 && pitch == v.Dims[last]:
		return Dense, true
	case rows.Rank == 1 && pitch > v.Dims[last]:
		return Pitched, true
	}
	return Strided, true
}

// Span returns how many elements of memory lie from the first of a view that
// has an Access to its last.
func (v View) Span() int {
	span := 1
	for i, size := range v.Dims {
		span += (size - 1) * v.Strides[i]
	}
	return span
}

// Pitch returns how far apart the runs of the last axis of a dense or pitched
// array are.
func Pitch(a *graph.Array) int {
	last := len(a.Dims) - 1
	if last < 0 {
		return 1
	}
	for i := last - 1; i >= 0 && a.Strides != nil; i-- {
		if a.Dims[i] > 1 {
			return a.Strides[i]
		}
	}
	return a.Dims[last]
}
