package gpu_test

import (
	"fmt"
	"testing"

	"github.com/skiff/skiff/expr"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/tensor"
)

// train takes some steps with a small convolutional network, and returns the losses and the filters.
func train(t *testing.T, mode expr.Mode, place device.Place) (losses, filters *tensor.Tensor) {
	t.Helper()
	ex, err := expr.NewExecutor(mode, skiff.WithDevice(place))
	check(t, err)
	defer ex.Close()
	scaled := func(dims ...int) *expr.Var {
		w, err := expr.Mul(expr.Const(waves(dims...)), 0.2).Eval(t.Context())
		check(t, err)
		return ex.Param(w)
	}
	params := []*expr.Var{scaled(8, 3, 3, 3), scaled(32, 5)}
	x, labels := ex.Const(waves(6, 3, 6, 6)), ex.Const(tensor.Of([]int64{0, 4, 2, 1, 3, 4}, 6))
	step := func() *expr.Step {
		activations := expr.Relu(expr.Conv(x, params[0], expr.ConvOptions{}))
		features := expr.MaxPool(activations, []int{2, 2}, expr.Window{Strides: []int{2, 2}})
		loss := nn.CrossEntropy(expr.MatMul(expr.Reshape(features, 6, 32), params[1]), labels)
		var updates []expr.Assignment
		gradients, err := expr.Grad(loss, params...)
		check(t, err)
		for i, g := range gradients {
			updates = append(updates, expr.Assignment{To: params[i], From: expr.Sub(params[i], expr.Mul(g, 0.1))})
		}
		s, err := expr.NewStep(updates, loss)
		check(t, err)
		return s
	}
	var seen []float32
	for s := step(); len(seen) < 4; {
		out, err := s.Run(t.Context())
		check(t, err)
		seen = append(seen, tensor.Data[float32](out[0])[0])
		if mode == expr.Eager {
			s = step()
		}
		if len(seen) == 2 { // a write from the host comes between steps
			check(t, params[1].Update(func(w *tensor.Tensor) { tensor.Data[float32](w)[0] += 0.5 }))
			s = step()
		}
	}
	filters, err = params[0].Eval(t.Context())
	check(t, err)
	return tensor.Of(seen, len(seen)), filters
}

func TestTrainingOnGPU(t *testing.T) {
	for _, mode := range []expr.Mode{expr.LazyFull, expr.Eager} {
		losses, filters := train(t, mode, onGPU(t))
		wantLosses, wantFilters := train(t, mode, device.CPU)
		testenv.Near(t, fmt.Sprint(mode, " losses"), losses, wantLosses, 1e-5)
		testenv.Near(t, fmt.Sprint(mode, " filters"), filters, wantFilters, 1e-5)
	}
}
