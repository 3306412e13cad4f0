package paddle

import (
	"math"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	const averages = "InAccum? InState?" // of the scale, which only training updates
	bits := attr("bit_length", 8)
	linear := []Attr{
		bits, attr("quant_axis", 0), attr("qmax", unset), attr("round_type", 0), attr("only_observer", false),
	}
	const linearSlots = "X Scale ZeroPoint " + averages + " -> Y"
	defineForModels("quantize_linear", linearSlots, linearly(quantizer.quantize), linear...).keepsLoD("X")
	defineForModels("dequantize_linear", linearSlots, linearly(quantizer.dequantize), linear...).keepsLoD("X")

	fake := func(name, inputs string, scale func(*node) value, attrs ...Attr) {
		convert := func(n *node) []value { return n.fakeQuantize(scale(n), strings.Contains(name, "dequantize")) }
		attrs = append(attrs, bits, attr("round_type", 1))
		defineForModels(name, inputs+" -> Out OutScale?", convert, attrs...).keepsLoD("X")
	}
	for _, verb := range []string{"quantize", "quantize_dequantize"} {
		fake("fake_"+verb+"_abs_max", "X", greatestMagnitude)
		fake("fake_channel_wise_"+verb+"_abs_max", "X", greatestOfChannels, attr("quant_axis", 0))
		fake("fake_"+verb+"_moving_average_abs_max", "X InScale "+averages, storedScale)
	}
	fake("fake_quantize_range_abs_max", "X InScale Iter?", storedScale)
	defineForModels("fake_dequantize_max_abs", "X Scale -> Out", func(n *node) value {
		q := quantizer{node: n, scale: n.scalesAlong(n.floats("Scale"), wholeTensor), top: n.float("max_range")}
		return q.dequantize(n.in("X"))
	}, attr("max_range", 127.0).required()).keepsLoD("X")
	defineForModels("fake_channel_wise_dequantize_max_abs", "X Scales* -> Out", dequantizeChannels,
		ints("quant_bits", 8), attr("quant_axis", 0), attr("x_num_col_dims", 1)).keepsLoD("X")
	defineForModels("moving_average_abs_max_scale", "X "+averages+" -> Out?", func(n *node) value {
		return n.in("X")
	}).keepsLoD("X")
}

// wholeTensor is the axis of a scale that is for all elements.
const wholeTensor = -1

// scalesAlong shapes scales to broadcast along an axis of the input.
func (n *node) scalesAlong(scales value, axis int) value {
	x := n.in("X")
	if axis < 0 {
		return n.single(scales)
	}
	axis = graph.Axis(axis, x.KnownRank())
	if scales.Size().Differs(x.Dims[axis]) {
		graph.Failf("the scales are %v, want one for each of the %v channels of %v", scales.Type, x.Dims[axis], x.Type)
	}
	return n.align(n.flat(scales), axis, x.Rank())
}

// single returns the one scale in a tensor as a scalar, which is a constant if the tensor is.
func (n *node) single(scales value) value {
	if scales.Size().Differs(graph.Int(1)) {
		graph.Failf("the scale is %v, want one number, or a quant_axis", scales.Type)
	}
	if scale, ok := scales.Scalar(); ok {
		return ops.Like(scales, scale)
	}
	return n.Reshape(scales)
}

// topCode returns the greatest signed integer of some bits.
func topCode(bits int) float64 {
	if bits < 2 || bits > 16 {
		graph.Failf("cannot quantise to %d bits: want 2 to 16", bits)
	}
	return math.Ldexp(1, bits-1) - 1
}

// quantizer reads the attributes that all of Paddle's quantisers have.
func (n *node) quantizer(scales value, axis int) quantizer {
	rounding := n.int("round_type")
	if rounding != 0 && rounding != 1 {
		graph.Failf("round_type is %d, want 0 or 1", rounding)
	}
	top := topCode(n.int("bit_length"))
	return quantizer{node: n, scale: n.scalesAlong(scales, axis), top: top, halvesAway: rounding == 1}
}

// linearly converts quantize_linear or dequantize_linear. An observer only records a scale.
func linearly(apply func(q quantizer, x value) value) func(*node) value {
	return func(n *node) value {
		x := n.in("X")
		if n.flag("only_observer") {
			return x
		}
		q := n.quantizer(n.floats("Scale"), n.int("quant_axis"))
		if top := n.int("qmax"); top != unset && float64(top) != q.top {
			graph.Failf("qmax is %d, but bit_length gives %v: float8 codes are not supported", top, q.top)
		}
		// Paddle's kernels ignore zero points, so a program that has one does not compute what it seems to.
		if isShifted, _ := anyElement(n.in("ZeroPoint"), func(zero float64) bool { return zero != 0 }); isShifted {
			graph.Failf("a ZeroPoint other than 0 is not supported")
		}
		return apply(q, x)
	}
}

func storedScale(n *node) value { return n.floats("InScale") }

func greatestMagnitude(n *node) value {
	return n.Reshape(n.Op(ops.Reduce{Fn: ops.Maximum}, n.Apply(ops.Abs, n.floats("X"))), 1)
}

func greatestOfChannels(n *node) value {
	x := n.floats("X")
	others := ops.Ints(otherAxes(x, n.int("quant_axis"))...)
	return n.Op(ops.Reduce{Fn: ops.Maximum}, n.Apply(ops.Abs, x), others)
}

// fakeQuantize gives codes, or the numbers that they stand for, and then the scales.
func (n *node) fakeQuantize(scales value, dequantizes bool) []value {
	axis, hasChannels := n.attrs["quant_axis"].(int)
	q := n.quantizer(scales, generic.Pick(hasChannels, axis, wholeTensor))
	y := q.quantize(n.floats("X"))
	if dequantizes {
		y = q.dequantize(y)
	}
	return []value{y, scales}
}

// dequantizeChannels has the scales of weights. With that of an input too, it scales the product of the two.
func dequantizeChannels(n *node) value {
	scales, bits := n.inputs["Scales"], n.ints("quant_bits")
	if len(scales) > 2 || len(bits) < len(scales) {
		graph.Failf("want one or two Scales with quant_bits for each, got %d and %v", len(scales), bits)
	}
	axis := n.int(generic.Pick(len(scales) == 1, "quant_axis", "x_num_col_dims"))
	q := quantizer{node: n, scale: n.scalesAlong(n.floats("Scales"), axis), top: topCode(bits[0])}
	if len(scales) == 2 {
		q.scale = n.Mul(q.scale, n.single(scales[1]))
		q.top *= topCode(bits[1])
	}
	return q.dequantize(n.in("X"))
}
