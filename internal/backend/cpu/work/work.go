// Package work shares a kernel's work, and its scratch memory, between the team.
//
// Work is split over outputs and never over a sum, so results are the same for
// any number of threads.
package work

import (
	"unsafe"

	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

const (
	// MinElements and MinProducts are the least work that repays a part of its own: some microseconds.
	MinElements = 8 << 10
	MinProducts = 96 << 10
	// PartsPerWorker lets a worker that is held up hand some of its share on.
	PartsPerWorker = 4
	// BlockFloats stay in the second-level cache, and are few enough for one call of
	// assembly, which Go cannot preempt.
	BlockFloats = 56 << 10
)

// Split returns how many parts to make of some units, of which each has some
// cost and a part should have at least a minimum.
func Split(w *ops.Workspace, units, cost, minimum int) int {
	workers := w.Team.Size()
	worthwhile := float64(units) * float64(cost) / float64(minimum)
	parts := int(min(worthwhile, float64(min(units, workers*PartsPerWorker))))
	if workers == 1 || parts < 2 {
		return 1
	}
	if parts > workers {
		return parts / workers * workers
	}
	return parts
}

// Evenly returns the size of the fewest equal pieces of n that are at most limit.
func Evenly(n, limit int) int {
	pieces := max(generic.CeilDiv(n, limit), 1)
	return generic.CeilDiv(n, pieces)
}

// PerWorker is scratch memory with a piece for each worker.
type PerWorker[T any] struct {
	all  []T
	size int
}

// NewPerWorker returns pieces of at least some size, which last until the step ends.
func NewPerWorker[T any](w *ops.Workspace, size int) PerWorker[T] {
	size = generic.RoundUp(size, memory.Alignment)
	return PerWorker[T]{ops.Scratch[T](w, tensor.ShapeOf(size, w.Team.Size()).Size()), size}
}

// Of returns one worker's piece.
func (p PerWorker[T]) Of(worker int) []T { return p.all[worker*p.size:][:p.size] }

// Allocate returns aligned memory with unspecified contents, for weights. T must hold no pointers.
func Allocate[T any](n int, budget memory.Budget) []T {
	var element T
	size := graph.ByteSize(tensor.Uint8, []int{n, int(unsafe.Sizeof(element))}, budget)
	return memory.Cast[T](memory.Raw(size))
}

// KernelName adds the instruction set to a kernel's name.
func KernelName(name string) string { return name + " (" + simd.Name() + ")" }
