// Package typed has the kernels that search, order and index arrays of any element type.
package typed

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// runners makes a runner for each element type, from the instance of a generic one. Booleans are uint8.
type runners[Op any] struct {
	float32, float64              func(Op) backend.Runner
	int8, int16, int32, int64     func(Op) backend.Runner
	uint8, uint16, uint32, uint64 func(Op) backend.Runner
}

// kernel returns nil for a type that has no runner.
func (r runners[Op]) kernel(name string, op Op, dtype tensor.DType) *backend.Kernel {
	newRunner := map[tensor.DType]func(Op) backend.Runner{
		tensor.Float32: r.float32, tensor.Float64: r.float64, tensor.Bool: r.uint8,
		tensor.Int8: r.int8, tensor.Int16: r.int16, tensor.Int32: r.int32, tensor.Int64: r.int64,
		tensor.Uint8: r.uint8, tensor.Uint16: r.uint16, tensor.Uint32: r.uint32, tensor.Uint64: r.uint64,
	}[dtype]
	if newRunner == nil {
		return nil
	}
	return &backend.Kernel{Name: work.KernelName(name), New: func() backend.Runner { return newRunner(op) }}
}

// lines is an array as [outer, length, inner], whose middle axis a kernel works along.
type lines struct {
	outer, length, inner int
	// A unit of work is a line, or a band of columns. Each part has some units.
	units, parts int
}

// band is how many neighbouring lines go together, where they lie across the rows of memory.
const band = 1024

func linesOf(a *graph.Array, axis int) (l lines) {
	l.outer, l.length, l.inner = ops.Around(a.Dims, axis)
	return l
}

// shareBands cuts the work into bands.
func (l *lines) shareBands(w *ops.Workspace) {
	l.units = l.outer * generic.CeilDiv(l.inner, band)
	l.parts = work.Split(w, l.units, l.length*min(l.inner, band), 2*work.MinElements)
}

// bandAt returns the matrix that a band is in, its first column and its width.
func (l *lines) bandAt(unit int) (matrix, col, cols int) {
	bands := generic.CeilDiv(l.inner, band)
	col = unit % bands * band
	return unit / bands, col, min(band, l.inner-col)
}

// start returns where a line begins, in an array whose lines have some length.
func (l *lines) start(line, length int) int { return line/l.inner*length*l.inner + line%l.inner }

func elements[T any](a *graph.Array) []T { return memory.Cast[T](a.Bytes) }

// extreme returns the greatest or the least of some elements, or NaN if any is.
func extreme[T simd.Number](x []T, least bool, room []T) T {
	k := simd.Total{
		Fn: generic.Pick(least, ops.Min, ops.Max), Type: tensor.DTypeOf[T](), Rows: 1, Cols: len(x),
		X: memory.Cast[byte](x), Y: memory.Cast[byte](room),
	}
	k.Run()
	return room[0]
}

// worseSide is where the elements lie that lose to a bound.
func worseSide(least bool) simd.Side { return generic.Pick(least, simd.Above, simd.Below) }

func isNaN[T simd.Number](x T) bool { return x != x }

// shareLines cuts the work into lines, each of which is to be put in order.
func (l *lines) shareLines(w *ops.Workspace) {
	l.units = l.outer * l.inner
	l.parts = work.Split(w, l.units, l.length, work.MinElements)
}

// gatherLine returns a line's elements side by side: where they are, or else in a worker's room.
func gatherLine[T any](l *lines, x []T, line int, room work.PerWorker[T], worker int) []T {
	x = x[l.start(line, l.length):]
	if l.inner == 1 {
		return x[:l.length]
	}
	gathered := room.Of(worker)[:l.length]
	for i := range gathered {
		gathered[i] = x[i*l.inner]
	}
	return gathered
}

func fill[T any](y []T, value T) {
	for i := range y {
		y[i] = value
	}
}
