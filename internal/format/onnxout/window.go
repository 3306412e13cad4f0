package onnxout

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	// Those that decompositions make have not been through the pass.
	define(viaPlanar[ops.Conv])
	define(viaPlanar[ops.ConvTranspose])
	define(viaPlanar[ops.Pool])
	define(viaPlanar[ops.RoiPool])
	define(viaPlanar[ops.RoiAlign])
	define(func(n *node, op planar) []value {
		switch op := op.Op.(type) {
		case ops.Pool:
			return n.pool(op)
		case ops.RoiPool:
			owners := n.Unsqueeze(n.Cast(n.in[2], n.in[0].DType), 1)
			a := attrs{"pooled_shape": []int{op.Rows, op.Columns}, "spatial_scale": op.Scale}
			return n.as("MaxRoiPool", a, n.in[0], n.Concat(1, owners, n.Cast(n.in[1], owners.DType)))
		case ops.RoiAlign:
			return n.as("RoiAlign", attrs{
				"output_height": op.Rows, "output_width": op.Columns, "spatial_scale": op.Scale, "sampling_ratio": op.Samples,
				"mode": generic.Pick(op.Greatest, "max", "avg"), "coordinate_transformation_mode": generic.Pick(op.HalfPixel, "half_pixel", "output_half_pixel"),
			}, n.in[0], n.Cast(n.in[1], n.in[0].DType), n.in[2])
		case ops.Integer:
			return n.integerConv(op)
		}
		return n.convolve(n.out[0].Node, nil)
	})
}

func viaPlanar[T graph.Op](n *node, _ T) []value {
	rankOf(n.in[0])
	return (&mover{Builder: n.Builder, owing: map[value]value{}}).apply(n.out[0].Node)
}

var autoPads = map[ops.Padding]string{ops.SameUpper: "SAME_UPPER", ops.SameLower: "SAME_LOWER"}

func windowAttrs(w ops.Window, kernel []graph.Dim) attrs {
	a := attrs{}
	if sides, known := graph.Numbers(kernel); known {
		a["kernel_shape"] = sides
	}
	if w.Strides != nil {
		a["strides"] = w.Strides
	}
	if w.Dilations != nil && slices.Max(w.Dilations) > 1 {
		a["dilations"] = w.Dilations
	}
	if w.Padding != ops.Explicit {
		a["auto_pad"] = autoPads[w.Padding]
	} else if w.Pads != nil {
		a["pads"] = w.Pads
	}
	return a
}

// spelledOut gives a window from x to y explicit padding if the shapes tell it.
// Runtimes disagree on automatic padding, and some refuse it with dilations.
func spelledOut(w ops.Window, x, y value, kernel []graph.Dim) ops.Window {
	for axis, side := range kernel {
		if !side.IsConst() || !x.Dims[2+axis].IsConst() && w.Strides != nil && w.Strides[axis] > 1 {
			return w
		}
	}
	return ops.WindowOf(w.Plan(x.Dims[1:], y.Dims[1:], kernel))
}

// crop returns the start of x along some neighbouring axes.
func (n *node) crop(x value, first int, lengths value, axes int) value {
	return n.Op(ops.Slice{}, x, ops.Ints(make([]int, axes)...), lengths,
		ops.Ints(ops.Sequence(first + axes)[first:]...), ops.Ints(slices.Repeat([]int{1}, axes)...))
}

// cutOut returns the part of channels-first images that has some sides and starts
// at a corner. What lies past their end is zeros.
func (n *node) cutOut(x, corner, sides value, rank int) value {
	ends := n.Add(corner, sides)
	missing := n.Op(ops.Max, n.Sub(ends, n.sides(x, rank)), ops.Int(0))
	x = n.Op(ops.Pad{}, x, n.Concat(0, ops.Ints(make([]int, rank+2)...), missing), ops.Like(x, 0))
	return n.Op(ops.Slice{}, x, corner, ends, ops.Ints(ops.Sequence(rank)[2:]...), ops.Ints(slices.Repeat([]int{1}, rank-2)...))
}

// sides returns the spatial shape of channels-first images, or of filters.
func (n *node) sides(x value, rank int) value { return n.Dims(x, 2, rank) }

// listOr returns a number for each of some axes, which is fallback if none are given.
func listOr(given []int, axes, fallback int) value {
	return ops.Ints(generic.Pick(given == nil, slices.Repeat([]int{fallback}, axes), given)...)
}

// shareBefore returns how much of a total of automatic padding comes first.
func (n *node) shareBefore(total value, padding ops.Padding) value {
	return n.Div(n.Add(n.Op(ops.Max, total, ops.Int(0)), ops.Int(generic.Pick(padding == ops.SameUpper, 0, 1))), ops.Int(2))
}

// padded applies a window's automatic padding to channels-first images.
func (n *node) padded(x value, w ops.Window, kernel value) value {
	axes := x.Rank() - 2
	sides := n.sides(x, x.Rank())
	one := ops.Int(1)
	strides := listOr(w.Strides, axes, 1)
	last := n.Add(n.Mul(n.Div(n.Sub(sides, one), strides), strides), n.Mul(n.Sub(kernel, one), listOr(w.Dilations, axes, 1)))
	total := n.Op(ops.Max, n.Sub(n.Add(last, one), sides), ops.Int(0))
	before := n.shareBefore(total, w.Padding)
	none := ops.Ints(0, 0)
	return n.Op(ops.Pad{}, x, n.Concat(0, none, before, none, n.Sub(total, before)), ops.Like(x, 0))
}
