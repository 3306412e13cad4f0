package onnxout

import (
	"slices"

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
				"mode": pick(op.Greatest, "max", "avg"), "coordinate_transformation_mode": pick(op.HalfPixel, "half_pixel", "output_half_pixel"),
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

func convAttrs(op ops.Conv, source *graph.Node) attrs {
	kernel := source.In[1].Dims[2:]
	a := windowAttrs(spelledOut(op.Window, source.In[0], source.Out[0], kernel), kernel)
	a["group"] = op.Groups
	return a
}

// convolve converts a planar convolution and a bias, which may be nil. It
// returns nil for any other planar operator.
func (n *node) convolve(source *graph.Node, bias value) []value {
	switch op := source.Op.(planar).Op.(type) {
	case ops.Conv:
		return n.as("Conv", convAttrs(op, source), source.In[0], source.In[1], bias)
	case ops.ConvTranspose:
		return n.as("ConvTranspose", transposedAttrs(op, source), source.In[0], source.In[1], bias)
	}
	return nil
}

func transposedAttrs(op ops.ConvTranspose, source *graph.Node) attrs {
	x, kernel, y := source.In[0].Dims[1:], source.In[1].Dims[2:], source.Out[0].Dims[1:]
	if _, known := graph.Numbers(slices.Concat(x[1:], kernel)); known && (op.Size != nil || op.Padding != ops.Explicit) {
		op.Window, op.Size, op.Extra = op.Adjoint(x, y, kernel), nil, make([]int, len(kernel))
		for axis, s := range op.Plan(y, x, kernel) {
			op.Extra[axis] = s.In + s.Before + s.After - (s.Out-1)*s.Stride - (s.Kernel-1)*s.Dilation - 1
			// Less padding is the same, and runtimes want the extra to be under the stride.
			taken := min(op.Extra[axis], s.After)
			op.Extra[axis], op.Pads[len(kernel)+axis] = op.Extra[axis]-taken, s.After-taken
		}
	}
	a := windowAttrs(op.Window, kernel)
	if a["group"] = op.Groups; op.Extra != nil {
		a["output_padding"] = op.Extra
	}
	if op.Size != nil {
		a["output_shape"] = op.Size
	}
	return a
}

func (n *node) pool(op ops.Pool) []value {
	x, kernel := n.in[0], graph.Dims(op.Kernel)
	window := spelledOut(op.Window, x, n.out[0], kernel)
	a := windowAttrs(window, kernel)
	if op.Ceil && op.Padding == ops.Explicit {
		if op.Fn == ops.Sum {
			return just(n.sumOverhanging(op))
		}
		if a["ceil_mode"] = true; n.dropsWindow(op) {
			n.since(22)
		}
	}
	if op.Fn != ops.Maximum {
		if a["count_include_pad"] = op.CountPadding || op.Fn == ops.Sum; a["dilations"] != nil {
			n.since(19)
		}
		out := n.as("AveragePool", a, x)
		return pick(op.Fn == ops.Sum, just(n.Scale(out[0], float64(graph.Size(op.Kernel)))), out)
	}
	out := n.as("MaxPool", a, x)
	if op.Indices { // ONNX counts on through the channels and the batch
		out[1] = n.Op(ops.Mod, out[1], n.Reduce(ops.Product, n.Slice(n.Shape(x), 0, 2, x.Rank()), 0))
	}
	return out
}

// dropsWindow reports whether rounding up would start a window in the padding,
// which older opsets count in the shape although no runtime computes it.
func (n *node) dropsWindow(op ops.Pool) bool {
	return slices.ContainsFunc(op.Plan(n.in[0].Dims[1:], n.out[0].Dims[1:], graph.Dims(op.Kernel)), func(s ops.Sweep) bool {
		return s.In > 0 && overhang(s) < 0
	})
}

// overhang returns how far the last window reaches past the padding.
func overhang(s ops.Sweep) int { return s.At(s.Out-1, s.Kernel-1) + 1 - s.In - s.After }

// sumOverhanging pads with enough zeros for every window, since a mean would not
// count those of an overhang.
func (n *node) sumOverhanging(op ops.Pool) value {
	x, axes := n.in[0], len(op.Kernel)
	pads, counts := make([]int, 2*x.Rank()), make([]value, axes)
	for axis, s := range op.Plan(x.Dims[1:], n.out[0].Dims[1:], graph.Dims(op.Kernel)) {
		pads[2+axis], pads[x.Rank()+2+axis] = s.Before, s.After+s.Stride-1
		counts[axis] = n.Div(n.Add(n.Dim(x, 2+axis), ops.Ints(s.Before+s.Stride-1)), ops.Ints(s.Stride))
		whole := n.Add(n.Dim(x, 2+axis), ops.Ints(s.Before+s.After+s.Stride-(s.Kernel-1)*s.Dilation-1))
		counts[axis] = n.Op(ops.Max, counts[axis], n.Div(whole, ops.Ints(s.Stride)))
	}
	op.Ceil, op.Pads = false, nil
	y := n.Op(planar{op}, n.Op(ops.Pad{}, x, ops.Ints(pads...), like(x, 0)))
	return n.crop(y, 2, n.Concat(0, counts...), axes)
}

// crop returns the start of x along some neighbouring axes.
func (n *node) crop(x value, first int, lengths value, axes int) value {
	return n.Op(ops.Slice{}, x, ops.Ints(make([]int, axes)...), lengths,
		ops.Ints(ops.Sequence(first + axes)[first:]...), ops.Ints(slices.Repeat([]int{1}, axes)...))
}
