package expr

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Window says how a kernel slides over a batch of images, which have any number
// of spatial axes and either layout. A list has a number for each spatial axis,
// or one for all.
type Window struct {
	// Strides default to 1 for a convolution, and to the kernel for pooling.
	Strides []int
	// Dilations default to 1.
	Dilations []int
	// Pads default to 0. They may also list those before each axis and then those after.
	Pads []int
	// Same, in place of Pads, pads so that the output is the input over the
	// stride, rounded up. An odd amount has its larger half at the end.
	Same bool
}

func (w Window) clone() Window {
	return Window{slices.Clone(w.Strides), slices.Clone(w.Dilations), slices.Clone(w.Pads), w.Same}
}

func (w Window) resolve(axes int) ops.Window {
	window := ops.Window{
		Strides:   perAxis(w.Strides, axes),
		Dilations: perAxis(w.Dilations, axes),
		Pads:      perAxis(w.Pads, axes),
	}
	if len(window.Pads) == axes {
		window.Pads = slices.Repeat(window.Pads, 2)
	}
	if w.Same {
		window.Padding = ops.SameUpper
		if len(w.Pads) > 0 {
			graph.Failf("the window has both Same and Pads")
		}
	}
	return window
}

func perAxis(list []int, axes int) []int {
	switch len(list) {
	case 0:
		return nil
	case 1:
		return slices.Repeat(list, axes)
	}
	return list
}

// onImages applies a recipe that has the channels last, in its first operand and
// in its result, to images in either layout.
func onImages(name string, build func(b *ops.Builder, in []value, axes int) value, operands ...*Var) *Var {
	o := compose(name, func(b *ops.Builder, in []value) value {
		rank := rankOf(in[0])
		if rank < 3 {
			graph.Failf("the input is %v, want a batch, channels and spatial axes", in[0].Type)
		}
		if operands[0].layout == tensor.NHWC {
			return build(b, in, rank-2)
		}
		last := append([]value{b.MoveAxis(in[0], rank, 1, -1)}, in[1:]...)
		return b.MoveAxis(build(b, last, rank-2), rank, -1, 1)
	}, operands...)
	o.label = func(_ int, result *Var) { result.layout = operands[0].layout }
	return o.along().result()
}

// ConvOptions are the settings of [Conv] and [ConvTranspose].
type ConvOptions struct {
	Window
	// Groups cuts the channels into groups that do not mix. Zero means one.
	Groups int
	// Bias has a number for each channel of the result, or is nil.
	Bias *Var
}

// Conv correlates images with filters of the shape [outputs, channels/Groups,
// kernel...], whatever the layout. The result has the layout of x.
func Conv(x, filters *Var, options ConvOptions) *Var {
	return convolve("Conv", x, filters, options, func(w ops.Window, groups int) graph.Op {
		return ops.Conv{Window: w, Groups: groups}
	})
}

// ConvTranspose is the adjoint of [Conv], with filters of the shape [channels,
// outputs/Groups, kernel...].
func ConvTranspose(x, filters *Var, options ConvOptions) *Var {
	return convolve("ConvTranspose", x, filters, options, func(w ops.Window, groups int) graph.Op {
		return ops.ConvTranspose{Window: w, Groups: groups}
	})
}

func convolve(name string, x, filters *Var, options ConvOptions, op func(w ops.Window, groups int) graph.Op) *Var {
	operands := []*Var{x, filters}
	window := options.clone()
	if options.Bias != nil {
		operands = append(operands, options.Bias)
	}
	return onImages(name, func(b *ops.Builder, in []value, axes int) value {
		convolution := op(window.resolve(axes), cmp.Or(options.Groups, 1))
		y := b.Op(convolution, in[:2]...)
		if len(in) == 2 {
			return y
		}
		if rankOf(in[2]) != 1 || in[2].Dims[0].Differs(y.Dims[axes+1]) {
			graph.Failf("the bias is %v, but the result has %v channels", in[2].Type, y.Dims[axes+1])
		}
		return b.Add(y, in[2])
	}, operands...)
}

// MaxPool returns the greatest element in each window of a kernel's size.
func MaxPool(x *Var, kernel []int, window Window) *Var {
	return pool("MaxPool", ops.Maximum, x, kernel, window)
}

// AvgPool returns the mean of each window, not counting its padding.
func AvgPool(x *Var, kernel []int, window Window) *Var {
	return pool("AvgPool", ops.Mean, x, kernel, window)
}

func pool(name string, fn ops.Reduction, x *Var, kernel []int, window Window) *Var {
	if len(kernel) == 0 || slices.Min(kernel) < 1 {
		panic(misuse(name, "the kernel is %v, want positive lengths", kernel))
	}
	kernel = slices.Clone(kernel)
	window = window.clone()
	if len(window.Strides) == 0 {
		window.Strides = kernel
	}
	return onImages(name, func(b *ops.Builder, in []value, axes int) value {
		if len(kernel) != 1 && len(kernel) != axes {
			graph.Failf("the kernel is %v, want one length, or one for each of %d spatial axes", kernel, axes)
		}
		return b.Op(ops.Pool{Window: window.resolve(axes), Fn: fn, Kernel: perAxis(kernel, axes)}, in[0])
	}, x)
}

// GlobalAvgPool returns the mean of each channel of each image, and leaves the
// spatial axes with length 1.
func GlobalAvgPool(x *Var) *Var {
	return onImages("GlobalAvgPool", func(b *ops.Builder, in []value, axes int) value {
		return b.Reduce(ops.Mean, in[0], ops.Sequence(axes + 1)[1:]...)
	}, x)
}

// ResizeNearest gives images another spatial size, by repeating or dropping pixels.
func ResizeNearest(x *Var, size ...int) *Var {
	return resize("ResizeNearest", ops.Resize{Interpolation: ops.NearestFloor, Coordinates: ops.Asymmetric}, x, size)
}

// ResizeLinear gives images another spatial size, by interpolating between the
// centres of pixels.
func ResizeLinear(x *Var, size ...int) *Var {
	return resize("ResizeLinear", ops.Resize{Interpolation: ops.Linear}, x, size)
}

func resize(name string, op ops.Resize, x *Var, size []int) *Var {
	size = slices.Clone(size)
	return onImages(name, func(b *ops.Builder, in []value, axes int) value {
		if len(size) != axes {
			graph.Failf("the size is %v, want a length for each of %d spatial axes", size, axes)
		}
		op.Axes = ops.Sequence(axes + 1)[1:]
		return b.Op(op, in...)
	}, x, Ints(size...))
}
