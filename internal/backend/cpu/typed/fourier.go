package typed

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Fourier returns the kernel of an [ops.Fourier].
func Fourier(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	return runners[ops.Fourier]{float32: newFourier[float32], float64: newFourier[float64]}.
		kernel("FFT", n.Op.(ops.Fourier), n.In[0].DType)
}

// fourier transforms a few lines at a time, with one in each lane of a vector.
type fourier[T float32 | float64] struct {
	ops.Fourier
	lines
	plan *simd.FFT[T]
	// kept is the length of a line of the result. A number has one part or two.
	kept, partsIn, partsOut int
	signals                 int // at a time

	x, y        []T
	held, spare work.PerWorker[T]
}

func newFourier[T float32 | float64](op ops.Fourier) backend.Runner { return &fourier[T]{Fourier: op} }

func (*fourier[T]) Bind(*ops.Call) {}

func (r *fourier[T]) Run(c *ops.Call) {
	axis, length := r.Extent(&c.Rule)
	n, last := length.Int(), len(c.In[0].Dims)-1
	r.outer, r.length, r.inner = ops.Around(c.In[0].Dims[:last], axis)
	r.kept, r.partsIn, r.partsOut = c.Out[0].Dims[axis], c.In[0].Dims[last], c.Out[0].Dims[last]
	r.signals = min(simd.Lanes()*4/simd.Size(c.In[0].DType), r.outer*r.inner)
	r.held = work.NewPerWorker[T](c.Workspace, 2*n*r.signals)
	r.spare = work.NewPerWorker[T](c.Workspace, 2*n*r.signals)
	if r.plan == nil || r.plan.Length() != n {
		r.plan = simd.NewFFT[T](n)
	}
	if r.plan == nil {
		r.Fourier.Run(c)
		return
	}
	r.x, r.y = elements[T](c.In[0]), elements[T](c.Out[0])
	r.units = generic.CeilDiv(r.outer*r.inner, r.signals)
	r.parts = work.Split(c.Workspace, r.units, n*r.signals, work.MinElements)
	c.Team.For(r.parts, r)
}

func (r *fourier[T]) Do(worker, part int) {
	n := r.plan.Length()
	for unit, end := parallel.Share(r.units, r.parts, part); unit < end; unit++ {
		first := unit * r.signals
		signals := min(r.signals, r.outer*r.inner-first)
		held := r.held.Of(worker)[:2*n*signals]
		clear(held)
		for i := range signals {
			r.load(held[i:], held[n*signals+i:], signals, r.x[min(r.start(first+i, r.length)*r.partsIn, len(r.x)):])
		}
		result := r.plan.Run(held, r.spare.Of(worker), signals)
		for i := range signals {
			r.store(r.y[r.start(first+i, r.kept)*r.partsOut:], result[i:], result[n*signals+i:], signals)
		}
	}
}

// load takes the conjugate for the inverse, which is then the transform, conjugated and scaled.
func (r *fourier[T]) load(reals, imaginaries []T, stride int, x []T) {
	n, step := r.plan.Length(), r.inner*r.partsIn
	copyStrided(reals, stride, x, step, min(n, r.length), 1)
	if r.partsIn == 2 && r.length > 0 {
		copyStrided(imaginaries, stride, x[1:], step, min(n, r.length), generic.Pick[T](r.Inverse, -1, 1))
	}
	for i := n/2 + 1; i < n && r.Inverse && r.OneSided; i++ {
		reals[i*stride], imaginaries[i*stride] = reals[(n-i)*stride], -imaginaries[(n-i)*stride]
	}
}

func (r *fourier[T]) store(y, reals, imaginaries []T, stride int) {
	scale := generic.Pick(r.Inverse, 1/T(r.plan.Length()), 1)
	copyStrided(y, r.inner*r.partsOut, reals, stride, r.kept, scale)
	if r.partsOut == 2 {
		copyStrided(y[1:], r.inner*r.partsOut, imaginaries, stride, r.kept, generic.Pick(r.Inverse, -scale, 1))
	}
}

func copyStrided[T float32 | float64](y []T, yStride int, x []T, xStride, count int, scale T) {
	for to, from := 0, 0; count > 0; count-- {
		y[to] = x[from] * scale
		to, from = to+yStride, from+xStride
	}
}
