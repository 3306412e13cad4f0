package compile_test

import (
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// codes are the same every time, and spread over -8 to 7, or 0 to 15 if unsigned.
func codes(dtype tensor.DType, dims ...int) value {
	values := make([]int64, graph.Size(dims))
	for i := range values {
		values[i] = int64(i*7%16) - generic.Pick[int64](dtype.IsUnsigned(), 0, 8)
	}
	return ops.Filled(dtype, values, dims...)
}

func scales(dims ...int) value {
	values := make([]float64, graph.Size(dims))
	for i := range values {
		values[i] = 1 / float64(int(8)<<(i%3))
	}
	return ops.Filled(tensor.Float32, values, dims...)
}

var byteZero = ops.Scalar(tensor.Uint8, 128)

func (n net) quantize(x value) value { return n.Op(ops.Quantize{}, x, number(1.0/64), byteZero) }

func (n net) dequantize(x value) value { return n.Op(ops.Dequantize{}, x, number(1.0/64), byteZero) }

func (n net) decode(w, scales value) value { return n.Op(ops.Dequantize{}, w, scales, ops.Like(w, 1)) }

func (n net) sums(core graph.Op, x, zero, w value) value {
	return n.Cast(n.Op(ops.IntegerProduct{Core: core}, x, w, zero, ops.Like(w, 0)), tensor.Float32)
}

func TestQuantizedPatterns(t *testing.T) {
	matrix := codes(tensor.Int8, 8, 8)
	qdq := func(weightScales value) func(net) value {
		return func(n net) value {
			return n.matMul(n.dequantize(n.quantize(n.tokens())), n.decode(matrix, weightScales))
		}
	}
	conv := func(groups int) func(net) value {
		return func(n net) value {
			filters := n.decode(codes(tensor.Int8, 8, 8/groups, 3, 3), scales(8, 1, 1, 1))
			return n.Op(ops.Conv{Groups: groups}, n.dequantize(n.quantize(n.image())), filters)
		}
	}
	weightOnly := func(dtype tensor.DType, block int) func(net) value {
		return func(n net) value {
			w := n.decode(codes(dtype, 24/block, block, 5), scales(24/block, 1, 5))
			return n.matMul(n.Input(3, 24), n.Reshape(w, 24, 5))
		}
	}
	checkProducts(t, device.Normal, false, []productExample{
		{"QDQ", qdq(scales(8)), "Quantize QuantizedMatMul", "int8×int8"},
		{"QDQ with scales along the sum", qdq(scales(8, 1)), "Quantize+Dequantize MatMul", ""},
		{"QDQ of a convolution", conv(1), "Quantize QuantizedConv", "int8×int8"},
		{"codes that are transposed", func(n net) value { return n.Transpose(n.quantize(n.image()), 0, 3, 1, 2) },
			"Transpose Quantize", ""},
		{"a residual block", func(n net) value {
			x := n.dequantize(n.quantize(n.tokens()))
			return n.quantize(n.Add(n.dequantize(n.quantize(n.matMul(x, n.decode(matrix, scales(8))))), x))
		}, "Quantize QuantizedMatMul+Quantize+Add", "int8×int8"},
		{"QDQ of a convolution of groups", conv(2), "Quantize+Dequantize Conv", ""},
		{"QDQ with its epilogue", func(n net) value { return n.quantize(n.relu(n.Add(qdq(scales())(n), scales(8)))) },
			"Quantize QuantizedMatMul+Bias+Relu+Quantize", "int8×int8"},
		{"QOperator", func(n net) value {
			return n.Mul(n.sums(ops.MatMul{}, n.quantize(n.tokens()), byteZero, matrix), scales(8))
		}, "Quantize QuantizedMatMul", "int8×int8"},
		{"dynamic", func(n net) value {
			in := n.Node(ops.DynamicQuantize{}, n.tokens())
			return n.Mul(n.sums(ops.MatMul{}, in[0], in[2], matrix), n.Mul(in[1], scales(8)))
		}, "QuantizedMatMul", "int8×int8"},
		{"4-bit blocks", weightOnly(tensor.Int4, 8), "MatMul", "float32×uint4"},
		{"8-bit blocks", weightOnly(tensor.Uint8, 4), "MatMul", "float32×uint8"},
		{"blocks that no kernel takes", weightOnly(tensor.Int4, 3), "MatMul", ""},
		{"16-bit codes", weightOnly(tensor.Int16, 8), "MatMul", ""},
		{"a sum of bytes", func(n net) value {
			x := n.quantize(n.tokens())
			return n.quantize(n.Add(n.dequantize(x), n.Op(ops.Dequantize{}, x, number(0.25), byteZero)))
		}, "Quantize+Dequantize+Dequantize+Add+Quantize", ""},
	})
}
