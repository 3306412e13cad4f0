package onnx

import "github.com/skiff/skiff/internal/ops"

func init() {
	register("",
		define("MatMul", 1, direct(ops.MatMul{}, 2)),
		define("Gemm", 1, gemm),
		define("Einsum", 12, func(n *node) value { return n.Einsum(n.need("equation").text("equation", ""), n.rest(0)...) }),
		define("Det", 11, determinant),
	)
}

func gemm(n *node) value {
	a, b := n.Ranked(n.in(0), 2), n.Ranked(n.in(1), 2)
	if n.flag("transA") {
		a = n.Transpose(a, 1, 0)
	}
	y := n.times(n.Op(ops.MatMul{TransposeB: n.flag("transB")}, a, b), n.float("alpha", 1))
	if c, beta := n.optional(2), n.float("beta", 1); c != nil && beta != 0 {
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
	batch, side := n.Dims(x, 0, -2), n.Dim(x, -1)
	matrices := n.ReshapeTo(x, n.ProductOf(batch), side, side)
	initial := []value{n.expand(ops.Like(x, 1), n.ProductOf(batch), ops.Ints(1, 1)), matrices}
	results := n.repeat(side, initial, func(b body, _ value, carried []value) []value {
		product, a := carried[0], carried[1]
		best := b.Op(ops.ArgMax{Axis: 1, Keep: true}, b.Apply(ops.Abs, b.Slice(a, 2, 0, 1)))
		row := b.Op(ops.GatherElements{Axis: 1}, a, b.expand(best, b.Dim(a, 2)))
		pivot := b.Slice(row, 2, 0, 1)
		others := b.Slice(b.Where(b.Op(ops.Equal, b.positions(a, 1), best), b.Slice(a, 1, 0, 1), a), 1, 1, toEnd)
		factors := b.Div(b.Slice(others, 2, 0, 1), b.Where(b.Op(ops.Equal, pivot, ops.Like(a, 0)), ops.Like(a, 1), pivot))
		signed := b.Where(b.Op(ops.Equal, best, ops.Int(0)), pivot, b.Apply(ops.Neg, pivot))
		return []value{b.Mul(product, signed), b.Slice(b.Sub(others, b.Mul(factors, row)), 2, 1, toEnd)}
	})
	return n.Cast(n.ReshapeTo(results[0], batch), n.in(0).DType)
}
