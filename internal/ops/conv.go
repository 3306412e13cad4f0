package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
)

// Conv correlates [batch, spatial..., channels] with filters of the shape
// [outputs, channels/Groups, kernel...].
type Conv struct {
	Window
	Groups int
}

func (o Conv) Infer(r *graph.Rule) {
	if !checkFilters(r, o.Window, o.Groups) {
		return
	}
	x, w := r.Dims(0), r.Dims(1)
	last := len(x) - 1
	if channels := w[1].Mul(graph.Int(o.Groups)); x[last].Differs(channels) {
		graph.Failf("the input has %v channels, but the filters take %v", x[last], channels)
	}
	dims := slices.Clone(x)
	for axis, kernel := range w[2:] {
		dims[axis+1] = o.outputs(axis, x[axis+1], kernel, false)
	}
	dims[last] = w[0]
	r.Shape(0, dims)
}

// checkFilters makes the checks that both kinds of convolution share, and reports whether the inputs are ranked.
func checkFilters(r *graph.Rule, window Window, groups int) bool {
	r.Tensors(2, 2)
	r.Declare(needReal(r.SameDType(0)))
	if !r.Ranked() {
		return false
	}
	window.check(spatial(r))
	x, w := r.Dims(0), r.Dims(1)
	if len(w) != len(x) || groups < 1 || w[0].IsConst() && w[0].Int()%groups != 0 {
		graph.Failf("filters %v in %d groups do not fit an input of rank %d", r.In[1], groups, len(x))
	}
	return true
}

// Sweeps returns the window along each spatial axis.
func (o Conv) Sweeps(c *Call) []Sweep { return o.sweeps(c.In[0].Dims, c.Out[0].Dims, c.In[1].Dims[2:]) }

func (o Conv) Run(c *Call) {
	x, w := load[float64](c, c.In[0]), tapsFirst(c, c.In[1])
	outputs := c.In[1].Dims[0]
	depth := c.In[1].Dims[1]
	sweeps := o.Sweeps(c)
	produce(c, c.Out[0], func(y []float64) {
		clear(y)
		for pixel := range len(y) / outputs {
			graph.Check(c.Context.Err())
			eachTap(sweeps, pixel, func(tap, input int) {
				for out := range outputs {
					channels := x[(input*o.Groups+out/(outputs/o.Groups))*depth:][:depth]
					y[pixel*outputs+out] += dot(channels, w[(tap*outputs+out)*depth:])
				}
			})
		}
	})
}

// tapsFirst returns filters [a, b, kernel...] as [kernel..., a, b].
func tapsFirst(c *Call, filters *graph.Array) []float64 {
	pairs := filters.Dims[0] * filters.Dims[1]
	taps := graph.Size(filters.Dims[2:])
	var r Region
	r.Nest(taps, 1, pairs)
	r.Nest(pairs, taps, 1)
	moved := Scratch[float64](c.Workspace, pairs*taps)
	copyRegion(&r, moved, load[float64](c, filters))
	return moved
}

func dot(a, b []float64) (sum float64) {
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}

// ConvTranspose is the adjoint of Conv: each input pixel adds its filters, of
// the shape [channels, outputs/Groups, kernel...], to a window of the output.
type ConvTranspose struct {
	Window
	Groups int
	// Extra is added to the end of each spatial axis; nil for none.
	Extra []int
	// Size, if given, is the output's spatial shape, and decides the padding.
	Size []int
}

func (o ConvTranspose) Infer(r *graph.Rule) {
	if !checkFilters(r, o.Window, o.Groups) {
		return
	}
	x, w := r.Dims(0), r.Dims(1)
	last := len(x) - 1
	agree(x[last], w[0], "the channels of the input and of the filters")
	for _, list := range [][]int{o.Extra, o.Size} {
		if list != nil && (len(list) != last-1 || slices.Min(list) < 0) {
			graph.Failf("output padding or shape %v does not fit %d spatial axes", list, last-1)
		}
	}
	dims := slices.Clone(x)
	for axis, kernel := range w[2:] {
		s := o.explicit(axis)
		dims[axis+1] = o.unpadded(axis, x[axis+1], kernel).Sub(graph.Int(s.Before + s.After))
		if o.Size != nil {
			dims[axis+1] = graph.Int(o.Size[axis])
		} else if o.Padding != Explicit {
			dims[axis+1] = x[axis+1].Mul(graph.Int(s.Stride))
		}
	}
	dims[last] = w[1].Mul(graph.Int(o.Groups))
	r.Shape(0, dims)
}

// unpadded returns the length of an output axis before padding is cut from it.
func (o ConvTranspose) unpadded(axis int, in, kernel graph.Dim) graph.Dim {
	s := o.explicit(axis)
	length := in.Sub(graph.Int(1)).Mul(graph.Int(s.Stride)).Add(s.reach(kernel))
	if o.Extra != nil {
		return length.Add(graph.Int(o.Extra[axis]))
	}
	return length
}

// Sweeps returns the windows of the convolution that this is the adjoint of, so
// each one's In is a length of the output here.
func (o ConvTranspose) Sweeps(c *Call) []Sweep {
	return o.cropped(o.sweeps(c.Out[0].Dims, c.In[0].Dims, c.In[1].Dims[2:]))
}

// Adjoint returns the window of the convolution that this is the adjoint of.
func (o ConvTranspose) Adjoint(in, out, kernel []graph.Dim) Window {
	if o.Size == nil && o.Padding == Explicit {
		return o.Window
	}
	o.Padding = generic.Pick(o.Padding == Explicit, SameLower, o.Padding) // so that Plan asks for the sizes that matter
	sweeps := o.Plan(out, in, kernel)
	if o.Size != nil && slices.ContainsFunc(sweeps, func(s Sweep) bool { return s.In == 0 }) {
		graph.Failf("the padding depends on the size of the image, which must then be known before the run")
	}
	return WindowOf(o.cropped(sweeps))
}

// cropped gives sweeps the padding that the size of the output calls for.
func (o ConvTranspose) cropped(sweeps []Sweep) []Sweep {
	for axis := range sweeps {
		if s := &sweeps[axis]; o.Size != nil || o.Padding != Explicit {
			total := max(o.unpadded(axis, graph.Int(s.Out), graph.Int(s.Kernel)).Int()-s.In, 0)
			s.Before = generic.Pick(o.Padding == SameUpper, total/2, total-total/2)
			s.After = total - s.Before
		}
	}
	return sweeps
}

func (o ConvTranspose) Run(c *Call) {
	x, w := load[float64](c, c.In[0]), tapsFirst(c, c.In[1])
	channels := c.In[1].Dims[0]
	width := c.In[1].Dims[1]
	sweeps := o.Sweeps(c)
	produce(c, c.Out[0], func(y []float64) {
		clear(y)
		for pixel := range len(x) / max(channels, 1) {
			graph.Check(c.Context.Err())
			eachTap(sweeps, pixel, func(tap, output int) {
				for in, value := range x[pixel*channels:][:channels] {
					sums := y[(output*o.Groups+in/(channels/o.Groups))*width:]
					for i, weight := range w[(tap*channels+in)*width:][:width] {
						sums[i] += value * weight
					}
				}
			})
		}
	})
}
