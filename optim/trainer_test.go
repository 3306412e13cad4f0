package optim_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/optim"
	"github.com/skiff/skiff/tensor"
)

// formula is an update as PyTorch's manual gives it, for one number with two of state.
type formula func(w, g, rate, step float64, state *[2]float64) float64

func sgd(momentum, decay float64, nesterov bool) formula {
	return func(w, g, rate, _ float64, state *[2]float64) float64 {
		g += decay * w
		state[0] = momentum*state[0] + g
		if nesterov {
			return w - rate*(g+momentum*state[0])
		}
		return w - rate*state[0]
	}
}

func adam(b1, b2, epsilon, decay, decoupled float64) formula {
	return func(w, g, rate, step float64, state *[2]float64) float64 {
		g += decay * w
		state[0] = b1*state[0] + (1-b1)*g
		state[1] = b2*state[1] + (1-b2)*g*g
		root := math.Sqrt(state[1] / (1 - math.Pow(b2, step)))
		return w - rate*decoupled*w - rate*state[0]/(1-math.Pow(b1, step))/(root+epsilon)
	}
}

func TestUpdatesFollowTheirFormulas(t *testing.T) {
	for _, c := range []struct {
		options optim.TrainerOptions
		formula formula
	}{
		{optim.TrainerOptions{Optimizer: optim.SGD{}}, sgd(0, 0, false)},
		{optim.TrainerOptions{Optimizer: optim.SGD{}, ClipNorm: 3}, sgd(0, 0, false)},
		{optim.TrainerOptions{Optimizer: optim.SGD{Momentum: 0.9, WeightDecay: 0.1}, ClipValue: 2, ClipNorm: 2.1},
			sgd(0.9, 0.1, false)},
		{optim.TrainerOptions{Optimizer: optim.SGD{Momentum: 0.5, Nesterov: true}}, sgd(0.5, 0, true)},
		{optim.TrainerOptions{Optimizer: optim.Adam{}}, adam(0.9, 0.999, 1e-8, 0, 0)},
		{optim.TrainerOptions{Optimizer: optim.Adam{Betas: [2]float64{0, 0.9}, Epsilon: 0.1, WeightDecay: 0.2}},
			adam(0, 0.9, 0.1, 0.2, 0)},
		{optim.TrainerOptions{Optimizer: optim.AdamW{WeightDecay: 0.2}}, adam(0.9, 0.999, 1e-8, 0, 0.2)},
	} {
		c.options.Rate = optim.StepDecay(0.1, 0.5, 4)
		want, state := []float64{1, -2}, make([][2]float64, 2)
		for step := range 10 {
			g := []float64{math.Exp(want[0]), 2 * want[1]}
			if bound := c.options.ClipValue; bound != 0 {
				g = []float64{min(g[0], bound), max(g[1], -bound)}
			}
			scale := 1.0
			if c.options.ClipNorm != 0 {
				scale = min(c.options.ClipNorm/(math.Hypot(g[0], g[1])+1e-6), 1)
			}
			for i := range want {
				want[i] = c.formula(want[i], g[i]*scale, c.options.Rate(step), float64(step+1), &state[i])
			}
		}
		for _, mode := range modes {
			m := newModule(t, mode)
			a := m.Executor().Param(tensor.Scalar(1.0)).Named("a")
			b := m.Executor().Param(tensor.Scalar(-2.0)).Named("b")
			m.Adopt(a, b)
			loss := func() *expr.Var { return expr.Add(expr.Exp(a), expr.Square(b)) }
			trainer, err := optim.NewTrainer(m, loss, c.options)
			check(t, err)
			(&classifier{Trainer: trainer}).trainTo(t, 10)
			what := fmt.Sprintf("%v, %#v", mode, c.options.Optimizer)
			testenv.Near(t, what, eval(t, expr.Stack([]*expr.Var{a, b}, 0)), tensor.Of(want, 2), 1e-12)
		}
	}
}

func TestSchedules(t *testing.T) {
	for name, c := range map[string]struct {
		schedule optim.Schedule
		want     []float64
	}{
		"StepDecay": {optim.StepDecay(8, 0.5, 2), []float64{8, 8, 4, 4, 2}},
		"Cosine":    {optim.Cosine(5, 1, 3), []float64{5, 4, 2, 1, 1}},
		"Linear":    {optim.Linear(8, 2, 3), []float64{8, 6, 4, 2, 2}},
		"Warmup":    {optim.Warmup(3, optim.StepDecay(8, 0.5, 1)), []float64{2, 4, 6, 8, 4}},
		"no Warmup": {optim.Warmup(0, optim.Constant(3)), []float64{3, 3}},
	} {
		for done, want := range c.want {
			if got := c.schedule(done); math.Abs(got-want) > 1e-12 {
				t.Errorf("%s after %d steps is %v, want %v", name, done, got, want)
			}
		}
	}
	refused(t, expr.Try(func() { optim.Cosine(1, 0, 0) }), "it has 0 steps")
}

func TestModesAgree(t *testing.T) {
	for _, batch := range []int{5, 4} {
		v := variant{4, batch, usual.optimizer}
		want := tensor.Of(v.on(t, newModule(t, expr.Eager)).trainTo(t, 12), -1)
		for _, mode := range modes[1:] {
			c := v.on(t, newModule(t, mode))
			if mode == expr.LazyContent && batch == 4 {
				c.trainTo(t, 2)
				_, err := c.Step(t.Context())
				refused(t, err, "LazyContent fixed its shape")
				continue
			}
			testenv.Near(t, mode.String(), tensor.Of(c.trainTo(t, 12), -1), want, 1e-4)
			if c.built != 1 {
				t.Errorf("%v built the loss %d times", mode, c.built)
			}
		}
	}
}

func TestOnlyChosenParamsChange(t *testing.T) {
	m := newModule(t, expr.LazyFull)
	frozen, w := m.Param("frozen", nn.Constant(3)), m.Sub("head").Param("w", nn.Constant(1))
	options := optim.TrainerOptions{Optimizer: optim.SGD{}, Rate: optim.Constant(1), Params: m.Sub("head").Params()}
	trainer, err := optim.NewTrainer(m, func() *expr.Var { return expr.Mul(frozen, w) }, options)
	check(t, err)
	(&classifier{Trainer: trainer}).trainTo(t, 2)
	testenv.Near(t, "frozen and w", eval(t, expr.Stack([]*expr.Var{frozen, w}, 0)), tensor.Of([]float32{3, -5}, 2), 0)
}

func TestCancellingChangesNothing(t *testing.T) {
	c := newClassifier(t)
	c.trainTo(t, 2)
	_, before := c.saved(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := c.Step(ctx)
	if _, after := c.saved(t); !errors.Is(err, context.Canceled) || after != before {
		t.Errorf("the error is %v, and the state is the same: %v", err, after == before)
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	m := newModule(t, expr.LazyFull)
	w, unused := m.Param("w", nn.Constant(1), 2), m.Param("unused", nn.Constant(1))
	rate, sum := optim.Constant(1), func() *expr.Var { return expr.Sum(w) }
	for want, options := range map[string]optim.TrainerOptions{
		"no optimizer":                {Rate: rate},
		"no schedule":                 {Optimizer: optim.SGD{}},
		"but no Momentum":             {Optimizer: optim.SGD{Nesterov: true}, Rate: rate},
		"AdamW: Betas[1] is 1":        {Optimizer: optim.AdamW{Betas: [2]float64{0.9, 1}}, Rate: rate},
		"ClipNorm is -1":              {Optimizer: optim.SGD{}, Rate: rate, ClipNorm: -1},
		"step 1: the rate is NaN":     {Optimizer: optim.SGD{}, Rate: optim.Constant(math.NaN())},
		"no parameters":               {Optimizer: optim.SGD{}, Rate: rate, Params: m.Sub("misspelt").Params()},
		"lacks Params[1]":             {Optimizer: optim.SGD{}, Rate: rate, Params: []*expr.Var{w, nil}},
		`"unused" is listed twice`:    {Optimizer: optim.SGD{}, Rate: rate, Params: []*expr.Var{unused, unused}},
		`does not depend on "unused"`: {Optimizer: optim.SGD{}, Rate: rate},
	} {
		trainer, err := optim.NewTrainer(m, sum, options)
		if err == nil {
			_, err = trainer.Step(t.Context())
		}
		refused(t, err, want)
	}
	_, err := optim.NewTrainer(m.Sub("part"), sum, optim.TrainerOptions{Optimizer: optim.SGD{}, Rate: rate})
	refused(t, err, "give the outermost")
}

func TestMemoryStaysFlat(t *testing.T) {
	// Batches of 4 leave a smaller one, so the inputs are resized on most steps.
	for _, run := range []struct {
		mode         expr.Mode
		batch, steps int
	}{{expr.LazyFull, 5, 5000}, {expr.LazyFull, 4, 600}, {expr.Eager, 4, 200}} {
		mode, steps := run.mode, run.steps
		c := variant{4, run.batch, usual.optimizer}.on(t, newModule(t, mode))
		live := func(steps int) int64 {
			c.trainTo(t, steps)
			runtime.GC()
			runtime.GC() // pools last through one collection
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		if early, late := live(100), live(steps); late-early > 64<<10 {
			t.Errorf("%v: the heap went from %d to %d bytes in %d steps", mode, early, late, steps)
		}
		runtime.KeepAlive(c)
	}
}

func TestSequenceLayersTakeASmallerLastBatch(t *testing.T) {
	train := func(mode expr.Mode) *tensor.Tensor {
		m := newModule(t, mode)
		words := nn.Embedding(m.Sub("words"), 7, 8)
		block := nn.TransformerBlock(m.Sub("block"), 8, 2, nn.TransformerOptions{Dropout: 0.2})
		lstm := nn.LSTM(m.Sub("lstm"), 8, 4, nn.RecurrentOptions{Bidirectional: true})
		gru := nn.GRU(m.Sub("gru"), 8, 7, nn.RecurrentOptions{})
		ids := m.Executor().Input(tensor.Int64, -1, 3)
		all := expr.Reshape(expr.Mod(expr.Arange(tensor.Int64, 0, 21, 1), 7), -1, 3)
		batches, err := nn.NewBatches(map[*expr.Var]*tensor.Tensor{ids: eval(t, all)}, 3, 1)
		check(t, err)
		trainer, err := optim.NewTrainer(m, func() *expr.Var {
			x, _ := lstm(block(words(ids), expr.AttentionOptions{Causal: true}), nil, nn.State{})
			x, _ = gru(x, nil, nn.State{})
			return nn.CrossEntropy(x, ids)
		}, optim.TrainerOptions{Optimizer: optim.SGD{Momentum: 0.5}, Rate: optim.Constant(0.5), Batches: batches})
		check(t, err)
		return tensor.Of((&classifier{Trainer: trainer}).trainTo(t, 6), -1)
	}
	testenv.Near(t, "the losses", train(expr.LazyFull), train(expr.Eager), 1e-4)
}
