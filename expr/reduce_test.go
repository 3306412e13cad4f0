package expr_test

import (
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

func TestIntegersAreSummedIn64Bits(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		sum := expr.Sum(inputOf(t, ex, tensor.Of([]uint8{200, 200}, 2)))
		same(t, tensor.Data[uint64](eval(t, sum)), 400)
		running := expr.CumSum(inputOf(t, ex, tensor.Of([]int8{-100, -100}, 2)), 0)
		same(t, tensor.Data[int64](eval(t, running)), -100, -200)
		product := expr.Prod(inputOf(t, ex, tensor.Of([]int32{1 << 20, 1 << 20}, 2)))
		same(t, tensor.Data[int64](eval(t, product)), 1<<40)
	})
}

func TestAnUnknownRankIsNoScalar(t *testing.T) {
	x := inputOf(t, executor(t, expr.LazyFull), list(1, 0, 2))
	y := expr.Squeeze(expr.NonZero(x))
	equal(t, expr.Sum(x).Rank(), 0)
	equal(t, y.Rank(), -1)
	says(t, expr.Try(func() { expr.RMSNorm(x, expr.Cast(y, tensor.Float32), 1) }), "is not known")
	eval(t, y)
	equal(t, y.Rank(), 1)
}
