package ops

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
)

// Padding says how a window's padding is chosen.
type Padding uint8

const (
	// Explicit uses Window.Pads.
	Explicit Padding = iota
	// SameUpper pads so that the output is the input over the stride, rounded
	// up. An odd amount has its larger half at the end.
	SameUpper
	// SameLower is SameUpper with the larger half at the start.
	SameLower
)

// Window is how a kernel slides over the spatial axes of [batch, spatial...,
// channels]. A nil list means all ones, or for Pads all zeros.
type Window struct {
	Strides, Dilations []int
	Pads               []int // before each axis, then after each
	Padding            Padding
}

// Sweep is a window along one axis. Tap t of output o reads the input at
// o·Stride - Before + t·Dilation.
type Sweep struct {
	In, Out, Kernel, Stride, Dilation, Before, After int
}

// Taps returns the range of taps of an output that fall on the input.
func (s *Sweep) Taps(out int) (first, end int) {
	start := out*s.Stride - s.Before
	if s.Dilation == 1 {
		first = max(-start, 0)
		end = min(s.In-start, s.Kernel)
	} else {
		first = (max(-start, 0) + s.Dilation - 1) / s.Dilation
		end = min((s.In-start+s.Dilation-1)/s.Dilation, s.Kernel)
	}
	if first >= end {
		return 0, 0
	}
	return first, end
}

// Reached returns the range of outputs for which a tap falls on the input.
func (s *Sweep) Reached(tap int) (first, end int) {
	shift := s.At(0, tap)
	return (max(-shift, 0) + s.Stride - 1) / s.Stride, min((max(s.In-shift, 0)+s.Stride-1)/s.Stride, s.Out)
}

// At returns where a tap of an output reads.
func (s *Sweep) At(out, tap int) int { return out*s.Stride - s.Before + tap*s.Dilation }

func (w Window) check(axes int) {
	for _, list := range [][]int{w.Strides, w.Dilations} {
		if list != nil && (len(list) != axes || slices.Min(list) < 1 || slices.Max(list) > math.MaxInt32) {
			graph.Failf("strides or dilations %v do not fit %d spatial axes", list, axes)
		}
	}
	if w.Pads != nil && (len(w.Pads) != 2*axes || slices.Min(w.Pads) < 0 || slices.Max(w.Pads) > math.MaxInt32) {
		graph.Failf("pads %v do not fit %d spatial axes", w.Pads, axes)
	}
}

// explicit returns the stride, dilation and padding that w lists for an axis.
func (w Window) explicit(axis int) Sweep {
	s := Sweep{Stride: 1, Dilation: 1}
	if w.Strides != nil {
		s.Stride = w.Strides[axis]
	}
	if w.Dilations != nil {
		s.Dilation = w.Dilations[axis]
	}
	if w.Pads != nil && w.Padding == Explicit {
		s.Before = w.Pads[axis]
		s.After = w.Pads[axis+len(w.Pads)/2]
	}
	return s
}

// reach returns how much of the input one window spans.
func (s Sweep) reach(kernel graph.Dim) graph.Dim {
	if kernel.IsConst() && kernel.Int() < 1 {
		graph.Failf("the kernel has a side of %v", kernel)
	}
	return kernel.Sub(graph.Int(1)).Mul(graph.Int(s.Dilation)).Add(graph.Int(1))
}

// outputs returns how many windows fit along an axis. With ceil, a last one may
// overhang, as long as it starts before the padding at the end.
func (w Window) outputs(axis int, in, kernel graph.Dim, ceil bool) graph.Dim {
	s := w.explicit(axis)
	stride, reach := graph.Int(s.Stride), s.reach(kernel)
	if w.Padding != Explicit {
		return in.CeilDiv(stride)
	}
	slack := in.Add(graph.Int(s.Before)).Add(graph.Int(s.After)).Sub(reach)
	out := slack.Div(stride).Add(graph.Int(1))
	if ceil {
		out = out.Max(slack.CeilDiv(stride).Add(graph.Int(1)).Min(in.Add(graph.Int(s.Before)).CeilDiv(stride)))
	}
	if out.IsConst() && out.Int() < 1 {
		graph.Failf("a window of %v does not fit the %v elements of spatial axis %d", reach, in, axis)
	}
	return out
}

// sweep resolves one axis, for sizes that are known.
func (w Window) sweep(axis, in, out, kernel int) Sweep {
	s := w.explicit(axis)
	s.In, s.Out, s.Kernel = in, out, kernel
	if w.Padding != Explicit {
		total := max((out-1)*s.Stride+(kernel-1)*s.Dilation+1-in, 0)
		s.Before = generic.Pick(w.Padding == SameUpper, total/2, total-total/2)
		s.After = total - s.Before
	}
	return s
}

// sweeps resolves all axes of a window from the shape in to the shape out.
func (w Window) sweeps(in, out, kernel []int) []Sweep {
	sweeps := make([]Sweep, len(kernel))
	for axis, k := range kernel {
		sweeps[axis] = w.sweep(axis, in[axis+1], out[axis+1], k)
	}
	return sweeps
}

// Plan is the windows from one shape to another, as far as they are known before a
// run. Along an axis whose length is not, In and Out are 0.
func (w Window) Plan(in, out, kernel []graph.Dim) []Sweep {
	sweeps := make([]Sweep, len(kernel))
	for axis, k := range kernel {
		switch length, results := in[axis+1], out[axis+1]; {
		case !k.IsConst():
			graph.Failf("the size of the kernel must be known before the run")
		case length.IsConst() && results.IsConst():
			sweeps[axis] = w.sweep(axis, length.Int(), results.Int(), k.Int())
		case w.Padding == Explicit || w.explicit(axis).Stride == 1:
			sweeps[axis] = w.sweep(axis, 0, 0, k.Int())
		default:
			graph.Failf("the padding depends on the size of the image, which must then be known before the run")
		}
	}
	return sweeps
}

// WindowOf returns the window that has some sweeps, with explicit padding.
func WindowOf(sweeps []Sweep) Window {
	w := Window{Pads: make([]int, 2*len(sweeps))}
	for axis, s := range sweeps {
		w.Strides = append(w.Strides, s.Stride)
		w.Dilations = append(w.Dilations, s.Dilation)
		w.Pads[axis], w.Pads[len(sweeps)+axis] = s.Before, s.After
	}
	return w
}

// eachTap visits the taps of one output pixel that fall on the input. Pixels and
// taps are counted row-major, and pixels on through the batch.
func eachTap(sweeps []Sweep, pixel int, visit func(tap, input int)) {
	if len(sweeps) == 0 {
		visit(0, pixel)
		return
	}
	s := &sweeps[len(sweeps)-1]
	first, end := s.Taps(pixel % s.Out)
	eachTap(sweeps[:len(sweeps)-1], pixel/s.Out, func(outerTap, outerInput int) {
		for tap := first; tap < end; tap++ {
			visit(outerTap*s.Kernel+tap, outerInput*s.In+s.At(pixel%s.Out, tap))
		}
	})
}

// spatial returns how many spatial axes an input has.
func spatial(r *graph.Rule) int {
	if len(r.Dims(0)) < 3 {
		graph.Failf("the input is %v, want a batch, spatial axes and channels", r.In[0])
	}
	return len(r.Dims(0)) - 2
}
