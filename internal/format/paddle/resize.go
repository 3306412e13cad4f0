package paddle

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	for _, method := range []string{"nearest", "bilinear"} {
		const slots = "X OutSize@? SizeTensor@*? Scale@? -> Out"
		attrs := []Attr{
			word("interp_method", method), layout("data_layout"), attr("align_corners", true), attr("align_mode", 1),
			attr("out_h", 0), attr("out_w", 0), attr("out_d", 0),
		}
		define(method+"_interp_v2", slots, interpolate, append(attrs, NewAttr("scale", []float64{}))...).keepsLoD("X")
		defineForModels(method+"_interp", slots, interpolateV1, append(attrs, attr("scale", 0.0))...)
	}
}

// interpolateV1 has one scale, which decides only the size.
func interpolateV1(n *node) value {
	x, axes := n.image("X")
	if n.in("SizeTensor") == nil && n.in("OutSize") == nil && (n.in("Scale") != nil || n.float("scale") > 0) {
		sides := n.Cast(n.Dims(x, axes[0], axes[1]+1), tensor.Float32)
		n.inputs["SizeTensor"] = []value{n.Cast(n.Mul(sides, n.number(tensor.Float32, "scale", "Scale")), tensor.Int64)}
	}
	n.inputs["Scale"], n.attrs["scale"] = nil, []float64{}
	return interpolate(n)
}

func interpolate(n *node) value {
	x, axes := n.image("X")
	op, corners := ops.Resize{Axes: axes, Interpolation: ops.Linear, Coordinates: ops.Asymmetric}, n.flag("align_corners")
	if n.text("interp_method") == "nearest" {
		op.Interpolation = pick(corners, ops.NearestHalfUp, ops.NearestFloor)
	} else if n.int("align_mode") == 0 {
		op.Coordinates = ops.PyTorchHalfPixel
	}
	if corners {
		op.Coordinates = ops.AlignCorners
	}
	if n.in("OutSize") == nil || n.in("SizeTensor") != nil {
		n.sequences = nil // as Paddle has it
	}
	scales, sides := n.scales(), n.Dims(x, axes[0], axes[1]+1)
	var size value
	switch {
	case n.in("SizeTensor") != nil:
		return n.Op(op, x, n.integers("", "SizeTensor"))
	case n.in("OutSize") != nil:
		size = n.integers("", "OutSize")
	case scales != nil:
		size = n.Cast(n.Mul(n.Cast(sides, tensor.Float32), scales), tensor.Int64)
	case min(n.int("out_h"), n.int("out_w")) < 1:
		graph.Failf(`want a size or a scale, but "out_h" and "out_w" are %d and %d`, n.int("out_h"), n.int("out_w"))
	default:
		size = ops.Ints(n.int("out_h"), n.int("out_w"))
	}
	if scales == nil || corners {
		return n.Op(op, x, size)
	}
	if n.in("OutSize") != nil || mayKeepSize(scales) {
		// Paddle copies an image whose size stays, whatever the scale.
		scales = n.Where(n.Reduce(ops.Minimum, n.Op(ops.Equal, size, sides), 0), like(scales, 1), scales)
	}
	if n.in("OutSize") == nil {
		return n.Op(op, x, scales)
	}
	// The scale still spaces the samples, of which a lone one is the first pixel.
	scales = n.Where(n.Op(ops.Equal, size, integer(1)), like(scales, 1), scales)
	reach := n.Add(n.Cast(n.Div(n.Cast(size, tensor.Float32), scales), tensor.Int64), integer(2))
	x = n.Op(ops.Pad{Mode: ops.PadEdge}, x, n.Concat(0, repeat(0, 2), n.Sub(reach, sides)), like(x, 0), ops.Ints(axes...))
	return n.Op(ops.Slice{}, n.Op(op, x, scales), repeat(0, 2), size, ops.Ints(axes...), repeat(1, 2))
}

func mayKeepSize(scales value) bool {
	return scales.Data == nil || !slices.ContainsFunc(scales.Data.Floats(), func(s float32) bool { return s < 1 || s >= 2 })
}

// scales returns a float32 for each of two axes, or nil if none are given.
func (n *node) scales() value {
	if given := n.in("Scale"); given != nil {
		return n.Op(ops.Expand{}, n.Cast(n.flat(given), tensor.Float32), ops.Ints(2))
	}
	scales := n.attrs["scale"].([]float64)
	switch len(scales) {
	case 0:
		return nil
	case 1, 2:
		return ops.Filled(tensor.Float32, []float64{scales[0], scales[len(scales)-1]}, 2)
	}
	graph.Failf("scale is %v, want one or two numbers", scales)
	return nil
}
