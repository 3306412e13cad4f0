package mnn

import (
	"fmt"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// These operators take or give int8 tensors, and hold the scales themselves.

const int8Parameters = `weight bias scale tensorScale method nbits=8 zeroPoint outputZeroPoint clampMin=-128
	clampMax=127 winogradAttr outputDataType=6 floatzeros`

var int8Fields = fields(int8Parameters)

func init() {
	define("FloatToInt8", int8Parameters, floatToInt8)
	define("Int8ToFloat", int8Parameters, func(n *node) value {
		x := n.decode(n.codes(0), wholeNumbers)
		return n.Mul(n.Sub(x, n.zeroPoints()), n.tensorScales(n.record))
	})
	define("PoolInt8", poolFields, func(n *node) value { return n.asOutput(n.poolCodes(n.codes(0))) })
	define("EltwiseInt8", "type inputQuan0 inputQuan1 outputQuan", addInt8)
	except("EltwiseInt8", func(o *operation) string {
		const sum = 1 // MNN's quantiser leaves the type at 0, and its kernel always adds
		return generic.Pick(o.parameters.byte("type") > sum, "other than a sum", "")
	})
}

// asOutput returns codes as the node's output, which is floats if the file gives it a range.
func (n *node) asOutput(codes value) value {
	if len(n.op.outputs) == 0 || n.outputRange().scale == 0 {
		return codes
	}
	return n.decode(codes, n.outputRange())
}

// channelConstant shapes numbers for the first input's channels. Equal ones become a scalar, which fuses best.
func (n *node) channelConstant(numbers []float32) value {
	list := generic.Map(numbers, func(x float32) float64 { return float64(x) })
	if slices.Min(list) == slices.Max(list) {
		list = list[:1]
	}
	return n.perChannel(floatList(list...))
}

func (n *node) tensorScales(r record) value {
	scales := r.floats("tensorScale")
	if len(scales) == 0 {
		graph.Failf("its tensorScale is missing")
	}
	return n.channelConstant(scales)
}

func (n *node) zeroPoints() value {
	if zeros := n.floats("floatzeros"); len(zeros) > 0 {
		return n.channelConstant(zeros)
	}
	return ops.Scalar(tensor.Float32, float64(n.byte("zeroPoint")))
}

// limited returns a range with the lowest and the highest code that some parameters state.
func (r int8Range) limited(parameters record) int8Range {
	r.lowest = float64(parameters.byte("clampMin"))
	r.highest = float64(parameters.byte("clampMax"))
	graph.Check(r.check())
	return r
}

// floatToInt8 multiplies by its scales, where Quantize would divide.
func floatToInt8(n *node) value {
	scaled := n.Mul(n.in(0), n.tensorScales(n.record))
	return n.asOutput(n.encode(n.Add(scaled, n.zeroPoints()), wholeNumbers.limited(n.record)))
}

func addInt8(n *node) value {
	term := func(i int) value {
		scales := n.tensorScales(n.child(fmt.Sprint("inputQuan", i), int8Fields))
		return n.Mul(n.decode(n.codes(i), wholeNumbers), scales)
	}
	sum := n.Mul(n.Add(term(0), term(1)), n.tensorScales(n.child("outputQuan", int8Fields)))
	symmetric := wholeNumbers
	symmetric.lowest = -math.MaxInt8
	return n.asOutput(n.encode(sum, symmetric))
}

// poolsCodes reports whether a node with ranges is a pool that MNN computes in int8.
func (n *node) poolsCodes() bool {
	isPool := n.op.kind == "Pooling" || n.op.kind == "Pooling3D" && n.flag("isGlobal")
	return isPool && n.keepsSteps()
}

// poolCodes pools int8. As in MNN, a mean leaves out the padding and is rounded down.
func (n *node) poolCodes(codes value) value {
	// A mean of n codes is a multiple of 1/n. Rounding it from just under half a step lower gives its floor.
	const underHalf = 0.5 - 1.0/(1<<14)
	n.inputs[0].value = n.decode(codes, wholeNumbers)
	y := n.poolFloats(false)
	if n.poolFunction() == ops.Mean {
		y = n.Sub(y, ops.Like(y, underHalf))
	}
	return n.encode(y, wholeNumbers)
}
