package ops

import (
	"math"

	"github.com/skiff/skiff/internal/graph"
)

// FloorDiv is the quotient that goes with [Mod]: it rounds down.
type FloorDiv struct{}

func (FloorDiv) elementwise() {}

func (FloorDiv) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	if dtype := needReal(r.SameDType(0)); !dtype.IsFloat() && !dtype.IsInteger() {
		graph.Failf("cannot divide %v", dtype)
	}
	r.Declare(r.In[0].DType)
	broadcastAll(r)
}

func (FloorDiv) Expand(b *Builder, in []Value) []Value {
	x, y, zero := in[0], in[1], Like(in[0], 0)
	quotient := b.Div(x, y)
	if x.DType.IsUnsigned() {
		return []Value{quotient}
	}
	remainder := b.Sub(x, b.Mul(quotient, y))
	if x.DType.IsFloat() {
		// The floor of x/y is 1 too great where that division rounds up to a whole number, as 1/0.1 does.
		remainder = b.Op(Rem, x, y)
		truncated := b.Apply(Round, b.Div(b.Sub(x, remainder), y))
		isFinite := b.Op(Less, b.Apply(Abs, quotient), Like(x, math.Inf(1)))
		quotient = b.Where(isFinite, truncated, quotient)
	}
	signsDiffer := b.Op(Xor, b.Op(Less, remainder, zero), b.Op(Less, y, zero))
	roundedUp := b.Op(And, signsDiffer, b.Op(NotEqual, remainder, zero))
	return []Value{b.Sub(quotient, b.Cast(roundedUp, x.DType))}
}
