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
	define((*node).planar)
}

func (n *node) planar(op planar) []value {
	switch op := op.Op.(type) {
	case ops.Pool:
		return n.pool(op)
	case ops.RoiPool:
		return n.roiPool(op)
	case ops.RoiAlign:
		return n.roiAlign(op)
	case ops.IntegerProduct:
		return n.integerConv(op)
	}
	return n.convolve(n.out[0].Node, nil)
}

func (n *node) roiPool(op ops.RoiPool) []value {
	x := n.in[0]
	owners := n.Unsqueeze(n.Cast(n.in[2], x.DType), 1)
	regions := n.Concat(1, owners, n.Cast(n.in[1], x.DType))
	a := attrs{"pooled_shape": []int{op.Rows, op.Columns}, "spatial_scale": op.Scale}
	return n.as("MaxRoiPool", a, x, regions)
}

func (n *node) roiAlign(op ops.RoiAlign) []value {
	a := attrs{
		"output_height":                  op.Rows,
		"output_width":                   op.Columns,
		"spatial_scale":                  op.Scale,
		"sampling_ratio":                 op.Samples,
		"mode":                           generic.Pick(op.Greatest, "max", "avg"),
		"coordinate_transformation_mode": generic.Pick(op.HalfPixel, "half_pixel", "output_half_pixel"),
	}
	x := n.in[0]
	return n.as("RoiAlign", a, x, n.Cast(n.in[1], x.DType), n.in[2])
}

func viaPlanar[T graph.Op](n *node, _ T) []value {
	rankOf(n.in[0])
	m := mover{Builder: n.Builder, owing: map[value]value{}}
	return m.apply(n.out[0].Node)
}

var autoPads = map[ops.Padding]string{ops.SameUpper: "SAME_UPPER", ops.SameLower: "SAME_LOWER"}

func isDilated(w ops.Window) bool { return w.Dilations != nil && slices.Max(w.Dilations) > 1 }

func windowAttrs(w ops.Window, kernel []graph.Dim) attrs {
	a := attrs{}
	if sides, known := graph.Numbers(kernel); known {
		a["kernel_shape"] = sides
	}
	if w.Strides != nil {
		a["strides"] = w.Strides
	}
	if isDilated(w) {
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
	listed := ops.Ints(ops.Sequence(first + axes)[first:]...)
	return n.Op(ops.Slice{}, x, repeated(0, axes), lengths, listed, repeated(1, axes))
}

// cutOut returns the part of channels-first images that has some sides and starts
// at a corner. What lies past their end is zeros.
func (n *node) cutOut(x, corner, sides value, rank int) value {
	ends := n.Add(corner, sides)
	beyond := n.Sub(ends, n.sides(x, rank))
	missing := n.Op(ops.Max, beyond, ops.Int(0))
	amounts := n.Concat(0, repeated(0, rank+2), missing)
	x = n.Op(ops.Pad{}, x, amounts, ops.Like(x, 0))
	axes := ops.Ints(ops.Sequence(rank)[2:]...)
	return n.Op(ops.Slice{}, x, corner, ends, axes, repeated(1, rank-2))
}

// sides returns the spatial shape of channels-first images, or of filters.
func (n *node) sides(x value, rank int) value { return n.Dims(x, 2, rank) }

// listOr returns a number for each of some axes, which is fallback if none are given.
func listOr(given []int, axes, fallback int) value {
	if given == nil {
		return repeated(fallback, axes)
	}
	return ops.Ints(given...)
}

// shareBefore returns how much of a total of automatic padding comes first.
func (n *node) shareBefore(total value, padding ops.Padding) value {
	total = n.Op(ops.Max, total, ops.Int(0))
	rounding := ops.Int(generic.Pick(padding == ops.SameUpper, 0, 1))
	return n.Div(n.Add(total, rounding), ops.Int(2))
}

// padded applies a window's automatic padding to channels-first images.
func (n *node) padded(x value, w ops.Window, kernel value) value {
	axes := x.Rank() - 2
	sides := n.sides(x, x.Rank())
	one := ops.Int(1)
	strides := listOr(w.Strides, axes, 1)
	lastWindow := n.Div(n.Sub(sides, one), strides)
	lastStart := n.Mul(lastWindow, strides)
	reach := n.Mul(n.Sub(kernel, one), listOr(w.Dilations, axes, 1))
	needed := n.Add(n.Add(lastStart, reach), one)
	total := n.Op(ops.Max, n.Sub(needed, sides), ops.Int(0))
	before := n.shareBefore(total, w.Padding)
	after := n.Sub(total, before)
	none := ops.Ints(0, 0)
	return n.Op(ops.Pad{}, x, n.Concat(0, none, before, none, after), ops.Like(x, 0))
}
