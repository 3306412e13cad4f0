package expr_test

import (
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

func TestNoiseIsTheReferenceDevicesOnAnyThreads(t *testing.T) {
	noise := func(option skiff.Option) *tensor.Tensor {
		ex, err := expr.NewExecutor(expr.LazyFull, option)
		if err != nil {
			t.Fatal(err)
		}
		defer ex.Close()
		like, seed := ex.Param(tensor.Zeros(tensor.Float32, 7, 9001)), ex.Param(tensor.Scalar(int64(-5)))
		result, err := expr.RandomLike(like, seed).Eval(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	testenv.Near(t, "the noise", noise(skiff.WithThreads(2)), noise(skiff.WithDevice(device.Reference)), 0)
}
