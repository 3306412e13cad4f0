package onnx

import "github.com/skiff/skiff/internal/ops"

func init() {
	register("",
		define("MatMul", 1, direct(ops.MatMul{}, 2)),
		define("Gemm", 1, gemm),
	)
}

func gemm(n *node) value {
	a, b := n.ranked(n.in(0), 2), n.ranked(n.in(1), 2)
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
