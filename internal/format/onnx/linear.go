package onnx

import "github.com/skiff/skiff/internal/ops"

func init() {
	register("",
		define("MatMul", 1, direct(ops.MatMul{}, 2)),
		define("Gemm", 1, gemm),
		define("Einsum", 12, einsum),
		define("Det", 11, determinant),
	)
}

func einsum(n *node) value {
	equation := n.need("equation").text("equation", "")
	return n.Einsum(equation, n.rest(0)...)
}

func gemm(n *node) value {
	a := n.Ranked(n.in(0), 2)
	b := n.Ranked(n.in(1), 2)
	if n.flag("transA") {
		a = n.Transpose(a, 1, 0)
	}
	product := n.Op(ops.MatMul{TransposeB: n.flag("transB")}, a, b)
	y := n.times(product, n.float("alpha", 1))
	c := n.optional(2)
	if beta := n.float("beta", 1); c != nil && beta != 0 {
		return n.Add(y, n.times(c, beta))
	}
	return y
}

// times multiplies by a factor that need not be whole, even if x is.
func (n *node) times(x value, factor float64) value {
	switch {
	case factor == 1:
		return x
	case x.DType.IsFloat():
		return n.Scale(x, factor)
	}
	return n.Op(ops.Unary{Fn: ops.Affine, Alpha: factor}, x)
}

// determinant is Gaussian elimination with partial pivoting. Each trip takes a
// row and a column from the matrices.
func determinant(n *node) value {
	x := n.widen(n.in(0))
	batch := n.Dims(x, 0, -2)
	side := n.Dim(x, -1)
	matrices := n.ReshapeTo(x, n.ProductOf(batch), side, side)
	ones := n.expand(ops.Like(x, 1), n.ProductOf(batch), ops.Ints(1, 1))
	results := n.repeat(side, []value{ones, matrices}, eliminateColumn)
	return n.Cast(n.ReshapeTo(results[0], batch), n.in(0).DType)
}

// eliminateColumn carries the product of the pivots so far, and what is left of the matrices.
func eliminateColumn(b body, _ value, carried []value) []value {
	product, a := carried[0], carried[1]
	magnitudes := b.Apply(ops.Abs, b.Slice(a, 2, 0, 1))
	best := b.Op(ops.ArgMax{Axis: 1, Keep: true}, magnitudes)
	row := b.Op(ops.GatherElements{Axis: 1}, a, b.expand(best, b.Dim(a, 2)))
	pivot := b.Slice(row, 2, 0, 1)

	// The first row is swapped with the pivot's, which changes the sign.
	isBest := b.Op(ops.Equal, b.positions(a, 1), best)
	swapped := b.Where(isBest, b.Slice(a, 1, 0, 1), a)
	others := b.Slice(swapped, 1, 1, toEnd)
	factors := b.Div(b.Slice(others, 2, 0, 1), b.oneIfZero(pivot))
	unswapped := b.Op(ops.Equal, best, ops.Int(0))
	signed := b.Where(unswapped, pivot, b.Apply(ops.Neg, pivot))

	product = b.Mul(product, signed)
	reduced := b.Sub(others, b.Mul(factors, row))
	return []value{product, b.Slice(reduced, 2, 1, toEnd)}
}
