package ops

import (
	"context"
	"unsafe"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Call is what a kernel works on.
type Call struct {
	In, Out []*graph.Array
	// Rule holds the types of In and Out, as numbers.
	Rule graph.Rule
	*Workspace
}

// Workspace is what all the calls of one run share.
type Workspace struct {
	Context context.Context
	Team    *parallel.Team
	Budget  memory.Budget
	Meter   memory.Meter
	// Copier moves data. If it is nil, [Region.Copy] does.
	Copier Copier

	scratch []byte
	used    int
}

// Copier copies regions.
type Copier interface {
	Copy(w *Workspace, r *Region, dst, src *graph.Array)
}

// Copy copies a region from src to dst.
func (w *Workspace) Copy(r Region, dst, src *graph.Array) {
	if w.Copier == nil {
		r.Copy(dst, src)
		return
	}
	held := &Scratch[Region](w, 1)[0] // keeps r off the heap
	*held = r
	w.Copier.Copy(w, held, dst, src)
}

// Scratch returns n aligned elements with unspecified contents, which last
// until the step ends. T must hold no pointers.
func Scratch[T any](w *Workspace, n int) []T {
	var element T
	size := tensor.ShapeOf(n, int(unsafe.Sizeof(element))).Size()
	graph.Check(w.Budget.Check(size))
	end := w.used + memory.RoundUp(size)
	if end > len(w.scratch) {
		graph.Check(w.Budget.Check(end))
		// Earlier pieces stay where they are; from the next run on all fit.
		grown := end + end/4
		graph.Check(w.Meter.Cover(grown))
		w.scratch = memory.Raw(grown)
		w.Meter.Scratch = grown
	}
	piece := w.scratch[w.used : w.used+size]
	w.used = end
	if memory.Poisoned {
		memory.Poison(piece)
	}
	return memory.Cast[T](piece)
}

// EndStep takes back all scratch memory.
func (w *Workspace) EndStep() { w.used = 0 }

// DropScratch lets go of the scratch memory, between runs.
func (w *Workspace) DropScratch() { w.scratch, w.Meter.Scratch = nil, 0 }

// Allocate gives an output of a [Sizing] operator its shape and memory.
func (c *Call) Allocate(output int, dims ...int) *graph.Array {
	dtype := c.Rule.Out[output].DType
	graph.Check(c.Meter.Cover(graph.ByteSize(dtype, dims, c.Budget)))
	*c.Out[output] = graph.NewArray(dtype, dims, c.Budget)
	return c.Out[output]
}

// spend counts bytes that a step is about to allocate a piece at a time.
func (c *Call) spend(total *int, bytes int) {
	*total += bytes
	graph.Check(c.Budget.Check(*total))
	graph.Check(c.Meter.Cover(*total))
	memory.Admit(bytes)
}

// load returns the elements of a dense array as T, which must not be changed.
func load[T graph.Wide](c *Call, a *graph.Array) []T {
	if a.DType == tensor.DTypeOf[T]() {
		return memory.Cast[T](a.Bytes)
	}
	values := Scratch[T](c.Workspace, a.Size())
	graph.Widen(values, a.DType, a.Bytes)
	return values
}

// loadBroadcast is load for an array that is repeated to fill dims.
func loadBroadcast[T graph.Wide](c *Call, a *graph.Array, dims []int) []T {
	values := load[T](c, a)
	if len(values) == graph.Size(dims) {
		return values
	}
	repeated := Scratch[T](c.Workspace, graph.Size(dims))
	region := BroadcastRegion(a.Dims, dims)
	copyRegion(&region, repeated, values)
	return repeated
}

// produce has fill compute a dense array as T, and stores that in a.
func produce[T graph.Wide](c *Call, a *graph.Array, fill func(y []T)) {
	if a.DType == tensor.DTypeOf[T]() {
		fill(memory.Cast[T](a.Bytes))
		return
	}
	values := Scratch[T](c.Workspace, a.Size())
	fill(values)
	graph.Narrow(a.Bytes, a.DType, values)
}

// byClass runs the instance of a generic kernel that holds dtype exactly.
func byClass[O any](op O, c *Call, dtype tensor.DType, float, signed, unsigned func(O, *Call)) {
	switch {
	case dtype.IsFloat():
		float(op, c)
	case dtype.IsUnsigned():
		unsigned(op, c)
	default:
		signed(op, c)
	}
}

// Around returns the products of the dimensions before, at and after an axis.
func Around(dims []int, axis int) (outer, length, inner int) {
	axis = graph.Axis(axis, len(dims))
	return graph.Size(dims[:axis]), dims[axis], graph.Size(dims[axis+1:])
}
