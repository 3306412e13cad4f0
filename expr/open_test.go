package expr_test

import (
	"strings"
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

func TestCompileRefusesAnOpenLengthThatWasRead(t *testing.T) {
	mean := func(x *expr.Var, n int) *expr.Var { return expr.Div(expr.Sum(x), n) }
	for name, test := range map[string]struct {
		mode    expr.Mode
		build   func(x *expr.Var) *expr.Var
		refused bool
	}{
		"of the input": {expr.LazyFull, func(x *expr.Var) *expr.Var { return mean(x, x.Shape().At(1)) }, true},
		"of a result": {expr.LazyFull, func(x *expr.Var) *expr.Var {
			return mean(x, expr.Exp(x).Shape().At(1))
		}, true},
		"frozen": {expr.LazyContent, func(x *expr.Var) *expr.Var {
			return expr.ReshapeTo(x, expr.Concat([]*expr.Var{expr.Ints(-1), expr.Slice(expr.ShapeOf(x), 1, 2, 0)}, 0))
		}, true},
		"a range": {expr.LazyFull, func(x *expr.Var) *expr.Var {
			return expr.Arange(tensor.Int64, 0, x.Shape().At(1), 1)
		}, true},
		"static": {expr.LazyFull, func(x *expr.Var) *expr.Var { return mean(x, x.StaticShape().At(0)) }, false},
		"summed out": {expr.LazyFull, func(x *expr.Var) *expr.Var {
			return mean(x, expr.Sum(x, 1).Shape().At(0))
		}, false},
		"afterwards": {expr.LazyFull, func(x *expr.Var) *expr.Var {
			y := expr.Exp(x)
			y.Shape()
			return y
		}, false},
	} {
		ex, err := expr.NewExecutor(test.mode)
		check(t, err)
		x := ex.Input(tensor.Float32, 2, -1)
		check(t, x.Set(tensor.Zeros(tensor.Float32, 2, 3)))
		if got := expr.Neg(x).StaticShape(); got != tensor.ShapeOf(2, -1) {
			t.Errorf("%s: the static shape is %v", name, got)
		}
		_, err = expr.Compile([]*expr.Var{x}, []*expr.Var{test.build(x)})
		refused := err != nil && strings.Contains(err.Error(), "wrong at other lengths")
		if refused != test.refused || !refused && err != nil {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
