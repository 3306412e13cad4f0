package optim_test

import (
	"fmt"
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/optim"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

func TestGroupsFollowTheirOwnFormulas(t *testing.T) {
	rates := []float64{0.1, 0.1, 0.02, 0.3}
	formulas := []formula{
		adam(0.9, 0.999, 1e-8, 0, 0.5), adam(0.9, 0.999, 1e-8, 0, 0),
		adam(0.9, 0.999, 1e-8, 0, 0.5), sgd(0.5, 0, false),
	}
	want := []float64{1, 1, 1, 1}
	for i := range want {
		var state [2]float64
		for step := range 5 {
			want[i] = formulas[i](want[i], 2*want[i], rates[i], float64(step+1), &state)
		}
	}
	for _, mode := range modes {
		m := newModule(t, mode)
		for i := range want {
			m.Adopt(m.Executor().Param(tensor.Scalar(1.0)).Named(fmt.Sprint(i)))
		}
		w := m.Params()
		loss := func() *expr.Var { return expr.Sum(expr.Square(expr.Stack(w, 0))) }
		trainer, err := optim.NewTrainer(m, loss, optim.TrainerOptions{
			Optimizer: optim.AdamW{WeightDecay: 0.5}, Rate: optim.Constant(rates[0]),
			Groups: []optim.Group{
				{Params: w[3:], Optimizer: optim.SGD{Momentum: 0.5}, Rate: optim.Constant(rates[3])},
				{Params: w[1:2], Optimizer: optim.AdamW{}},
				{},
				{Params: w[2:3], Rate: optim.Constant(rates[2])},
			},
		})
		check(t, err)
		c := &classifier{Trainer: trainer}
		c.trainTo(t, 5)
		testenv.Near(t, mode.String(), eval(t, expr.Stack(w, 0)), tensor.Of(want, 4), 1e-12)

		path, _ := c.saved(t)
		f, err := tensorfile.Read(path)
		check(t, err)
		if f.Metadata["optimizer"] != "AdamW+SGD" || f.Get("optimizer/momentum_buffer/3") == nil {
			t.Errorf("the checkpoint has %v", f.Metadata)
		}
	}
}

func TestOwnOptimizerResumesWithItsSlots(t *testing.T) {
	v := variant{4, 4, Adagrad{}}
	whole, resumed := v.on(t, newModule(t, expr.LazyFull)), v.on(t, newModule(t, expr.LazyFull))
	whole.trainTo(t, 3)
	path, _ := whole.saved(t)
	check(t, resumed.Load(path))
	whole.trainTo(t, 6)
	resumed.trainTo(t, 6)
	_, want := whole.saved(t)
	if _, got := resumed.saved(t); got != want {
		t.Error("resuming ends in another state")
	}
	refused(t, newClassifier(t).Load(path), `trained with "Adagrad"`)
}

// faulty is an optimizer with a mistake in each method that has a field set.
type faulty struct {
	Adagrad
	slots []string
	grows bool
}

func (o faulty) Slots() []string { return append([]string{"sum"}, o.slots...) }

func (o faulty) Factors(step int, rate float64) []float64 {
	if o.grows && rate != 0 {
		return []float64{rate, float64(step)}
	}
	return []float64{rate}
}

func TestMistakesInGroupsFeedsAndOptimizers(t *testing.T) {
	m := newModule(t, expr.LazyFull)
	w, frozen := m.Param("w", nn.Constant(1), 2), m.Param("frozen", nn.Constant(1))
	weighing := func(weight float64) func(int) (float64, error) {
		return func(int) (float64, error) { return weight, nil }
	}
	group := func(params ...*expr.Var) optim.Group { return optim.Group{Params: params} }
	for want, options := range map[string]optim.TrainerOptions{
		`Groups[1]: "w" is in a group already`:  {Groups: []optim.Group{group(w), group(w)}},
		"Groups[0]: its Params[0] is not among": {Groups: []optim.Group{group(frozen)}},
		"want distinct names":                   {Optimizer: faulty{slots: []string{"sum"}}},
		`must return "w" and its 2 slots`:       {Optimizer: faulty{slots: []string{"other"}}},
		"gave 2 factors, but 1 at first":        {Optimizer: faulty{grows: true}},
		"Accumulate of -1":                      {Accumulate: -1},
		"neither Batches nor Feed":              {Accumulate: 2},
		"both Batches and Feed":                 {Feed: weighing(1), Batches: &nn.Batches{}},
		"both Feed and Weight":                  {Feed: weighing(1), Weight: func() *expr.Var { return w }},
		"batch 0: its weight is -1":             {Feed: weighing(-1)},
		"not one number":                        {Weight: func() *expr.Var { return w }},
	} {
		options.Params = []*expr.Var{w}
		options.Rate = optim.Constant(1)
		if options.Optimizer == nil {
			options.Optimizer = optim.SGD{}
		}
		trainer, err := optim.NewTrainer(m, func() *expr.Var { return expr.Sum(w) }, options)
		if err == nil {
			_, err = trainer.Step(t.Context())
		}
		refused(t, err, want)
	}
}
