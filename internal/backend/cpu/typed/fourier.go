package typed

import (
	"math"
	"math/cmplx"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Fourier returns the kernel of an [ops.Fourier].
func Fourier(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	return runners[ops.Fourier]{float32: newFourier[float32], float64: newFourier[float64]}.
		kernel("FFT", n.Op.(ops.Fourier), n.In[0].DType)
}

// fourier transforms a few lines at a time, with one in each lane of a vector. As the
// definition does, it computes in float64, so that what cancels in a spectrum gives no noise.
type fourier[T float32 | float64] struct {
	ops.Fourier
	lines
	points int // of the transform
	plan   *simd.FFT
	// roots are set if a real signal is taken as half as many complex numbers. They turn its odd samples' spectrum.
	roots []complex128
	// kept is the length of a line of the result. A number has one part or two.
	kept, partsIn, partsOut int
	signals                 int // at a time

	x, y        []T
	held, spare work.PerWorker[float64]
}

func newFourier[T float32 | float64](op ops.Fourier) backend.Runner { return &fourier[T]{Fourier: op} }

func (*fourier[T]) Bind(*ops.Call) {}

func (r *fourier[T]) Run(c *ops.Call) {
	axis, length := r.Extent(&c.Rule)
	last := len(c.In[0].Dims) - 1
	r.outer, r.length, r.inner = ops.Around(c.In[0].Dims[:last], axis)
	r.kept, r.partsIn, r.partsOut = c.Out[0].Dims[axis], c.In[0].Dims[last], c.Out[0].Dims[last]
	r.prepare(length.Int(), c.Budget)
	if r.plan == nil || r.length == 0 {
		r.Fourier.Run(c)
		return
	}
	r.signals = min(simd.Lanes()/2, r.outer*r.inner)
	r.held = work.NewPerWorker[float64](c.Workspace, 2*r.plan.Length()*r.signals)
	r.spare = work.NewPerWorker[float64](c.Workspace, 2*r.plan.Length()*r.signals)
	r.x, r.y = elements[T](c.In[0]), elements[T](c.Out[0])
	r.units = generic.CeilDiv(r.outer*r.inner, r.signals)
	r.parts = work.Split(c.Workspace, r.units, r.points*r.signals, work.MinElements)
	c.Team.For(r.parts, r)
}

// prepare makes the plan for some number of points, unless it has it.
func (r *fourier[T]) prepare(points int, budget memory.Budget) {
	halves := r.OneSided && !r.Inverse && r.partsIn == 1 && points%2 == 0
	if points == r.points && halves == (r.roots != nil) {
		return
	}
	graph.ByteSize(tensor.Complex128, []int{points}, budget) // of its tables
	r.points, r.roots = points, nil
	r.plan = simd.NewFFT(generic.Pick(halves, points/2, points))
	if halves {
		r.roots = memory.Make[complex128](points/2 + 1)
		for k := range r.roots {
			r.roots[k] = cmplx.Rect(0.5, -2*math.Pi*float64(k)/float64(points)) * -1i
		}
	}
}

func (r *fourier[T]) Do(worker, part int) {
	n := r.plan.Length()
	for unit, end := parallel.Share(r.units, r.parts, part); unit < end; unit++ {
		first := unit * r.signals
		signals := min(r.signals, r.outer*r.inner-first)
		held := r.held.Of(worker)[:2*n*signals]
		clear(held)
		for i := range signals {
			r.load(held[i:], held[n*signals+i:], signals, r.x[r.start(first+i, r.length)*r.partsIn:])
		}
		result := r.plan.Run(held, r.spare.Of(worker), signals)
		for i := range signals {
			r.store(r.y[r.start(first+i, r.kept)*r.partsOut:], result[i:], result[n*signals+i:], signals)
		}
	}
}

// load takes the conjugate for the inverse, which is then the transform, conjugated and scaled.
func (r *fourier[T]) load(reals, imaginaries []float64, stride int, x []T) {
	n, given, step := r.points, min(r.points, r.length), r.inner*r.partsIn
	if r.roots != nil {
		copyStrided(reals, stride, x, 2*step, (given+1)/2, 1)
		copyStrided(imaginaries, stride, x[min(step, len(x)):], 2*step, given/2, 1)
		return
	}
	copyStrided(reals, stride, x, step, given, 1)
	if r.partsIn == 2 {
		copyStrided(imaginaries, stride, x[1:], step, given, generic.Pick(r.Inverse, -1.0, 1))
	}
	for i := n/2 + 1; i < n && r.Inverse && r.OneSided; i++ {
		reals[i*stride], imaginaries[i*stride] = reals[(n-i)*stride], -imaginaries[(n-i)*stride]
	}
}

func (r *fourier[T]) store(y []T, reals, imaginaries []float64, stride int) {
	if r.roots != nil {
		joinHalves(y, 2*r.inner, reals, imaginaries, stride, r.roots)
		return
	}
	scale := generic.Pick(r.Inverse, 1/float64(r.points), 1)
	copyStrided(y, r.inner*r.partsOut, reals, stride, r.kept, scale)
	if r.partsOut == 2 {
		copyStrided(y[1:], r.inner*r.partsOut, imaginaries, stride, r.kept, generic.Pick(r.Inverse, -scale, 1))
	}
}

// joinHalves parts the spectra of the even and the odd samples by their symmetry, and gives that of them all.
// Results k and half-k are made of the same two numbers.
func joinHalves[T float32 | float64](y []T, step int, reals, imaginaries []float64, stride int, roots []complex128) {
	half := len(roots) - 1
	for k, root := range roots[:half/2+1] {
		mirror := generic.Pick(k == 0, 0, half-k) * stride
		own, mirrored := complex(reals[k*stride], imaginaries[k*stride]), complex(reals[mirror], -imaginaries[mirror])
		sum := own + mirrored
		even, odd := complex(real(sum)/2, imag(sum)/2), (own-mirrored)*root
		y[(half-k)*step], y[(half-k)*step+1] = T(real(even)-real(odd)), T(imag(odd)-imag(even))
		y[k*step], y[k*step+1] = T(real(even)+real(odd)), T(imag(even)+imag(odd))
	}
}

func copyStrided[To, From float32 | float64](y []To, yStride int, x []From, xStride, count int, scale float64) {
	for to, from := 0, 0; count > 0; count-- {
		y[to] = To(float64(x[from]) * scale)
		to, from = to+yStride, from+xStride
	}
}
