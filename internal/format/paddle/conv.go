package paddle

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// windowAttrs are what convolution and pooling over some axes share.
func windowAttrs(axes int) []Attr {
	order := generic.Pick(axes == 2, layout("data_format"), anyLayout("data_format"))
	return []Attr{
		perAxis("strides", axes, 1).atLeast(1, axes), perAxis("paddings", axes, 0).atLeast(0, axes, 2*axes),
		word("padding_algorithm", "EXPLICIT", "SAME", "VALID"), order, attr("use_cudnn", false),
	}
}

func convAttrs(axes int) []Attr {
	return append(windowAttrs(axes), perAxis("dilations", axes, 1).atLeast(1, axes), attr("groups", 1).atLeast(1))
}

func transposedAttrs(axes int) []Attr {
	return append(convAttrs(axes),
		ints("output_padding").atLeast(0, 0, axes), ints("output_size").atLeast(1, 0, axes).computed())
}

func init() {
	for _, name := range []string{"conv2d", "depthwise_conv2d"} {
		define(name, "Input Filter -> Output", conv, convAttrs(2)...)
		define(name+"_transpose", "Input Filter -> Output", convTranspose, transposedAttrs(2)...)
	}
	defineForModels("conv3d", "Input Filter -> Output", conv, convAttrs(3)...).over(3)
	defineForModels("conv3d_transpose", "Input Filter -> Output", convTranspose, transposedAttrs(3)...).over(3)
}

// perAxis declares a list whose default has one number for each of some axes.
func perAxis(name string, axes, fallback int) Attr {
	return ints(name, slices.Repeat([]int{fallback}, axes)...)
}

func layout(name string) Attr { return word(name, "NCHW", "NHWC", "AnyLayout") }

// anyLayout is layout for any number of axes, which Paddle spells with two or with three.
func anyLayout(name string) Attr { return word(name, "NCHW", "NHWC", "NCDHW", "NDHWC", "AnyLayout") }

func (n *node) isChannelsLast() bool {
	stated := cmp.Or(n.attrs["data_format"], n.attrs["data_layout"])
	return stated == "NHWC" || stated == "NDHWC"
}

// image returns a batch of images, and its spatial axes.
func (n *node) image(slot string) (x value, axes []int) {
	x = n.in(slot)
	if x.KnownRank() != n.spatial+2 {
		graph.Failf("%s is %v, want %d dimensions", slot, x.Type, n.spatial+2)
	}
	return x, generic.Pick(n.isChannelsLast(), n.innerAxes(), ops.Sequence(x.Rank())[2:])
}

// innerAxes returns the spatial axes of channels-last images.
func (n *node) innerAxes() []int { return ops.Sequence(n.spatial + 1)[1:] }

// sides returns the spatial dimensions of channels-last images.
func (n *node) sides(x value) value { return n.Dims(x, 1, n.spatial+1) }

// channelsLast applies a formula to images that have their channels last.
func (n *node) channelsLast(slot string, formula func(x value) value) value {
	x, _ := n.image(slot)
	if n.isChannelsLast() {
		return formula(x)
	}
	y := formula(n.MoveAxis(x, x.Rank(), 1, -1))
	return n.MoveAxis(y, x.Rank(), -1, 1)
}

func (n *node) window() ops.Window {
	w := ops.Window{Strides: n.ints("strides"), Pads: make([]int, 2*n.spatial)}
	w.Dilations, _ = n.attrs["dilations"].([]int)
	switch p, algorithm := n.ints("paddings"), n.text("padding_algorithm"); {
	case algorithm == "SAME": // which also forgets the dilations
		return ops.Window{Strides: w.Strides, Padding: ops.SameUpper}
	case algorithm == "VALID":
	case len(p) == n.spatial:
		w.Pads = slices.Concat(p, p)
	default:
		w.Pads = beforeThenAfter(p)
	}
	return w
}

// beforeThenAfter reorders amounts of padding that are in pairs, one for each axis.
func beforeThenAfter(pairs []int) []int {
	sides := make([]int, len(pairs))
	for i, amount := range pairs {
		sides[i%2*len(pairs)/2+i/2] = amount
	}
	return sides
}

// samePadding returns how much "SAME" adds to each spatial axis of channels-last images.
func (n *node) samePadding(x, kernel value) value {
	lastPixel := n.Sub(n.sides(x), ops.Int(1))
	pastLastStart := n.Op(ops.Mod, lastPixel, n.integers("strides"))
	covered := n.Add(pastLastStart, ops.Int(1)) // by the last window
	return n.Op(ops.Max, n.Sub(kernel, covered), ops.Int(0))
}

func conv(n *node) value {
	return n.channelsLast("Input", func(x value) value {
		filter := n.weightsFor(n.in("Input"), n.in("Filter"))
		return n.Op(ops.Conv{Window: n.window(), Groups: n.int("groups")}, x, filter)
	})
}

func convTranspose(n *node) value {
	return n.channelsLast("Input", func(x value) value {
		op := ops.ConvTranspose{Window: n.window(), Groups: n.int("groups")}
		filter := n.in("Filter")
		size := n.integers("output_size")
		same := op.Padding != ops.Explicit
		sized := lengthOf(size) > 0
		slack := generic.Map(op.Strides, func(stride int) int { return stride - 1 })
		op.Padding = ops.Explicit
		if sized {
			op.Extra = slack // the most that a size may ask for
		} else if extra := n.ints("output_padding"); len(extra) > 0 {
			op.Extra = extra
		}
		y := n.Op(op, x, filter)
		if same {
			// Paddle cuts off what a forward convolution would add to the input.
			total := n.samePadding(x, n.Dims(filter, 2, toEnd))
			before := n.Div(total, ops.Int(2))
			end := n.Add(n.sides(y), before)
			y = n.crop(y, before, n.Sub(end, total))
		}
		if sized {
			return n.cropToSize(y, size, slack)
		}
		return y
	})
}

func (n *node) crop(images, starts, ends value) value {
	return n.Op(ops.Slice{}, images, starts, ends, ops.Ints(n.innerAxes()...), repeat(1, n.spatial))
}

// cropToSize takes at most slack from the end of each side of y.
func (n *node) cropToSize(y, size value, slack []int) value {
	largest := n.sides(y)
	smallest := n.Sub(largest, ops.Ints(slack...))
	nearest := n.Op(ops.Min, n.Op(ops.Max, size, smallest), largest)
	wanted, isKnown := size.Ints()
	if possible, ok := nearest.Ints(); isKnown && ok && !slices.Equal(wanted, possible) {
		graph.Failf("output_size is %v, but the nearest that the strides allow is %v", wanted, possible)
	}
	// The reshape fails once the two are known to differ.
	cropped := n.crop(y, repeat(0, n.spatial), nearest)
	return n.ReshapeTo(cropped, n.Dim(y, 0), size, n.Dim(y, -1))
}
