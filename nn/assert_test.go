package nn_test

import (
	"strings"
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/tensor"
)

var modes = []expr.Mode{expr.Eager, expr.LazyContent, expr.LazyFull}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the error is %v, want one with %q", err, want)
	}
}

func newModule(t *testing.T, mode expr.Mode, seed int64) *nn.Module {
	t.Helper()
	ex, err := expr.NewExecutor(mode)
	check(t, err)
	t.Cleanup(func() { check(t, ex.Close()) })
	return nn.NewModule(ex, seed)
}

func eval(t *testing.T, v *expr.Var) *tensor.Tensor {
	t.Helper()
	result, err := v.Eval(t.Context())
	check(t, err)
	return result
}

func floats(t *testing.T, v *expr.Var) []float32 {
	t.Helper()
	return tensor.Data[float32](eval(t, v))
}

// train returns what forward makes in training mode, and makes its changes.
func train(t *testing.T, m *nn.Module, forward func() *expr.Var) []float32 {
	t.Helper()
	var y *expr.Var
	changes := m.Training(func() { y = forward() })
	step, err := expr.NewStep(changes, y)
	check(t, err)
	results, err := step.Run(t.Context())
	check(t, err)
	return tensor.Data[float32](results[0])
}
