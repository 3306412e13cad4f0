package ops

import (
	"math/cmplx"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
)

// Fourier is the discrete Fourier transform along the axis that its second input
// gives. The last axis holds a real part, and perhaps an imaginary one. A third
// input is the length of the transform, to which the first is cut or padded.
type Fourier struct {
	Inverse bool
	// OneSided is for real signals, of whose spectra only the first half is kept.
	OneSided bool
}

// Extent returns the axis and the length of the transform, given that the axis is a number.
func (o Fourier) Extent(r *graph.Rule) (axis int, length graph.Dim) {
	dims := r.Dims(0)
	axis = graph.Axis(r.Contents(1)[0].Int(), len(dims))
	switch {
	case axis == len(dims)-1:
		graph.Failf("the last axis holds the parts of a number, and cannot be transformed")
	case len(r.In) > 2:
		return axis, r.Contents(2)[0]
	case o.Inverse && o.OneSided:
		return axis, dims[axis].Sub(graph.Int(1)).Mul(graph.Int(2))
	}
	return axis, dims[axis]
}

func (o Fourier) Infer(r *graph.Rule) {
	r.Tensors(2, 3)
	r.Declare(needFloat(r.In[0].DType))
	if !r.Ranked(0) {
		return
	}
	r.Shape(0, graph.Unknowns(len(r.Dims(0))))
	if !r.Counted(1, 2) {
		return
	}
	if len(r.Contents(1)) != 1 || len(r.In) > 2 && len(r.Contents(2)) != 1 {
		graph.Failf("the axis and the length must be single numbers")
	}
	if !r.Contents(1)[0].IsConst() {
		r.Starved = true
		return
	}
	axis, length := o.Extent(r)
	dims := slices.Clone(r.Dims(0))
	if parts := dims[len(dims)-1]; parts.Differs(graph.Int(1)) && parts.Differs(graph.Int(2)) {
		graph.Failf("the last dimension of %v must be 1 or 2", r.In[0])
	}
	if graph.Int(0).AtLeast(length) {
		graph.Failf("the length of the transform is %v", length)
	}
	if o.OneSided && !o.Inverse {
		length = length.Div(graph.Int(2)).Add(graph.Int(1))
	}
	dims[axis] = length
	dims[len(dims)-1] = graph.Int(generic.Pick(o.Inverse && o.OneSided, 1, 2))
	r.Shape(0, dims)
}

func (o Fourier) Run(c *Call) {
	axis, length := o.Extent(&c.Rule)
	n, last := length.Int(), len(c.In[0].Dims)-1
	outer, given, inner := Around(c.In[0].Dims[:last], axis)
	parts := c.In[0].Dims[last]
	kept := c.Out[0].Dims[axis]
	outParts := c.Out[0].Dims[last]
	x := load[float64](c, c.In[0])
	transform := newFFT(c.Workspace, n)
	signal := Scratch[complex128](c.Workspace, n)
	// The inverse is the transform of the conjugate, conjugated and scaled.
	sign := generic.Pick(o.Inverse, -1.0, 1)
	scale := generic.Pick(o.Inverse, 1/float64(n), 1)
	produce(c, c.Out[0], func(y []float64) {
		for line := range outer * inner {
			graph.Check(c.Context.Err())
			clear(signal)
			for i := range min(given, n) {
				number := x[((line/inner*given+i)*inner+line%inner)*parts:]
				signal[i] = complex(number[0], generic.Pick(parts == 2, sign*number[parts-1], 0))
			}
			for i := n/2 + 1; i < n && o.Inverse && o.OneSided; i++ {
				signal[i] = cmplx.Conj(signal[n-i])
			}
			transform(signal)
			for i, z := range signal[:kept] {
				number := y[((line/inner*kept+i)*inner+line%inner)*outParts:]
				number[outParts-1] = sign * scale * imag(z)
				number[0] = scale * real(z)
			}
		}
	})
}
