package expr_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func TestWritesReachOnlyLazyResults(t *testing.T) {
	for _, mode := range modes {
		for _, precision := range []device.Precision{device.High, device.Normal, device.Low} {
			x := executor(t, mode, skiff.WithPrecision(precision)).Input(tensor.Float32, 1, 2).Named("x")
			check(t, x.Set(tensor.Of([]float32{-1, 2}, 1, 2)))
			y := expr.Tile(x, expr.Const(tensor.Of([]int32{2, 1}, 2)))
			equal(t, x.Name(), "x")
			equal(t, y.Shape(), tensor.ShapeOf(2, 2))
			holds(t, y, -1, 2, -1, 2)
			check(t, x.Update(func(in *tensor.Tensor) { floats(in)[0] = 7 }))
			equal(t, floats(eval(t, y))[2] == 7, mode != expr.Eager)
		}
	}
}

func TestResizing(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		x, y := inputOf(t, ex, ramp(2)), inputOf(t, ex, ramp(2))
		sum := expr.Add(x, y)
		holds(t, sum, 0, 2)
		switch err := x.Set(ramp(3)); ex.Mode() {
		case expr.LazyContent:
			says(t, err, "cannot be resized to [3]")
			holds(t, sum, 0, 2)
		case expr.Eager:
			check(t, err)
			holds(t, sum, 0, 2)
		case expr.LazyFull:
			check(t, err)
			fails(t, expr.Neg(sum), "expr.Add: shapes [3] and [2] do not broadcast")
			check(t, y.Resize(2, 3))
			equal(t, sum.Shape(), tensor.ShapeOf(2, 3))
			fails(t, sum, "has not been written")
			check(t, y.Update(func(in *tensor.Tensor) { floats(in)[5] = 10 }))
			holds(t, sum, 0, 1, 2, 0, 1, 12)
		}
	})
}

func TestShapeOperandsFlowOnlyInLazyFull(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		repeats := inputOf(t, ex, tensor.Of([]int64{2}, 1))
		y := expr.Tile(inputOf(t, ex, list(1)), repeats)
		check(t, repeats.Set(tensor.Of([]int64{3}, 1)))
		if ex.Mode() == expr.LazyFull {
			equal(t, y.Shape(), tensor.ShapeOf(-1))
			holds(t, y, 1, 1, 1)
		} else {
			equal(t, y.Shape(), tensor.ShapeOf(2))
			holds(t, y, 1, 1)
		}
	})
}

// counting defines an operator that copies its input, and counts its runs.
func counting(t *testing.T, runs *int) func(*expr.Var) *expr.Var {
	t.Helper()
	name := fmt.Sprintf("count_%p", runs)
	check(t, ops.Define(&ops.Definition{
		Name:  name,
		Check: func(_ int, attrs ops.Attrs) (ops.Attrs, error) { return attrs, nil },
		Shape: func(in []tensor.Meta, _ ops.Attrs) ([]tensor.Meta, error) { return in, nil },
		BySlot: func(in, out []*tensor.Tensor) (_, _ map[string][]*tensor.Tensor) {
			return map[string][]*tensor.Tensor{"X": in}, map[string][]*tensor.Tensor{"Out": out}
		},
	}))
	kernel := func(ctx context.Context, _ device.Place, in, out map[string][]*tensor.Tensor, _ ops.Attrs) error {
		*runs++
		return tensor.Copy(ctx, out["Out"][0], in["X"][0])
	}
	check(t, backend.AddNamed(name, device.CPU.Kind, backend.AnyType, kernel))
	return func(x *expr.Var) *expr.Var { return expr.Apply(name, nil, x)[0] }
}

func TestOnlyDependentsAreRedone(t *testing.T) {
	runs, ex := 0, executor(t, expr.LazyFull)
	count := counting(t, &runs)
	a, b := inputOf(t, ex, list(1)), inputOf(t, ex, list(10))
	y := expr.Add(expr.Neg(count(a)), b)
	equal(t, runs, 0)
	holds(t, y, 9)
	holds(t, y, 9)
	check(t, b.Set(list(20, 30)))
	holds(t, y, 19, 29)
	equal(t, runs, 1)
	check(t, a.Set(list(2)))
	holds(t, y, 18, 28)
	equal(t, runs, 2)

	shared := count(b)
	_, err := expr.Eval(t.Context(), expr.Neg(shared), expr.Abs(shared))
	check(t, err)
	equal(t, runs, 3)
}

func TestFailuresStayWithResults(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		x := inputOf(t, ex, ramp(3))
		bad := expr.Add(expr.Gather(x, expr.Ints(0, 5), 0), 1)
		equal(t, bad.Shape(), tensor.ShapeOf(2))
		fails(t, bad, "expr.Gather: index 5 is out of range")
		fails(t, expr.Neg(ex.Input(tensor.Float32, 3).Named("z")), `the input "z" has not been written`)
		fails(t, expr.BroadcastTo(x, 1<<20, 1<<10, 1<<10, 3), "over the memory limit")
		holds(t, expr.Neg(expr.Neg(x)), 0, 1, 2)

		y := expr.Neg(x)
		check(t, ex.Close())
		fails(t, y, "closed")
		fails(t, expr.Neg(x), "closed")
		says(t, x.Set(ramp(3)), "closed")
	})
}

func TestCancelling(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		x := inputOf(t, ex, ramp(3))
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		ex.SetContext(cancelled)
		_, err := expr.Abs(expr.Neg(x)).Eval(cancelled)
		equal(t, errors.Is(err, context.Canceled), true)
		ex.SetContext(t.Context())
		holds(t, expr.Abs(x), 0, 1, 2)
	})
}

func TestMistakesPanic(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		x := inputOf(t, ex, ramp(3))
		bytes := ex.Input(tensor.Uint8, 3)
		image := inputOf(t, ex, ramp(1, 1, 2, 2))
		foreign := executor(t, ex.Mode()).Const(ramp(3))
		var window expr.Window
		for want, build := range map[string]func(){
			"expr.Add: shapes [3] and [4] do not broadcast": func() { expr.Add(x, expr.Const(ramp(4))) },
			"float32 and uint8 differ":                      func() { expr.Mul(x, bytes) },
			"uint8 cannot hold 256":                         func() { expr.Add(bytes, 256) },
			"uint8 cannot hold 0.5":                         func() { expr.Mul(0.5, bytes) },
			"expr.Sqrt: want a floating-point type":         func() { expr.Sqrt(bytes) },
			"different executors":                           func() { expr.Add(x, foreign) },
			"operand 1 is nil":                              func() { expr.MatMul(x, nil) },
			"axis 1 is out of range":                        func() { expr.Sum(x, 1) },
			"cannot split 3":                                func() { expr.Split(x, []int{2, 2}, 0) },
			"does not broadcast to [1]":                     func() { expr.BroadcastTo(x, 1) },
			"the kernel is [0], want positive":              func() { expr.MaxPool(image, []int{0}, window) },
			"the kernel is [1 1 1], want one":               func() { expr.AvgPool(image, []int{1, 1, 1}, window) },
			"an amount for all 4 axes":                      func() { expr.Pad(image, []int{1}, []int{1}, 0) },
			"the size is [4], want a length for each of 2":  func() { expr.ResizeLinear(image, 4) },
			"to NaN in steps of 1: want finite":             func() { expr.Arange(tensor.Float32, 0, math.NaN(), 1) },
			"has no LoD":                                    func() { expr.SequenceSoftmax(x) },
			`no operator "nothing"`:                         func() { expr.Apply("nothing", nil, x) },
			"negative":                                      func() { ex.Input(tensor.Float32, -2) },
		} {
			says(t, expr.Try(build), want)
		}
		says(t, x.Set(tensor.Of([]int32{1}, 1)), "want float32, got int32")
		says(t, expr.Neg(x).Set(ramp(3)), "only an Input or a Param")
	})
}

func TestLayoutAndLoDAreKept(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		lod := tensor.LoD{{0, 2}, {0, 1, 4}}
		x := ex.Input(tensor.Float32, 4, 4)
		check(t, x.Set(withLoD(t, ramp(4, 4), lod).WithLayout(tensor.NHWC)))
		product := expr.MatMul(expr.Add(1, x), expr.Const(ramp(4, 4)))
		for _, part := range expr.Split(expr.Softmax(product, -1), []int{1, -1}, 1) {
			equal(t, eval(t, part).Layout(), tensor.NHWC)
			equal(t, fmt.Sprint(eval(t, part).LoD()), fmt.Sprint(lod))
		}
		for _, reordered := range []*expr.Var{expr.Transpose(x), expr.Flip(x, 0), expr.Sum(x, 0), expr.Sort(x, -2)} {
			equal(t, len(reordered.LoD()), 0)
		}
		pooled := expr.SequencePool(expr.Slice(x, 0, 1, 1), expr.SequenceSum)
		equal(t, fmt.Sprint(pooled.LoD()), "[[0 2]]")
		holds(t, pooled, 0, 24)
		says(t, x.Set(ramp(4, 4)), "is NHWC, but the tensor is NCHW")

		if ex.Mode() == expr.LazyFull {
			check(t, x.Set(withLoD(t, ramp(4, 4), tensor.LoD{{0, 3, 4}}).WithLayout(tensor.NHWC)))
			holds(t, pooled, 12, 12)
		}
	})
}

func TestConstantsServeAnyGoroutine(t *testing.T) {
	x := expr.Const(ramp(3))
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() { holds(t, expr.Sum(expr.Add(x, i)), float32(3+3*i)) })
	}
	all.Wait()
}

func TestRandomValues(t *testing.T) {
	near := func(v *expr.Var, want float32) {
		t.Helper()
		if got := floats(eval(t, v))[0]; got < want-0.02 || got > want+0.02 {
			t.Errorf("got %v, want about %v", got, want)
		}
	}
	uniform, normal := expr.RandomUniform(1, 50000), expr.RandomNormal(1, 50000)
	near(expr.Mean(uniform), 0.5)
	near(expr.Variance(uniform), 1.0/12)
	near(expr.Mean(normal), 0)
	near(expr.Variance(normal), 1)
	near(expr.Mean(expr.Mul(normal, expr.RandomNormal(2, 50000))), 0)
	holds(t, expr.RandomUniform(1, 3), floats(eval(t, uniform))[:3]...)
}
