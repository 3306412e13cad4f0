package paddle

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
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

// interpolateV1 has one scale for both axes, which is unset unless it is positive.
func interpolateV1(n *node) value {
	scale := n.float("scale")
	n.attrs["scale"] = generic.Pick(scale > 0, []float64{scale}, []float64{})
	return interpolate(n)
}

// resizing is what a call's slots and attributes come to. Its lists have the height and the width.
type resizing struct {
	*node
	x           value
	axes        []int
	sides, size value // of the input and of the output
	// scales space the samples. They are float64, or nil if the sizes do that.
	scales value
	// scalesGiveSize is false if the size was given beside the scales.
	scalesGiveSize bool
}

func interpolate(n *node) value {
	if n.in("OutSize") == nil || n.in("SizeTensor") != nil {
		n.sequences = nil // as Paddle has it
	}
	r := resizing{node: n, scales: n.scales()}
	r.x, r.axes = n.image("X")
	r.sides = n.Dims(r.x, r.axes[0], r.axes[1]+1)
	switch {
	case n.in("SizeTensor") != nil:
		r.size = n.integers("", "SizeTensor")
		r.scales = nil
	case n.in("OutSize") != nil:
		r.size = n.integers("", "OutSize")
	case r.scales != nil:
		r.size = r.scaledSides()
		r.scalesGiveSize = true
	case min(n.int("out_h"), n.int("out_w")) < 1:
		graph.Failf(`want a size or a scale, but "out_h" and "out_w" are %d and %d`, n.int("out_h"), n.int("out_w"))
	default:
		r.size = ops.Ints(n.int("out_h"), n.int("out_w"))
	}
	if r.size.Size().Differs(graph.Int(2)) {
		graph.Failf("the size is %v, want a height and a width", r.size.Type)
	}
	if n.flag("align_corners") {
		r.scales = nil
	}
	if n.text("interp_method") == "nearest" {
		return r.nearest()
	}
	return r.bilinear()
}

// scales returns a float64 for each of two axes, or nil if none are given.
func (n *node) scales() value {
	scales := n.attrs["scale"].([]float64)
	if given := n.in("Scale"); given != nil {
		if given.Data == nil {
			return n.Op(ops.Expand{}, n.Cast(n.flat(given), tensor.Float64), ops.Ints(2))
		}
		scales = graph.Values[float64](given.Data)
	}
	switch {
	case len(scales) == 0:
		return nil
	case len(scales) > 2 || !(slices.Min(scales) > 0 && slices.Max(scales) < 1<<31):
		graph.Failf("scale is %v, want one or two positive numbers", scales)
	}
	return ops.Filled(tensor.Float64, []float64{scales[0], scales[len(scales)-1]}, 2)
}

// everyScale reports whether the scales are constants that pass a test.
func (r resizing) everyScale(passes func(float64) bool) bool {
	if r.scales == nil || r.scales.Data == nil {
		return false
	}
	scales := graph.Values[float64](r.scales.Data)
	return passes(scales[0]) && passes(scales[1])
}

func isWhole(x float64) bool { return x == math.Floor(x) }

func (r resizing) scaledSides() value {
	if r.everyScale(isWhole) { // integers keep the symbols of open sides
		return r.Mul(r.sides, ops.Filled(tensor.Int64, graph.Values[float64](r.scales.Data), 2))
	}
	scaled := r.Mul(r.Cast(r.sides, tensor.Float64), r.scales)
	return r.Cast(scaled, tensor.Int64)
}

// spacing returns the scales, or ones if the size stays: Paddle then copies the image.
func (r resizing) spacing() value {
	if r.scalesGiveSize && r.everyScale(func(scale float64) bool { return scale <= 1 || scale >= 2 }) {
		return r.scales
	}
	stays := r.Reduce(ops.Minimum, r.Op(ops.Equal, r.size, r.sides), 0)
	return r.Where(stays, ops.Like(r.scales, 1), r.scales)
}

// float32s casts scales, and keeps constants constant so that Resize knows its output's size.
func (r resizing) float32s(scales value) value {
	if scales.Data == nil {
		return r.Cast(scales, tensor.Float32)
	}
	return ops.Filled(tensor.Float32, graph.Values[float64](scales.Data), 2)
}

func (r resizing) nearest() value {
	isPowerOfTwo := func(scale float64) bool { return scale == math.Exp2(float64(math.Ilogb(scale))) }
	if r.scalesGiveSize && r.everyScale(isPowerOfTwo) { // nothing is rounded, so every runtime agrees
		op := ops.Resize{Axes: r.axes, Interpolation: ops.NearestFloor, Coordinates: ops.Asymmetric}
		return r.Op(op, r.x, r.float32s(r.scales))
	}
	corners := r.flag("align_corners")
	var steps value
	switch {
	case corners:
		gaps := r.Op(ops.Max, r.Sub(r.size, ops.Int(1)), ops.Int(1))
		steps = r.Ratio(r.Sub(r.sides, ops.Int(1)), gaps)
	case r.scales != nil:
		steps = r.Div(ops.Like(r.scales, 1), r.spacing())
	default:
		steps = r.Ratio(r.sides, r.size)
	}
	y := r.x
	for i, axis := range slices.Backward(r.axes) { // the short rows go first, while there are fewest
		positions := r.Multiples(r.At(steps, 0, i), r.At(r.size, 0, i))
		if corners {
			positions = r.Add(positions, ops.Like(positions, 0.5))
		}
		y = r.PixelsAt(y, axis, positions)
	}
	return y
}

func (r resizing) bilinear() value {
	op := ops.Resize{Axes: r.axes, Interpolation: ops.Linear, Coordinates: ops.Asymmetric}
	if r.flag("align_corners") {
		op.Coordinates = ops.AlignCorners
	} else if r.int("align_mode") == 0 {
		op.Coordinates = ops.PyTorchHalfPixel
	}
	if r.scales == nil {
		return r.Op(op, r.x, r.size)
	}
	scales := r.float32s(r.spacing())
	// Resize finds a size in float32, which is exact for a scale of few binary digits.
	if r.scalesGiveSize && r.everyScale(func(scale float64) bool { return isWhole(scale * 64) }) {
		return r.Op(op, r.x, scales)
	}
	// The scale still spaces the samples, of which a lone one is the first pixel.
	scales = r.Where(r.Op(ops.Equal, r.size, ops.Int(1)), ops.Like(scales, 1), scales)
	unscaled := r.Div(r.Cast(r.size, tensor.Float32), scales)
	reach := r.Add(r.Cast(unscaled, tensor.Int64), ops.Int(2))
	amounts := r.Concat(0, repeat(0, 2), r.Sub(reach, r.sides))
	axes := ops.Ints(r.axes...)
	padded := r.Op(ops.Pad{Mode: ops.PadEdge}, r.x, amounts, ops.Like(r.x, 0), axes)
	return r.Op(ops.Slice{}, r.Op(op, padded, scales), repeat(0, 2), r.size, axes, repeat(1, 2))
}
