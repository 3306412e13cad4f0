package paddle

import (
	"slices"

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
	for _, name := range []string{"addmm", "baddbmm"} {
		defineForModels(name, "Input X Y -> Out", addProduct, attr("Alpha", 1.0), attr("Beta", 1.0))
	}
	defineForModels("mv", "X Vec -> Out", func(n *node) value { return n.Op(ops.MatMul{}, n.in("X"), n.in("Vec")) })
	defineForModels("dot", "X Y -> Out", func(n *node) value {
		return n.along(ops.Sum, n.Mul(n.in("X"), n.in("Y")), -1)
	})
	defineForModels("cross", "X Y -> Out", cross, attr("dim", firstOfThree))
	defineForModels("kron", "X Y -> Out", kronecker)
	defineForModels("bilinear_tensor_product", "X Y Weight Bias? -> Out", func(n *node) value {
		return n.Plus(n.Einsum("bi,oij,bj->bo", n.in("X"), n.in("Weight"), n.in("Y")), n.in("Bias"))
	})
	define("mul", "X Y -> Out", mul,
		attr("x_num_col_dims", 1).atLeast(1), attr("y_num_col_dims", 1).atLeast(1)).keepsLoD("X")
}

// matMul leaves a vector as it is, transposed or not.
func (n *node) matMul(transposeX, transposeY bool) value {
	x := n.in("X")
	if transposeX && x.KnownRank() > 1 {
		x = n.MoveAxis(x, x.Rank(), -1, -2)
	}
	return n.Op(ops.MatMul{TransposeB: transposeY}, x, n.weightsFor(n.in("X"), n.in("Y")))
}

func linear(n *node) value {
	product := n.matMul(false, n.flag("transpose_weight"))
	return n.Add(product, n.in("Bias"))
}

func addProduct(n *node) value {
	product := n.times(n.matMul(false, false), n.float("Alpha"))
	return n.Add(product, n.times(n.in("Input"), n.float("Beta")))
}

// firstOfThree is Paddle's number for the first axis of length 3.
const firstOfThree = 9

func cross(n *node) value {
	x, y := n.in("X"), n.in("Y")
	axis := n.int("dim")
	if axis == firstOfThree {
		axis = slices.Index(x.Dims, graph.Int(3))
	}
	axis = graph.Axis(axis, x.KnownRank())
	if x.Dims[axis] != graph.Int(3) || !graph.MayEqual(x.Dims, y.Dims) {
		graph.Failf("want two tensors of one shape with an axis of length 3, got %v and %v", x.Type, y.Type)
	}
	next := func(v value) value { return n.Op(ops.Gather{Axis: axis}, v, ops.Ints(1, 2, 0)) }
	previous := func(v value) value { return n.Op(ops.Gather{Axis: axis}, v, ops.Ints(2, 0, 1)) }
	forward := n.Mul(next(x), previous(y))
	return n.Sub(forward, n.Mul(previous(x), next(y)))
}

// kronecker multiplies each element of x by all of y, with the axes of the two taking turns.
func kronecker(n *node) value {
	rank := max(n.in("X").KnownRank(), n.in("Y").KnownRank())
	x := n.Unsqueeze(n.in("X"), ops.Sequence(rank-n.in("X").Rank())...)
	y := n.Unsqueeze(n.in("Y"), ops.Sequence(rank-n.in("Y").Rank())...)
	var even, odd []int
	for axis := range rank {
		even = append(even, 2*axis)
		odd = append(odd, 2*axis+1)
	}
	blocks := n.Mul(n.Unsqueeze(x, odd...), n.Unsqueeze(y, even...))
	return n.ReshapeTo(blocks, n.Mul(n.Shape(x), n.Shape(y)))
}

// mul flattens each input to a matrix, and restores the outer axes of the product.
func mul(n *node) value {
	x := n.in("X")
	y := n.weightsFor(x, n.in("Y"))
	cutX := n.int("x_num_col_dims")
	cutY := n.int("y_num_col_dims")
	if cutX >= x.KnownRank() || cutY >= y.KnownRank() {
		graph.Failf("cannot cut %v and %v into matrices after %d and %d axes", x.Type, y.Type, cutX, cutY)
	}
	product := n.Op(ops.MatMul{}, n.Op(ops.Flatten{Axis: cutX}, x), n.Op(ops.Flatten{Axis: cutY}, y))
	return n.ReshapeTo(product, n.Dims(x, 0, cutX), n.Dims(y, cutY, toEnd))
}
