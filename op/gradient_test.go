package op_test

import (
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/op"
)

func TestUsersGradients(t *testing.T) {
	square := func(in []*expr.Var, _ op.Attrs) []*expr.Var { return []*expr.Var{expr.Square(in[0])} }
	reversed := func(_, _, ofOut []*expr.Var, _ op.Attrs) []*expr.Var { return []*expr.Var{expr.Neg(ofOut[0])} }
	for _, c := range []struct {
		op.Definition
		want []float32
	}{
		{op.Definition{Decompose: square}, []float32{2, 6}},
		{op.Definition{Decompose: square, Shape: likeFirst}, []float32{2, 6}},
		{op.Definition{Decompose: square, Shape: likeFirst, Gradient: reversed}, []float32{-1, -1}},
		{op.Definition{Shape: likeFirst}, nil},
	} {
		c.Name, c.Inputs, c.Outputs = unique("square"), []string{"X"}, []string{"Out"}
		check(t, op.Register(c.Definition))
		for _, mode := range []expr.Mode{expr.Eager, expr.LazyContent, expr.LazyFull} {
			ex, err := expr.NewExecutor(mode)
			check(t, err)
			w := ex.Param(floats(1, 3))
			found, err := expr.Grad(expr.Sum(expr.Apply(c.Name, nil, w)[0]), w)
			if c.want == nil {
				refused(t, err, "has no gradient")
				continue
			}
			check(t, err)
			got, err := found[0].Eval(t.Context())
			check(t, err)
			holds(t, got, c.want...)
		}
	}
}
