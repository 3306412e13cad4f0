package onnxout

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	direct[ops.DynamicQuantize]("DynamicQuantizeLinear")
	define((*node).quantize)
	define((*node).dequantize)
	define((*node).integerProduct)
}

func (n *node) dequantize(ops.Dequantize) []value {
	x := n.in[0]
	if x.DType != n.in[2].DType || x.DType == tensor.Uint32 || x.DType == tensor.Float8E8M0 {
		return nil
	}
	if x.DType == tensor.Int32 && !isZero(n.in[2]) { // which ONNX takes it to be
		return nil
	}
	return n.linear("DequantizeLinear", attrs{}, x.DType)
}

func (n *node) integerProduct(op ops.IntegerProduct) []value {
	core, multiplies := op.Core.(ops.MatMul)
	if !multiplies {
		return viaPlanar(n, op)
	}
	x := n.in[0]
	w := n.right(core, n.in[1])
	wZero := n.along(n.in[3], n.in[1], generic.Pick(core.TransposeB, 0, 1))
	if !isOne(n.in[2], x) || wZero == nil || wZero.Rank() > 0 && w.Rank() != 2 {
		return nil
	}
	return n.as("MatMulInteger", nil, x, w, n.scalar(n.in[2]), wZero)
}

// isZero reports whether v is a constant of zeros, in whatever shape.
func isZero(v value) bool {
	if in := operands(v, ops.Expand{}); in != nil {
		v = in[0]
	}
	c := original(v).Constant
	if c == nil {
		return false
	}
	bytes := c.Load(memory.DefaultBudget()).Bytes
	return !slices.ContainsFunc(bytes, func(b byte) bool { return b != 0 })
}

// along returns v as a scalar, or as a list for one axis of x, or else nil.
func (n *node) along(v, x value, axis int) value {
	switch {
	case isOne(v, x):
		return n.scalar(v)
	case axisOf(v, x) == axis && axis >= 0:
		return n.list(v)
	}
	return nil
}

func (n *node) quantize(op ops.Quantize) []value {
	if out := n.qlinear(); out != nil {
		return out
	}
	codes := n.in[2].DType
	a := attrs{}
	if codes.Bits() > 16 || codes == tensor.Float8E8M0 {
		return nil
	}
	if op.Overflows && codes.IsFloat() {
		a["saturate"] = false
	}
	return n.linear("QuantizeLinear", a, codes)
}

// linear converts a quantisation or its inverse, if its parameters are for the
// whole tensor or for one axis.
func (n *node) linear(op string, a attrs, codes tensor.DType) []value {
	x := n.in[0]
	axis := max(axisOf(n.in[1], x), axisOf(n.in[2], x))
	scale := n.along(n.in[1], x, axis)
	zero := n.along(n.in[2], x, axis)
	if scale == nil || zero == nil || scale.DType != tensor.Float32 || scale.Rank() < zero.Rank() {
		return nil
	}
	if axis >= 0 {
		a["axis"] = axis
	}
	if zero.Rank() < scale.Rank() {
		zero = n.Op(ops.Expand{}, zero, n.Shape(scale))
	}
	if codes.Bits() == 16 {
		n.since(21)
	}
	return n.as(op, a, x, scale, zero)
}

func (n *node) integerConv(op ops.IntegerProduct) []value {
	a, x := n.convInput(op.Core.(ops.Conv), n.out[0].Node)
	w := n.in[1]
	zeros := n.along(n.in[3], w, 0)
	if !isOne(n.in[2], x) || zeros == nil {
		graph.Failf("with zero points that vary within an image or a filter")
	}
	sums := func(w, zero value) value { return n.as("ConvInteger", a, x, w, n.scalar(n.in[2]), zero)[0] }
	switch {
	case zeros.Rank() == 0:
		return just(sums(w, zeros))
	case isZero(zeros):
		return just(sums(w, nil))
	}
	// ONNX Runtime takes only one zero point for all filters: Σx·(w - z) = Σx·w - z·Σx.
	zeros = n.Unsqueeze(n.Cast(zeros, tensor.Int32), ops.Sequence(x.Rank() - 1)[1:]...)
	products := sums(w, nil)
	ones := n.filled(w, 1, n.Shape(w))
	correction := n.Mul(zeros, sums(ones, nil))
	return just(n.Sub(products, correction))
}

// qlinear converts the quantisation of an integer convolution's scaled sums as one
// node with it. It returns nil if the input is anything else.
func (n *node) qlinear() []value {
	unit, _ := n.in[1].Scalar()
	product := operands(n.in[0], ops.Mul)
	if unit != 1 || product == nil || operands(product[0], ops.Cast{To: tensor.Float32}) == nil {
		return nil
	}
	sums := product[0].Node.In[0]
	var bias value
	if terms := operands(sums, ops.Add); terms != nil && perChannel(terms[1], terms[0]) {
		sums = terms[0]
		bias = n.list(terms[1])
	}
	op, in := inner[planar](n, sums)
	exact, ok := op.Op.(ops.IntegerProduct)
	if in == nil || !ok {
		return nil
	}
	perTensor := isOne(in[2], in[0]) && isOne(n.in[2], sums)
	if !perTensor || n.in[2].DType != in[0].DType {
		return nil
	}
	factor := n.along(product[1], sums, 1)
	wZero := n.along(in[3], in[1], 0)
	if factor == nil || wZero == nil {
		return nil
	}
	one := ops.Like(factor, 1)
	a, x := n.convInput(exact.Core.(ops.Conv), sums.Node)
	return n.as("QLinearConv", a, x, one, n.scalar(in[2]), in[1], factor, wZero, one, n.scalar(n.in[2]), bias)
}
