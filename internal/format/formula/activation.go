package formula

import "github.com/skiff/skiff/internal/ops"

// Celu is α·elu(x/α).
func Celu(b *ops.Builder, x value, alpha float64) value {
	factor := ops.Like(x, alpha)
	elu := b.Op(ops.Unary{Fn: ops.Elu, Alpha: 1}, b.Div(x, factor))
	return b.Mul(elu, factor)
}

// Shrink is zero within a threshold of zero, and beyond it x moved toward zero by a bias.
func Shrink(b *ops.Builder, x value, threshold, bias float64) value {
	shift := ops.Like(x, bias)
	above := b.Op(ops.Less, ops.Like(x, threshold), x)
	y := b.Where(above, b.Sub(x, shift), ops.Like(x, 0))
	if x.DType.IsUnsigned() {
		return y
	}
	below := b.Op(ops.Less, x, ops.Like(x, -threshold))
	return b.Where(below, b.Add(x, shift), y)
}
