package onnxout

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	define(func(n *node, op ops.MatMul) []value {
		if op.TransposeB && isGemm(n.in) {
			return n.as("Gemm", attrs{"transB": true}, n.in...)
		}
		return n.as("MatMul", nil, n.in[0], n.right(op, n.in[1]))
	})
}

func isGemm(in []value) bool { return in[0].Rank() == 2 && in[1].Rank() == 2 && in[0].DType.IsFloat() }

// right returns the right side of a product as ONNX's MatMul takes it.
func (n *node) right(op ops.MatMul, w value) value {
	if !op.TransposeB || rankOf(w) < 2 {
		return w
	}
	perm := ops.Sequence(w.Rank())
	slices.Reverse(perm[len(perm)-2:])
	return transpose(&n.Builder, w, perm)
}

// biased returns x + bias as one node with what makes x, or nil if ONNX has none.
func (n *node) biased(x, bias value) []value {
	if op, in := inner[ops.MatMul](n, x); in != nil && isGemm(in) && bias.Rank() == 1 && perChannel(bias, x) {
		return n.as("Gemm", attrs{"transB": op.TransposeB}, in[0], in[1], bias)
	}
	if !perChannel(bias, x) || !x.DType.IsFloat() {
		return nil
	}
	if _, in := inner[planar](n, x); in != nil {
		return n.convolve(x.Node, n.list(bias))
	}
	if op, in := inner[ops.Binary](n, x); in != nil && op == ops.Mul && perChannel(in[1], in[0]) {
		return n.batchNorm(in[0], n.list(in[1]), n.list(bias))
	}
	return nil
}

// batchNorm converts x·scale + shift. Runtimes fold such a node into a convolution
// or keep it in their own layout, so even unrelated factors are better as one.
func (n *node) batchNorm(x, scale, shift value) []value {
	if out := n.spelledBatchNorm(x, scale, shift); out != nil {
		return out
	}
	if x.Rank() < 4 || scale.Constant == nil || shift.Constant == nil {
		return nil
	}
	channels := scale.Dims[0].Int()
	filled := func(number float64) value {
		return ops.Filled(x.DType, slices.Repeat([]float64{number}, channels), channels)
	}
	return n.as("BatchNormalization", attrs{"epsilon": 0.0}, x, scale, shift, filled(0), filled(1))
}

// spelledBatchNorm recovers the parameters from scale = γ/√(variance + ε) and shift = β - mean·scale.
// It returns nil if they are anything else.
func (n *node) spelledBatchNorm(x, scale, shift value) []value {
	quotient := operands(scale, ops.Div)
	difference := operands(shift, ops.Sub)
	if quotient == nil || difference == nil {
		return nil
	}
	root := operands(quotient[1], ops.Unary{Fn: ops.Sqrt})
	product := operands(difference[1], ops.Mul)
	if root == nil || product == nil || product[1] != scale {
		return nil
	}
	sum := operands(root[0], ops.Add)
	if sum == nil {
		return nil
	}
	gamma, beta, mean, variance := quotient[0], difference[0], product[0], sum[0]
	epsilon, known := sum[1].Scalar()
	misshapen := func(v value) bool { return !graph.EqualDims(v.Dims, scale.Dims) }
	if !known || slices.ContainsFunc([]value{gamma, beta, mean, variance}, misshapen) {
		return nil
	}
	return n.as("BatchNormalization", attrs{"epsilon": epsilon}, x, gamma, beta, mean, variance)
}
