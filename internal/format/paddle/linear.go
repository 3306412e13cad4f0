package paddle

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	define("matmul_v2", "X Y -> Out", func(n *node) value { return n.matMul(n.flag("trans_x"), n.flag("trans_y")) },
		attr("trans_x", false), attr("trans_y", false)).keepsLoD("X")
	define("matmul", "X Y -> Out", func(n *node) value {
		return n.times(n.matMul(n.flag("transpose_X"), n.flag("transpose_Y")), n.float("alpha"))
	}, attr("transpose_X", false), attr("transpose_Y", false), attr("alpha", 1.0)).keepsLoD("X")
	define("bmm", "X Y -> Out", func(n *node) value { return n.matMul(false, false) }).keepsLoD("X")
	defineForModels("linear_v2", "X Y Bias -> Out", linear, attr("transpose_weight", false)).keepsLoD("X")
	define("einsum", "Operands* -> Out InnerCache*~ XShape*~", func(n *node) value {
		return n.Einsum(n.text("equation"), n.inputs["Operands"]...)
	}, attr("equation", "").required())
	define("mul", "X Y -> Out", mul,
		attr("x_num_col_dims", 1).atLeast(1), attr("y_num_col_dims", 1).atLeast(1)).keepsLoD("X")
}

// matMul leaves a vector as it is, transposed or not.
func (n *node) matMul(transposeX, transposeY bool) value {
	x := n.in("X")
	if transposeX && x.KnownRank() > 1 {
		x = n.MoveAxis(x, x.Rank(), -1, -2)
	}
	return n.Op(ops.MatMul{TransposeB: transposeY}, x, n.in("Y"))
}

func linear(n *node) value {
	product := n.matMul(false, n.flag("transpose_weight"))
	return n.Add(product, n.in("Bias"))
}

// mul flattens each input to a matrix, and restores the outer axes of the product.
func mul(n *node) value {
	x := n.in("X")
	y := n.in("Y")
	cutX := n.int("x_num_col_dims")
	cutY := n.int("y_num_col_dims")
	if cutX >= x.KnownRank() || cutY >= y.KnownRank() {
		graph.Failf("cannot cut %v and %v into matrices after %d and %d axes", x.Type, y.Type, cutX, cutY)
	}
	product := n.Op(ops.MatMul{}, n.Op(ops.Flatten{Axis: cutX}, x), n.Op(ops.Flatten{Axis: cutY}, y))
	return n.ReshapeTo(product, n.Dims(x, 0, cutX), n.Dims(y, cutY, toEnd))
}
