package op_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/op"
	"github.com/skiff/skiff/tensor"
)

func TestAUsersOperatorCarriesLayoutAndLoD(t *testing.T) {
	x, err := ramp(3, 2, 1, 1).WithLayout(tensor.NHWC).WithLoD(tensor.LoD{{0, 2}, {0, 1, 3}})
	check(t, err)
	labels := func(t *tensor.Tensor) string { return fmt.Sprint(t.Layout(), t.LoD()) }
	pool := func(in []*expr.Var, _ op.Attrs) []*expr.Var {
		return []*expr.Var{expr.SequencePool(expr.GlobalAvgPool(in[0]), expr.SequenceSum)}
	}
	shape := func(in []tensor.Meta, _ op.Attrs) ([]tensor.Meta, error) {
		x := in[0]
		return []tensor.Meta{{DType: x.DType, Shape: tensor.ShapeOf(2, 1, 1, 1), Layout: x.Layout, LoD: x.LoD[:1]}}, nil
	}
	kernel := op.Kernel{Kind: "cpu", Run: func(_ context.Context, call *op.Call) error {
		if got := labels(call.In["X"][0]); got != labels(x) {
			return fmt.Errorf("the kernel sees %s", got)
		}
		copy(tensor.Data[float32](call.Out["Out"][0]), []float32{0.5, 7})
		return nil
	}}
	verify := func(y *tensor.Tensor) {
		t.Helper()
		if holds(t, y, 0.5, 7); labels(y) != "NHWC [[0 2]]" {
			t.Errorf("the result is %s", labels(y))
		}
	}
	for _, d := range []op.Definition{
		{Decompose: pool}, {Decompose: pool, Shape: shape}, {Shape: shape, Kernels: []op.Kernel{kernel}},
	} {
		d.Name, d.Inputs, d.Outputs = unique("Pool"), []string{"X"}, []string{"Out"}
		check(t, op.Register(d))
		scope := scopeOf(variables{"x": x})
		check(t, run(t.Context(), scope, device.CPU, d.Name+" X=x -> Out=y", nil))
		verify(get(t, scope, "y"))
		for _, mode := range []expr.Mode{expr.Eager, expr.LazyContent, expr.LazyFull} {
			ex, err := expr.NewExecutor(mode)
			check(t, err)
			in := ex.InputOf(tensor.Meta{
				DType: tensor.Float32, Shape: tensor.ShapeOf(-1, 2, 1, 1), Layout: x.Layout(), LoD: x.LoD(),
			})
			if mode == expr.Eager {
				check(t, in.Set(x))
			}
			result := expr.Apply(d.Name, nil, in)[0]
			check(t, in.Set(x))
			y, err := result.Eval(t.Context())
			check(t, err)
			verify(y)
		}
	}
}
