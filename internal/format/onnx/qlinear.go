package onnx

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// These are the operators that ONNX Runtime's quantiser and optimiser write.
func init() {
	register("com.microsoft",
		define("QuantizeLinear", 1, quantizeLinear),
		define("DequantizeLinear", 1, dequantizeLinear),
		define("QLinearConv", 1, qlinearConv),
		define("QLinearAdd", 1, qlinearBinary(ops.Add)),
		define("QLinearMul", 1, qlinearBinary(ops.Mul)),
		define("QLinearWhere", 1, qlinearWhere),
		define("QLinearSigmoid", 1, inFloats("Sigmoid")),
		define("QLinearLeakyRelu", 1, inFloats("LeakyRelu")),
		define("QLinearSoftmax", 1, inFloats("Softmax")),
		define("QLinearReduceMean", 1, inFloats("ReduceMean")),
		define("QLinearAveragePool", 1, inFloats("AveragePool")),
		define("QLinearGlobalAveragePool", 1, inFloats("GlobalAveragePool")),
		define("QLinearConcat", 1, qlinearConcat),
		define("QGemm", 1, qgemm),
		define("MatMulIntegerToFloat", 1, matMulIntegerToFloat),
		define("DynamicQuantizeMatMul", 1, dynamicQuantizeMatMul),
		define("QAttention", 1, qattention).unless(sets("do_rotary", "past_present_share_buffer")),
		define("DynamicQuantizeLSTM", 1, dynamicQuantizeLSTM),
		define("MatMulNBits", 1, matMulNBits),
		define("GatherBlockQuantized", 1, gatherBlockQuantized),
	)
}

// decoded dequantises an input by the two that follow it.
func (n *node) decoded(i int) value {
	codes := n.in(i)
	scale := n.scalar(n.in(i + 1))
	point := pointOrZero(n.optional(i+2), codes)
	return n.Op(ops.Dequantize{}, codes, scale, n.scalar(point))
}

// encoded quantises y by an input and the next, to the type of another if that is left out.
func (n *node) encoded(y value, scaleInput, like int) value {
	scale := n.scalar(n.in(scaleInput))
	point := pointOrZero(n.optional(scaleInput+1), n.in(like))
	return n.Op(ops.Quantize{}, y, scale, n.scalar(point))
}

func qlinearBinary(op ops.Binary) func(*node) value {
	return func(n *node) value {
		y := n.Op(op, n.decoded(0), n.decoded(3))
		return n.encoded(y, 6, 0)
	}
}

func qlinearWhere(n *node) value {
	y := n.Where(n.in(0), n.decoded(1), n.decoded(4))
	return n.encoded(y, 7, 1)
}

// inFloats converts an operator that is one of ONNX's own, between quantisations.
func inFloats(name string) func(*node) value {
	return func(n *node) value {
		x := n.decoded(0)
		last := n.flag("channels_last")
		if last {
			x = n.channelsFirst(x)
		}
		inner := *n
		inner.inputs = []value{x}
		inner.opset = n.int("opset", 13)
		y := table[operatorID{name: name}].convert(&inner)[0]
		if last {
			y = n.channelsLast(y, y.KnownRank())
		}
		return n.encoded(y, 3, 0)
	}
}

func qlinearConcat(n *node) value {
	var parts []value
	for i := 2; i < len(n.inputs); i += 3 {
		parts = append(parts, n.encoded(n.decoded(i), 0, i))
	}
	return n.Concat(n.need("axis").int("axis", 0), parts...)
}

func (n *node) scaledProduct(sums, left, right, bias value) value {
	sums = n.Cast(sums, tensor.Float32)
	scale := n.Mul(n.widen(left), n.widen(n.perColumn(right)))
	y := n.Cast(n.Mul(sums, scale), right.DType)
	return n.Plus(y, bias)
}

func matMulIntegerToFloat(n *node) value {
	sums := n.integerMatMul(n.in(0), n.optional(4), n.in(1), n.optional(5))
	return n.scaledProduct(sums, n.perRow(n.in(2)), n.in(3), n.optional(6))
}

func dynamicQuantizeMatMul(n *node) value {
	quantized := n.Node(ops.DynamicQuantize{}, n.in(0))
	codes, scale, point := quantized[0], quantized[1], quantized[2]
	sums := n.integerMatMul(codes, point, n.in(1), n.optional(3))
	return n.scaledProduct(sums, scale, n.in(2), n.optional(4))
}

func qattention(n *node) []value {
	x := n.Ranked(n.in(0), 3)
	weights := n.Ranked(n.in(1), 2)
	sums := n.integerMatMul(x, n.optional(6), weights, n.optional(7))
	projected := n.scaledProduct(sums, n.scalar(n.in(3)), n.in(4), n.in(2))
	return n.selfAttention(projected, n.optional(5), n.optional(8), nil)
}

func qgemm(n *node) value {
	matrix := func(i int, attribute string) value {
		transposed := n.flag(attribute)
		x := n.in(i)
		return generic.Pick(transposed, n.Transpose(n.Ranked(x, 2), 1, 0), x)
	}
	sums := n.integerMatMul(matrix(0, "transA"), n.in(2), matrix(3, "transB"), n.in(5))
	sums = n.Plus(sums, n.optional(6))
	left := n.times(n.scalar(n.in(1)), n.float("alpha", 1))
	if scale := n.optional(7); scale != nil {
		right := n.perColumn(n.in(4))
		point := pointOrZero(n.optional(8), n.in(0))
		return n.requantize(sums, left, right, scale, point)
	}
	n.optional(8) // the zero point is allowed, but has no use without a scale
	return n.scaledProduct(sums, left, n.in(4), nil)
}

// dynamicQuantizeLSTM is an LSTM on the numbers that the codes stand for. Unlike
// ONNX Runtime, it does not round the hidden state to 8 bits at every step.
func dynamicQuantizeLSTM(n *node) []value {
	weights := func(codes, scale int) value {
		w := n.Transpose(n.Ranked(n.in(codes), 3), 0, 2, 1)
		perGate := func(v value) value { return n.ReshapeTo(v, n.Dim(w, 0), ops.Ints(-1, 1)) }
		return n.Op(ops.Dequantize{}, w, perGate(n.in(scale)), perGate(n.in(scale+1)))
	}
	inner := *n
	quantized := n.Node(ops.DynamicQuantize{}, n.in(0))
	x := n.Op(ops.Dequantize{}, quantized...)
	inner.inputs = []value{x, weights(1, 8), weights(2, 10)}
	inner.inputs = append(inner.inputs, n.inputs[3:8]...)
	return table[operatorID{name: "LSTM"}].convert(&inner)
}

// unpacked returns the numbers of some bits that bytes hold, from the low bits up.
// The last axis grows.
func (n *node) unpacked(bytes value, bits int) value {
	narrow, ok := map[int]tensor.DType{2: tensor.Uint2, 4: tensor.Uint4, 8: tensor.Uint8}[bits]
	if !ok || bytes.DType != tensor.Uint8 || bytes.KnownRank() < 1 {
		graph.Failf("cannot take numbers of %d bits from %v", bits, bytes.Type)
	}
	if c := bytes.Constant; c != nil {
		dims := ops.MustBeKnown(bytes.Type)
		dims[len(dims)-1] *= 8 / bits
		return graph.Deferred(narrow, dims, c.Cost+1, func(dst []byte) error {
			c.ReadInto(dst)
			return nil
		})
	}
	perByte := 8 / bits
	shifts := ops.Filled(tensor.Uint8, []int64{0, int64(bits), 4, 6}[:perByte], perByte)
	shifted := n.Op(ops.ShiftRight, n.Unsqueeze(bytes, -1), shifts)
	mask := 1<<bits - 1
	numbers := n.Op(ops.And, shifted, ops.Like(bytes, float64(mask)))
	return n.ReshapeTo(numbers, n.Dims(bytes, 0, -1), ops.Ints(-1))
}

// matMulNBits is a product with weight-only quantisation, in blocks along the depth.
func matMulNBits(n *node) value {
	x := n.in(0)
	depth := n.count("K")
	width := n.count("N")
	bits := n.int("bits", 4)
	block := n.count("block_size")
	blocks := generic.CeilDiv(depth, block)
	codes := n.unpacked(n.in(1), bits)
	scales := n.Reshape(n.Cast(n.in(2), tensor.Float32), width, blocks, 1)
	middle := 1 << (bits - 1)
	zeros := ops.Like(scales, float64(middle))
	if given := n.optional(3); given != nil {
		if given.DType == tensor.Uint8 {
			given = n.unpacked(given, bits)
		}
		rows := n.Reshape(n.Cast(given, tensor.Float32), width, -1)
		zeros = n.Unsqueeze(n.Slice(rows, 1, 0, blocks), 2)
	}
	// The last block of each row may be padded.
	unpadded := func(v value) value { return n.Slice(n.Reshape(v, width, -1), 1, 0, depth) }
	var w value
	if groups := n.optional(4); groups != nil {
		spread := func(v value) value {
			perBlock := n.Squeeze(n.expand(v, n.Shape(scales)), 2)
			return n.Op(ops.Gather{Axis: 1}, perBlock, n.Slice(groups, 0, 0, depth))
		}
		w = n.Op(ops.Dequantize{}, unpadded(codes), spread(scales), spread(zeros))
	} else {
		inBlocks := n.Reshape(codes, width, blocks, block)
		w = unpadded(n.Op(ops.Dequantize{}, inBlocks, scales, zeros))
	}
	y := n.Op(ops.MatMul{TransposeB: true}, n.Cast(x, tensor.Float32), w)
	return n.Plus(n.Cast(y, x.DType), n.optional(5))
}

// gatherBlockQuantized takes its slices before it dequantises them.
func gatherBlockQuantized(n *node) value {
	codes := n.in(0)
	indices := n.in(1)
	scales := n.in(2)
	zeros := n.optional(3)
	rank := codes.KnownRank()
	block := n.int("block_size", 128)
	middle := 0
	axis := graph.Axis(n.int("gather_axis", 0), rank)
	along := graph.Axis(n.int("quantize_axis", 1), rank)
	if bits := n.int("bits", 4); codes.DType == tensor.Uint8 {
		codes = n.unpacked(codes, bits)
		middle = 1 << (bits - 1)
		if zeros != nil {
			zeros = n.unpacked(zeros, bits)
		}
	}
	if block < 1 {
		graph.Failf("block_size is %d", block)
	}
	take := func(v value) value { return n.Op(ops.Gather{Axis: axis}, v, indices) }
	spread := func(v value) value {
		if along == axis {
			positions := n.Op(ops.Mod, n.int64s(indices), n.scalar(n.Dim(codes, axis)))
			perBlock := n.Cast(v, tensor.Float32)
			return n.Op(ops.Gather{Axis: axis}, perBlock, n.Div(positions, ops.Int(block)))
		}
		moved := generic.Pick(along < axis, along, along-rank)
		perBlock := n.Cast(take(v), tensor.Float32)
		positions := n.UpTo(n.Dim(codes, along))
		return n.Op(ops.Gather{Axis: moved}, perBlock, n.Div(positions, ops.Int(block)))
	}
	point := ops.Scalar(tensor.Float32, float64(middle))
	if zeros != nil {
		point = spread(zeros)
	}
	y := n.Op(ops.Dequantize{}, take(codes), spread(scales), point)
	return n.Cast(y, scales.DType)
}
