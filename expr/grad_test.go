package expr_test

import (
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/skiff/skiff"
	. "github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

func gradient(t testing.TB, y, by *Var) *Var {
	t.Helper()
	found, err := Grad(y, by)
	check(t, err)
	return found[0]
}

func TestDerivativesOfACube(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *Executor) {
		w := ex.Param(list(1, 2, 3))
		y := Mul(Mul(w, w), w)
		for _, want := range [][]float32{{3, 12, 27}, {6, 12, 18}, {6, 6, 6}, {0, 0, 0}} {
			y = gradient(t, Sum(y), w)
			holds(t, y, want...)
		}
	})
}

func TestGradientOfAnInnerValueAndStopGradient(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *Executor) {
		w := ex.Param(list(1, 2))
		inner := Mul(w, 3)
		found, err := Grad(Sum(Mul(Square(inner), StopGradient(w))), inner, w)
		check(t, err)
		holds(t, found[0], 6, 24)
		holds(t, found[1], 18, 72)
	})
}

func TestGradRefuses(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *Executor) {
		w, other := ex.Param(list(1, 2)).Named("w"), ex.Param(list(1))
		for want, args := range map[string][2]*Var{
			"take its Sum":           {w, w},
			`does not depend on "w"`: {Sum(other), w},
			"through integers":       {Cast(ArgMax(w, 0), tensor.Float32), w},
			"or StopGradient":        {Sum(StopGradient(w)), w},
			"Var 0 is a constant":    {Sum(w), Const(list(1))},
			"want floats":            {Sum(w), ArgMax(w, 0)},
		} {
			_, err := Grad(args[0], args[1])
			says(t, err, want)
		}
	})
}

func TestAnEagerGradientIsOfTheContentsThen(t *testing.T) {
	ex := executor(t, Eager)
	w, x := ex.Param(list(1, 2)), inputOf(t, ex, list(3, 4))
	y := Sum(Mul(Square(w), x))
	check(t, w.Set(list(7, 7)))
	check(t, x.Set(list(9, 9)))
	holds(t, gradient(t, y, w), 6, 16)
	_, err := Grad(y, x)
	says(t, err, "does not depend on a Param")
}

func TestALazyGradientFollowsWritesAndResizes(t *testing.T) {
	ex := executor(t, LazyFull)
	x, w := ex.Input(tensor.Float32, -1), ex.Param(list(2))
	found, err := Grad(Mean(Mul(Square(x), w)), x, w)
	check(t, err)
	for _, c := range []struct{ x, ofX, ofW []float32 }{
		{[]float32{1, 3}, []float32{2, 6}, []float32{5}},
		{[]float32{3}, []float32{12}, []float32{9}},
		{[]float32{1, 1, 1, 5}, []float32{1, 1, 1, 5}, []float32{7}},
	} {
		check(t, x.Set(list(c.x...)))
		holds(t, found[0], c.ofX...)
		holds(t, found[1], c.ofW...)
	}
}

// Each function has a recipe of several operators, or a gradient of its own.
func TestRecipesMatchFiniteDifferences(t *testing.T) {
	draw := func(seed int64, dims ...int) *Var { return Cast(RandomNormal(seed, dims...), tensor.Float64) }
	channel := func(x *Var, i int) *Var { return Slice(Reshape(x, -1), i, i+3, 0) }
	for name, f := range map[string]func(x *Var) *Var{
		"convolution": func(x *Var) *Var {
			bias := Slice(channel(x, 0), 0, 2, 0)
			y := Conv(x, Slice(x, 0, 2, 2), ConvOptions{Window: Window{Same: true}, Bias: bias})
			return MaxPool(Relu(y), []int{2}, Window{})
		},
		"batch norm": func(x *Var) *Var {
			y, _, _ := BatchNormTraining(x, channel(x, 0), channel(x, 5), 0.1)
			return y
		},
		"its moments": func(x *Var) *Var {
			y, mean, variance := BatchNormTraining(WithLayout(x, tensor.NHWC), channel(x, 0), channel(x, 5), 0.1)
			return Add(Mul(y, mean), variance)
		},
		"attention": func(x *Var) *Var {
			return Attention(x, x, x, AttentionOptions{Mask: Less(draw(2, 4, 4), -0.3)})
		},
		"group norm": func(x *Var) *Var { return GroupNorm(x, 3, channel(x, 1), nil, 0.1) },
		"einsum":     func(x *Var) *Var { return Einsum("abcd,abed->ce", x, Sort(x, 2)) },
		"variance":   func(x *Var) *Var { return Variance(x, 0, 2) },
	} {
		t.Run(name, func(t *testing.T) {
			loss := func(x *Var) *Var { return Sum(Sin(f(x))) }
			x, direction := draw(0, 2, 3, 4, 3), draw(1, 2, 3, 4, 3)
			number := func(v *Var) float64 { return tensor.Data[float64](eval(t, v))[0] }
			at := func(step float64) float64 { return number(loss(Add(x, Mul(direction, step)))) }
			slope, curvature := (at(1e-6)-at(-1e-6))/2e-6, (at(1e-5)-2*at(0)+at(-1e-5))/1e-10
			inEveryMode(t, func(t *testing.T, ex *Executor) {
				w := ex.Param(eval(t, x))
				first := Sum(Mul(gradient(t, loss(w), w), direction))
				second := Sum(Mul(gradient(t, first, w), direction))
				a, b := number(first), number(second)
				if !(math.Abs(a/slope-1) < 1e-6 && math.Abs(b/curvature-1) < 1e-3) {
					t.Errorf("the derivatives are %v and %v, want %v and %v", a, b, slope, curvature)
				}
			})
		})
	}
}

func TestAStepSeesOnlyOldContents(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *Executor) {
		a, b := ex.Param(list(1)), ex.Param(list(1))
		first, got := eval(t, a), []float32{}
		var step *Step
		for range 6 {
			if step == nil || ex.Mode() == Eager {
				var err error
				step, err = NewStep([]Assignment{{To: a, From: b}, {To: b, From: Add(a, b)}}, a)
				check(t, err)
			}
			results, err := step.Run(t.Context())
			check(t, err)
			got = append(got, floats(results[0])...)
		}
		same(t, got, 1, 1, 2, 3, 5, 8)
		same(t, floats(first), 1)
		holds(t, Add(a, b), 34)
	})
}

func TestAStepNamesWhatDoesNotFit(t *testing.T) {
	ex := executor(t, LazyFull)
	w, x := ex.Param(list(1, 2)).Named("w"), ex.Input(tensor.Float32, -1).Named("x")
	step, err := NewStep([]Assignment{{To: w, From: Neg(x)}})
	check(t, err)
	_, err = step.Run(t.Context())
	says(t, err, `"x" has not been written`)
	check(t, x.Set(list(1, 2, 3)))
	_, err = step.Run(t.Context())
	says(t, err, `cannot assign float32[3] to the input "w"`)
	holds(t, w, 1, 2)
}

func TestTune(t *testing.T) {
	model, err := skiff.LoadBytes(onnxtest.Model(17,
		onnxtest.Input("x", tensor.Float32, "n"), onnxtest.OutputOf("y", nil),
		onnxtest.Initializer("a", list(2)), onnxtest.Initializer("b", list(3)),
		onnxtest.Node("Mul", "x a", "h"), onnxtest.Node("Mul", "h b", "y")))
	check(t, err)
	defer model.Close()
	inEveryMode(t, func(t *testing.T, ex *Executor) {
		tunable, err := ex.Tune(model, func(w Weight) bool { return w.Name == "a" })
		check(t, err)
		a, x := tunable.Params()[0], ex.Param(list(1, 10))
		check(t, a.Set(list(5)))
		y := tunable.Call(map[string]*Var{"x": x})["y"]
		holds(t, y, 15, 150)
		holds(t, gradient(t, Sum(y), a), 33)
		holds(t, gradient(t, Sum(Call(model, map[string]*Var{"x": x})["y"]), x), 6, 6)
		_, err = ex.Tune(model, func(Weight) bool { return false })
		says(t, err, "none of the model's 2 weights")
	})
}

func TestEagerTrainingKeepsNoOldTapes(t *testing.T) {
	w := executor(t, Eager).Param(ramp(1000))
	heap := func() uint64 {
		for range 300 {
			check(t, w.Set(eval(t, Sub(w, gradient(t, Mean(Square(w)), w)))))
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	if before, after := heap(), heap(); after > before+200<<10 {
		t.Errorf("the heap grew from %d to %d bytes", before, after)
	}
}

// A model's plan folds the scale into the filters, so it rounds unlike the gradient's.
func TestGradientOfAModelThatEndsInAMaximum(t *testing.T) {
	data := eval(t, RandomNormal(0, 1, 4, 9, 9))
	for _, top := range []func(*Var) *Var{
		func(x *Var) *Var { return Max(x, 2, 3) },
		func(x *Var) *Var { return Maximum(x, 0.1) },
		func(x *Var) *Var { return MaxPool(ToLayout(x, tensor.NHWC), []int{2}, Window{}) },
	} {
		f := func(x *Var) *Var {
			return top(Mul(Conv(x, RandomNormal(1, 8, 4, 3, 3), ConvOptions{}), RandomNormal(2, 8, 1, 1)))
		}
		in := inputOf(t, executor(t, LazyFull), data).Named("x")
		model, err := Compile([]*Var{in}, []*Var{f(in).Named("y")})
		check(t, err)
		defer model.Close()
		want := eval(t, gradient(t, Sum(f(in)), in))
		inEveryMode(t, func(t *testing.T, ex *Executor) {
			x := ex.Param(data)
			y := Call(model, map[string]*Var{"x": x})["y"]
			got := eval(t, gradient(t, Sum(y), x))
			testenv.Near(t, "gradient", got, want, 1e-5)
		})
	}
}

func TestGradientOfAMeanOfMoreThanAHalfFloatCanCount(t *testing.T) {
	w := executor(t, Eager).Param(tensor.Zeros(tensor.Float16, 1<<17))
	holds(t, Cast(Max(gradient(t, Mul(Mean(w), 1024), w)), tensor.Float32), 1.0/128)
}

func TestTheMomentsOfABatchHaveNoLoD(t *testing.T) {
	x, err := tensor.Zeros(tensor.Float32, 2, 2).WithLoD(tensor.LoD{{0, 1, 2}})
	check(t, err)
	y, mean, _ := BatchNormTraining(Const(x), Const(list(1, 1)), Const(list(0, 0)), 1)
	if y.LoD() == nil || mean.LoD() != nil {
		t.Errorf("the result has %v and the mean %v", y.LoD(), mean.LoD())
	}
}

func TestTuneOffersNeitherStatisticsNorScalesOfAResize(t *testing.T) {
	model, err := skiff.LoadBytes(onnxtest.Model(10,
		onnxtest.Input("x", tensor.Float32, 1, 1, 1, 1), onnxtest.OutputOf("y", nil),
		onnxtest.Initializer("gain", list(2)), onnxtest.Initializer("bias", list(3)),
		onnxtest.Initializer("mean", list(0)),
		onnxtest.Initializer("variance", list(1)), onnxtest.Initializer("scales", list(1, 1, 2, 2)),
		onnxtest.Node("BatchNormalization", "x gain bias mean variance", "h"),
		onnxtest.Node("Resize", "h scales", "y")))
	check(t, err)
	defer model.Close()
	var offered []string
	_, err = executor(t, Eager).Tune(model, func(w Weight) bool { offered = append(offered, w.Name); return true })
	check(t, err)
	if !slices.Equal(offered, []string{"gain", "bias"}) {
		t.Errorf("it offered %q", offered)
	}
}
