package paddle

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// windowAttrs are what convolution and pooling share.
var windowAttrs = []Attr{
	ints("strides", 1, 1).atLeast(1, 2), ints("paddings", 0, 0).atLeast(0, 2, 4),
	word("padding_algorithm", "EXPLICIT", "SAME", "VALID"), layout("data_format"), attr("use_cudnn", false),
}

func init() {
	attrs := slices.Concat(windowAttrs, []Attr{ints("dilations", 1, 1).atLeast(1, 2), attr("groups", 1).atLeast(1)})
	sized := slices.Concat(attrs, []Attr{
		ints("output_padding").atLeast(0, 0, 2), ints("output_size").atLeast(1, 0, 2).computed(),
	})
	for _, name := range []string{"conv2d", "depthwise_conv2d"} {
		define(name, "Input Filter -> Output", conv, attrs...)
		define(name+"_transpose", "Input Filter -> Output", convTranspose, sized...)
	}
}

func layout(name string) Attr { return word(name, "NCHW", "NHWC", "AnyLayout") }

func (n *node) isChannelsLast() bool {
	return n.attrs["data_format"] == "NHWC" || n.attrs["data_layout"] == "NHWC"
}

// image returns a batch of images, and its two spatial axes.
func (n *node) image(slot string) (x value, axes []int) {
	x = n.in(slot)
	if x.KnownRank() != 4 {
		graph.Failf("%s is %v, want 4 dimensions", slot, x.Type)
	}
	return x, generic.Pick(n.isChannelsLast(), []int{1, 2}, []int{2, 3})
}

// channelsLast applies a formula to images that have their channels last.
func (n *node) channelsLast(slot string, formula func(x value) value) value {
	x, _ := n.image(slot)
	if n.isChannelsLast() {
		return formula(x)
	}
	y := formula(n.Transpose(x, 0, 2, 3, 1))
	return n.Transpose(y, 0, 3, 1, 2)
}

func (n *node) window() ops.Window {
	w := ops.Window{Strides: n.ints("strides"), Pads: make([]int, 4)}
	w.Dilations, _ = n.attrs["dilations"].([]int)
	switch p, algorithm := n.ints("paddings"), n.text("padding_algorithm"); {
	case algorithm == "SAME": // which also forgets the dilations
		return ops.Window{Strides: w.Strides, Padding: ops.SameUpper}
	case algorithm == "VALID":
	case len(p) == 2:
		w.Pads = slices.Concat(p, p)
	default: // top, bottom, left, right
		w.Pads = []int{p[0], p[2], p[1], p[3]}
	}
	return w
}

// samePadding returns how much "SAME" adds to each spatial axis of channels-last images.
func (n *node) samePadding(x, kernel value) value {
	lastPixel := n.Sub(n.Dims(x, 1, 3), ops.Int(1))
	pastLastStart := n.Op(ops.Mod, lastPixel, n.integers("strides"))
	covered := n.Add(pastLastStart, ops.Int(1)) // by the last window
	return n.Op(ops.Max, n.Sub(kernel, covered), ops.Int(0))
}

func conv(n *node) value {
	return n.channelsLast("Input", func(x value) value {
		return n.Op(ops.Conv{Window: n.window(), Groups: n.int("groups")}, x, n.in("Filter"))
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
			total := n.samePadding(x, n.Dims(filter, 2, 4))
			before := n.Div(total, ops.Int(2))
			end := n.Add(n.Dims(y, 1, 3), before)
			y = n.crop(y, before, n.Sub(end, total))
		}
		if sized {
			return n.cropToSize(y, size, slack)
		}
		return y
	})
}

func (n *node) crop(images, starts, ends value) value {
	return n.Op(ops.Slice{}, images, starts, ends, ops.Ints(1, 2), ops.Ints(1, 1))
}

// cropToSize takes at most slack from the end of each side of y.
func (n *node) cropToSize(y, size value, slack []int) value {
	largest := n.Dims(y, 1, 3)
	smallest := n.Sub(largest, ops.Ints(slack...))
	nearest := n.Op(ops.Min, n.Op(ops.Max, size, smallest), largest)
	wanted, isKnown := size.Ints()
	if possible, ok := nearest.Ints(); isKnown && ok && !slices.Equal(wanted, possible) {
		graph.Failf("output_size is %v, but the nearest that the strides allow is %v", wanted, possible)
	}
	// The reshape fails once the two are known to differ.
	return n.ReshapeTo(n.crop(y, ops.Ints(0, 0), nearest), n.Dim(y, 0), size, n.Dim(y, 3))
}
