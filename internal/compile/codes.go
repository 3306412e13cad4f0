package compile

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// sumOfCodes is what [addCodes] makes, where one term is the result of a fused product.
var sumOfCodes = is(ops.Quantize{},
	add(
		is(ops.Dequantize{}, as("product", node(takesAddend)), scalar("scale"), scalar("zero")),
		is(ops.Dequantize{}, anything("addend"), scalar("addend scale"), scalar("addend zero")),
	),
	exactly(1), scalar("sum zero"))

func takesAddend(op ops.Fused) bool {
	core, _ := op.Core.(ops.EncodedProduct)
	conv, convolves := core.Core.(ops.Conv)
	return core.Input != nil && op.OnlyRounds() && op.Sum == ops.QuantizedSum{} && (!convolves || conv.Groups == 1)
}

// transposedCodes is how a quantised network takes an image whose channels are first.
var transposedCodes = node[ops.Transpose](nil,
	is(ops.Quantize{}, as("x", such(isFloat32)), scalar("scale"), scalar("zero")))

// arrangeCodes has a quantised product add the other branch of a residual block while its results
// are in registers. It also moves floats in place of their codes, since only those have a vector kernel.
func arrangeCodes(g *graph.Graph) *graph.Graph {
	return replacePrivate(g, []rule{
		{as("y", sumOfCodes), addInEpilogue},
		{as("y", transposedCodes), quantizeTransposed},
	})
}

func addInEpilogue(m *match) value {
	product, addend, y := m.old("product"), m.old("addend"), m.old("y")
	op := opOf[ops.Fused](m, "product")
	alike := addend != product && sameShape(addend, y) && sameShape(product, y) && isFloat32(y.Node.In[0])
	if !alike || !ops.IsByte(addend.DType) || !ops.IsByte(y.DType) || m.number("zero", 0) != op.Output.Zero {
		return nil
	}
	op.Sum = ops.QuantizedSum{
		Scale: m.number("scale", 1),
		Addend: ops.Quantization{
			DType: addend.DType, Scale: m.number("addend scale", 1), Zero: m.number("addend zero", 0),
		},
		Output: ops.Quantization{DType: y.DType, Scale: 1, Zero: m.number("sum zero", 0)},
	}
	m.Origin = product.Node.Origin
	return m.Op(op, append(generic.Map(product.Node.In, m.current), m.get("addend"))...)
}

func quantizeTransposed(m *match) value {
	if m.old("scale").Rank()+m.old("zero").Rank() > 0 {
		return nil
	}
	return m.Op(ops.Quantize{}, m.Op(m.old("y").Node.Op, m.get("x")), m.get("scale"), m.get("zero"))
}
