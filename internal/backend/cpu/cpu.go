// Package cpu holds the tuned kernels. Each cuts its work to suit the
// caches and the team, and has package simd do the arithmetic.
//
// Work is split over outputs and never over a sum, so results are the same for
// any number of threads.
package cpu

import (
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func register[T graph.Op](factory ops.Factory) { registerFor[T](factory, tensor.Float32) }

func registerFor[T graph.Op](factory ops.Factory, results ...tensor.DType) {
	for _, dtype := range results {
		ops.Register[T](device.CPU.Kind, dtype, factory)
	}
}

func kernelName(name string) string { return name + " (" + simd.Name() + ")" }

const (
	// The least work that repays a part of its own: some microseconds.
	minPartElements = 8 << 10
	minPartProducts = 96 << 10
	// partsPerWorker lets a worker that is held up hand some of its share on.
	partsPerWorker = 4
)

// split returns how many parts to make of some units, of which each costs some
// work and a part should have at least a minimum.
func split(w *ops.Workspace, units, work, minimum int) int {
	workers := w.Team.Size()
	parts := int(min(float64(units)*float64(work)/float64(minimum), float64(min(units, workers*partsPerWorker))))
	if workers == 1 || parts < 2 {
		return 1
	}
	if parts > workers {
		return parts / workers * workers
	}
	return parts
}

// evenly returns the size of the fewest equal pieces of n that are at most limit.
func evenly(n, limit int) int { return generic.CeilDiv(n, max(generic.CeilDiv(n, limit), 1)) }

// floats returns aligned memory with unspecified contents.
func floats(n int, budget memory.Budget) []float32 {
	return memory.Cast[float32](memory.Raw(graph.ByteSize(tensor.Float32, []int{n}, budget)))
}

// perWorker is scratch memory with a piece for each worker.
type perWorker[T any] struct {
	all  []T
	size int
}

func newPerWorker[T any](w *ops.Workspace, size int) perWorker[T] {
	size = generic.RoundUp(size, memory.Alignment)
	return perWorker[T]{ops.Scratch[T](w, tensor.ShapeOf(size, w.Team.Size()).Size()), size}
}

func (p perWorker[T]) of(worker int) []T { return p.all[worker*p.size:][:p.size] }

// from is s[at:], or nil for a nil s.
func from(s []float32, at int) []float32 {
	if s == nil {
		return nil
	}
	return s[at:]
}

func lastDim(a *graph.Array) int { return a.Dims[len(a.Dims)-1] }

// batchOffset returns where one of the matrices of a batch starts, given the
// strides that the batch's axes have.
func batchOffset(index int, batch, strides []int) (offset int) {
	for i := len(batch) - 1; i >= 0; i-- {
		offset, index = offset+index%batch[i]*strides[i], index/batch[i]
	}
	return offset
}

// copyRows copies a block of rows that are some strides apart.
func copyRows(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	if rows == 1 || dstStride == cols && srcStride == cols {
		copy(dst[:rows*cols], src)
		return
	}
	k := simd.Unary{Fn: simd.Copy, Rows: rows, Cols: cols, X: src, XStride: srcStride, Y: dst, YStride: dstStride}
	k.Run()
}
