package nn_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

func TestFirstContentsDependOnSeedAndName(t *testing.T) {
	draw := func(seed int64, names ...string) (last []float32) {
		m := newModule(t, expr.Eager, seed)
		for _, name := range names {
			last = floats(t, m.Param(name, nn.Normal(1), 4))
		}
		return last
	}
	w := draw(1, "w")
	if !slices.Equal(w, draw(1, "v", "w")) || slices.Equal(w, draw(2, "w")) || slices.Equal(w, draw(1, "v")) {
		t.Error("want the same numbers for one seed and name, and others otherwise")
	}
}

func TestInitializersHaveTheirVariances(t *testing.T) {
	m := newModule(t, expr.Eager, 1)
	nn.Conv(m, 40, 100, []int{3, 3}, nn.ConvOptions{})
	for name, c := range map[string]struct {
		v    *expr.Var
		want float64
	}{
		"Conv":    {m.Get("weight"), 1.0 / (3 * 360)},
		"Uniform": {m.Param("u", nn.Uniform(3), 30000), 3},
		"Normal":  {m.Param("n", nn.Normal(2), 30000), 4},
		"Xavier":  {m.Param("x", nn.Xavier, 100, 40, 9), 2.0 / (360 + 900)},
		"Kaiming": {m.Param("k", nn.Kaiming, 100, 40, 9), 2.0 / 360},
	} {
		mean, variance := float64(floats(t, expr.Mean(c.v))[0]), float64(floats(t, expr.Variance(c.v))[0])
		if math.Abs(mean) > 0.03*math.Sqrt(c.want) || math.Abs(variance/c.want-1) > 0.03 {
			t.Errorf("%s has mean %v and variance %v, want 0 and %v", name, mean, variance, c.want)
		}
	}
}

func TestDropout(t *testing.T) {
	var first []float32
	for _, mode := range modes {
		m := newModule(t, mode, 1)
		dropout, x := nn.Dropout(m, 0.75), m.Param("x", nn.Constant(1), 10000)
		if dropout(x) != x {
			t.Error("it acts in evaluation mode")
		}
		both := train(t, m, func() *expr.Var { return expr.Concat([]*expr.Var{dropout(x), dropout(x)}, 0) })
		later := train(t, m, func() *expr.Var {
			y := dropout(x)
			gradients, err := expr.Grad(expr.Sum(y), x)
			check(t, err)
			return expr.Concat([]*expr.Var{y, gradients[0]}, 0)
		})
		a, b, c := both[:10000], both[10000:], later[:10000]
		if slices.Equal(a, b) || slices.Equal(a, c) || slices.Equal(b, c) {
			t.Errorf("%v: a mask is used twice", mode)
		}
		if !slices.Equal(later[:10000], later[10000:]) {
			t.Errorf("%v: the gradient has another mask", mode)
		}
		kept := slices.DeleteFunc(slices.Clone(both), func(y float32) bool { return y == 0 })
		if len(kept) < 4750 || len(kept) > 5250 || slices.Min(kept) != 4 || slices.Max(kept) != 4 {
			t.Errorf("%v: %d of 20000 are kept, want a quarter, each as 4", mode, len(kept))
		}
		if first == nil {
			first = both
		} else if !slices.Equal(first, both) {
			t.Errorf("%v draws other numbers than Eager", mode)
		}
	}
}

func TestBatchOfOneKeepsTheRunningVariance(t *testing.T) {
	m := newModule(t, expr.LazyFull, 1)
	norm := nn.BatchNorm(m, 2, nn.BatchNormOptions{})
	train(t, m, func() *expr.Var { return norm(expr.Ones(tensor.Float32, 1, 2)) })
	if got := floats(t, m.Get("running_var")); !slices.Equal(got, []float32{1, 1}) {
		t.Errorf("the running variance is %v", got)
	}
}

func TestRestoreIsAllOrNothing(t *testing.T) {
	m := newModule(t, expr.Eager, 1)
	nn.Linear(m.Sub("fc"), 2, 1)
	before := floats(t, m.Get("fc.weight"))
	f := &tensorfile.File{Tensors: []tensorfile.Named{{Name: "fc.weight", Tensor: tensor.Of([]float32{3, 4}, 1, 2)}}}
	refused(t, m.Restore(f), `"fc.bias" is in the model, but not in the file`)
	f.Tensors = append(f.Tensors, tensorfile.Named{Name: "fc.bias", Tensor: tensor.Zeros(tensor.Float32, 2)})
	refused(t, m.Restore(f), `"fc.bias" is float32[1] in the model, but float32[2] in the file`)
	if !slices.Equal(floats(t, m.Get("fc.weight")), before) {
		t.Error("a file that does not fit changed a weight")
	}
	f.Tensors[1].Tensor = tensor.Zeros(tensor.Float32, 1)
	check(t, m.Restore(f))
	if !slices.Equal(floats(t, m.Sub("fc").Get("weight")), []float32{3, 4}) {
		t.Error("the weight was not restored")
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	x := expr.Ones(tensor.Float32, 2, 3)
	for want, build := range map[string]func(m *nn.Module){
		`"weight" is taken`:               func(m *nn.Module) { nn.Linear(m, 2, 2); nn.Linear(m, 2, 2) },
		`[2, 3], but "fc.weight" wants 4`: func(m *nn.Module) { nn.Linear(m.Sub("fc"), 4, 2)(x) },
		`[2, 3], but "weight" wants 1`:    func(m *nn.Module) { nn.BatchNorm(m, 1, nn.BatchNormOptions{})(x) },
		"the input is nil":                func(m *nn.Module) { nn.LayerNorm(m, 3, nn.NormOptions{})(nil) },
		"positive dimensions":             func(m *nn.Module) { nn.Linear(m, 0, 2) },
		"into 2 groups": func(m *nn.Module) {
			nn.Conv(m, 3, 4, []int{3}, nn.ConvOptions{Groups: 2})
		},
		"into 3 heads": func(m *nn.Module) {
			nn.MultiHeadAttention(m, 8, 3, nn.MultiHeadOptions{})
		},
		"the probability is 1": func(m *nn.Module) { nn.Dropout(m, 1) },
		"epsilon is -1":        func(m *nn.Module) { nn.RMSNorm(m, 3, nn.NormOptions{Epsilon: -1}) },
		"want integers":        func(m *nn.Module) { nn.Embedding(m, 3, 3)(x) },
		"want [batch, steps, features]": func(m *nn.Module) {
			nn.GRU(m, 3, 3, nn.RecurrentOptions{})(x, nil, nn.State{})
		},
		"Input is float32[12, 4], want": func(m *nn.Module) {
			nn.LSTM(m, 4, 3, nn.RecurrentOptions{})(expr.Unsqueeze(x, 0), nil, nn.State{})
		},
		"want one shape":           func(*nn.Module) { nn.SquaredError(x, expr.Ones(tensor.Float32, 3)) },
		"the labels int64[1]":      func(*nn.Module) { nn.CrossEntropy(x, expr.Ints(0)) },
		"only an Input or a Param": func(m *nn.Module) { m.Adopt(expr.Neg(x).Named("w")) },
		"the Vars belong to different": func(m *nn.Module) {
			m.Adopt(newModule(t, expr.Eager, 1).Param("w", nn.Constant(0)))
		},
		`there is no parameter "fc.weight"`: func(m *nn.Module) { m.Sub("fc").Initialize("weight", nn.Xavier) },
		"in training mode already":          func(m *nn.Module) { m.Training(func() { m.Training(func() {}) }) },
	} {
		m := newModule(t, expr.LazyFull, 1)
		refused(t, expr.Try(func() { build(m) }), want)
		if m.IsTraining() {
			t.Errorf("%s: the module is left in training mode", want)
		}
	}
}

func TestIndicesOutOfRangeAreErrors(t *testing.T) {
	for _, mode := range modes {
		for _, index := range []int64{3, -1, -3, -100, math.MaxInt64, math.MinInt64} {
			m := newModule(t, mode, 1)
			indices := m.Executor().Input(tensor.Int64, 2)
			check(t, indices.Set(tensor.Of([]int64{0, index}, 2)))
			loss := nn.CrossEntropy(m.Param("scores", nn.Normal(1), 2, 3), indices)
			embedded := nn.Embedding(m, 3, 2)(indices)
			for _, v := range []*expr.Var{loss, embedded} {
				_, err := v.Eval(t.Context())
				refused(t, err, fmt.Sprintf("the id %d is out of range: want 0 to 2", index))
			}
		}
	}
}

func TestResizedTargetsDoNotBroadcast(t *testing.T) {
	ex := newModule(t, expr.LazyFull, 1).Executor()
	x := ex.Input(tensor.Float32, -1, 2)
	targets := ex.Input(tensor.Float32, -1, 2)
	labels := ex.Input(tensor.Int64, -1)
	losses := []*expr.Var{nn.SquaredError(x, targets), nn.BinaryCrossEntropy(x, targets), nn.CrossEntropy(x, labels)}
	check(t, x.Set(tensor.Zeros(tensor.Float32, 3, 2)))
	check(t, targets.Set(tensor.Zeros(tensor.Float32, 1, 2)))
	check(t, labels.Set(tensor.Zeros(tensor.Int64, 1)))
	for _, loss := range losses {
		_, err := loss.Eval(t.Context())
		refused(t, err, "cannot reshape")
	}
}

// The biases start at zero, and a weight depends on its name alone.
func TestAttentionWithoutBiases(t *testing.T) {
	x := expr.RandomNormal(1, 2, 3, 4)
	with, without := newModule(t, expr.Eager, 1), newModule(t, expr.Eager, 1)
	want := floats(t, nn.MultiHeadAttention(with, 4, 2, nn.MultiHeadOptions{})(x, x, x, expr.AttentionOptions{}))
	attend := nn.MultiHeadAttention(without, 4, 2, nn.MultiHeadOptions{NoBias: true})
	got := floats(t, attend(x, x, x, expr.AttentionOptions{}))
	if !slices.Equal(got, want) || len(without.Params()) != 2 {
		t.Errorf("got %v from %d parameters, want %v from 2", got, len(without.Params()), want)
	}
}
