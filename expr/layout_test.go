package expr_test

import (
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

func TestOnlyOperatorsThatKeepAxesKeepTheLayout(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		x := inputOf(t, ex, ramp(1, 2, 2, 3).WithLayout(tensor.NHWC))
		holds(t, expr.GlobalAvgPool(expr.Transpose(x, 0, 3, 1, 2)), 4.5, 5.5, 6.5)

		meta := tensor.Meta{DType: tensor.Float32, Shape: x.Shape(), Layout: tensor.NHWC}
		inner := executor(t, expr.LazyFull).InputOf(meta)
		model, err := expr.Compile([]*expr.Var{inner}, []*expr.Var{expr.ToLayout(inner, tensor.NCHW)})
		check(t, err)
		defer model.Close()
		channels, none := expr.Ones(tensor.Float32, 3), []int{0, 0, 0, 0}
		for layout, results := range map[tensor.Layout][]*expr.Var{
			tensor.NCHW: {
				expr.Transpose(x), expr.Reshape(x, 1, 3, 2, 2),
				expr.Einsum("nhwc->nchw", x), expr.WithLayout(x, tensor.NCHW),
				expr.Call(model, map[string]*expr.Var{"input0": x})["output0"],
			},
			tensor.NHWC: {
				expr.Relu(x), expr.Cast(x, tensor.Int8), expr.Where(expr.Less(x, 1), 0, x),
				expr.FullLike(x, 1), expr.Flip(x, 1),
				expr.Concat([]*expr.Var{x, x}, 3), expr.Pad(x, none, none, 0),
				expr.Tile(x, expr.Ints(2)), expr.Sort(x, 1),
				expr.BroadcastTo(x, 2, 2, 2, 3), expr.KeepDims(expr.Mean, x, 1, 2),
				expr.Gather(x, expr.Ints(2, 1, 0), 3),
				expr.LayerNorm(x, channels, nil, 1), expr.BatchNorm(x, channels, channels, nil, nil, 1),
			},
		} {
			for i, y := range results {
				if got := eval(t, y).Layout(); got != layout {
					t.Errorf("result %d is %v, want %v", i, got, layout)
				}
			}
		}
	})
}

func TestOperandsWithDifferentLayouts(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		first := func(dims ...int) *expr.Var { return inputOf(t, ex, ramp(dims...)) }
		last := func(dims ...int) *expr.Var { return expr.WithLayout(first(dims...), tensor.NHWC) }
		for _, biasOrMask := range []*expr.Var{first(3), first(1, 1, 1, 3), first(2, 2, 2, 1)} {
			equal(t, expr.Add(biasOrMask, last(2, 2, 2, 3)).Layout(), tensor.NHWC)
		}
		equal(t, expr.Add(first(1, 3, 2, 2), last(1, 1, 1, 1)).Layout(), tensor.NCHW)
		for _, build := range []func(){
			func() { expr.Add(first(1, 3, 3, 3), last(2, 3, 3, 3)) },
			func() { expr.Add(first(1, 1, 4, 4), last(1, 4, 4, 1)) },
			func() { expr.Mul(first(1, 3, 2, 3), last(1, 1, 1, 3)) },
			func() { expr.Concat([]*expr.Var{first(1, 3, 3, 3), last(1, 3, 3, 3)}, 0) },
		} {
			says(t, expr.Try(build), "is NCHW: convert one with ToLayout")
		}
		if ex.Mode() == expr.LazyFull {
			bias := first(1, 1, 1, 3)
			sum := expr.Add(bias, last(1, 3, 3, 3))
			check(t, bias.Set(ramp(1, 3, 3, 3)))
			fails(t, sum, "is NCHW")
		}
	})
}
