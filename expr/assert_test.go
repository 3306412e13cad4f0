package expr_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

var modes = []expr.Mode{expr.Eager, expr.LazyContent, expr.LazyFull}

func executor(t testing.TB, mode expr.Mode, options ...skiff.Option) *expr.Executor {
	t.Helper()
	ex, err := expr.NewExecutor(mode, options...)
	check(t, err)
	t.Cleanup(func() { check(t, ex.Close()) })
	return ex
}

func inEveryMode(t *testing.T, test func(t *testing.T, ex *expr.Executor)) {
	t.Helper()
	for _, mode := range modes {
		t.Run(mode.String(), func(t *testing.T) { test(t, executor(t, mode)) })
	}
}

func inputOf(t testing.TB, ex *expr.Executor, contents *tensor.Tensor) *expr.Var {
	t.Helper()
	x := ex.InputOf(contents.Meta())
	check(t, x.Set(contents))
	return x
}

func withLoD(t testing.TB, x *tensor.Tensor, lod tensor.LoD) *tensor.Tensor {
	t.Helper()
	x, err := x.WithLoD(lod)
	check(t, err)
	return x
}

// ramp returns 0, 1, 2... in some shape.
func ramp(dims ...int) *tensor.Tensor {
	t := tensor.Zeros(tensor.Float32, dims...)
	for i := range floats(t) {
		floats(t)[i] = float32(i)
	}
	return t
}

func list(values ...float32) *tensor.Tensor { return tensor.Of(values, len(values)) }

func floats(t *tensor.Tensor) []float32 { return tensor.Data[float32](t) }

func eval(t testing.TB, v *expr.Var) *tensor.Tensor {
	t.Helper()
	result, err := v.Eval(t.Context())
	check(t, err)
	return result
}

func holds(t testing.TB, v *expr.Var, want ...float32) {
	t.Helper()
	same(t, floats(eval(t, v)), want...)
}

func same[T comparable](t testing.TB, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one that says %q", err, want)
	}
}

func fails(t testing.TB, v *expr.Var, want string) {
	t.Helper()
	_, err := v.Eval(t.Context())
	says(t, err, want)
}
