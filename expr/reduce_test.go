package expr_test

import (
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

func TestIntegersAreSummedIn64Bits(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		same(t, tensor.Data[uint64](eval(t, expr.Sum(inputOf(t, ex, tensor.Of([]uint8{200, 200}, 2))))), 400)
		same(t, tensor.Data[int64](eval(t, expr.CumSum(inputOf(t, ex, tensor.Of([]int8{-100, -100}, 2)), 0))), -100, -200)
		same(t, tensor.Data[int64](eval(t, expr.Prod(inputOf(t, ex, tensor.Of([]int32{1 << 20, 1 << 20}, 2))))), 1<<40)
	})
}
