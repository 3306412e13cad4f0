package optim_test

import (
	"context"
	"fmt"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/optim"
	"github.com/skiff/skiff/tensor"
)

// Adagrad divides each gradient by the root of the sum of its squares so far.
type Adagrad struct{}

func (Adagrad) Name() string                          { return "Adagrad" }
func (Adagrad) Validate() error                       { return nil }
func (Adagrad) Slots() []string                       { return []string{"sum"} }
func (Adagrad) Factors(_ int, rate float64) []float64 { return []float64{rate} }

func (Adagrad) Update(param, gradient *expr.Var, slots, factors []*expr.Var) (*expr.Var, []*expr.Var) {
	sum := expr.Add(slots[0], expr.Square(gradient))
	direction := expr.Div(gradient, expr.Add(expr.Sqrt(sum), 1e-10))
	return expr.Sub(param, expr.Mul(direction, factors[0])), []*expr.Var{sum}
}

// This finds the least (w - 3)² with an optimizer of its own.
func ExampleOptimizer() {
	ctx := context.Background()
	ex, err := expr.NewExecutor(expr.LazyFull)
	exitOn(err)
	defer ex.Close()
	m := nn.NewModule(ex, 1)
	w := m.Param("w", nn.Constant(0))
	loss := func() *expr.Var { return expr.Square(expr.Sub(w, 3)) }
	trainer, err := optim.NewTrainer(m, loss, optim.TrainerOptions{Optimizer: Adagrad{}, Rate: optim.Constant(1)})
	exitOn(err)
	for trainer.Steps() < 100 {
		_, err := trainer.Step(ctx)
		exitOn(err)
	}
	found, err := w.Eval(ctx)
	exitOn(err)
	fmt.Printf("%.2f\n", tensor.Data[float32](found)[0])
	// Output: 3.00
}

// This decays the matrix and not the bias, and makes each step of two batches that are made as they are needed.
func ExampleGroup() {
	ex, err := expr.NewExecutor(expr.LazyFull)
	exitOn(err)
	defer ex.Close()
	m := nn.NewModule(ex, 1)
	net := nn.Linear(m, 1, 2)
	x, labels := ex.Input(tensor.Float32, -1, 1), ex.Input(tensor.Int64, -1)

	var vectors []*expr.Var
	for _, param := range m.Params() {
		if param.Rank() < 2 {
			vectors = append(vectors, param)
		}
	}
	options := nn.CrossEntropyOptions{Ignore: []int{-100}, Smoothing: 0.1}
	loss := func() *expr.Var { return nn.CrossEntropyWith(net(x), labels, options) }
	trainer, err := optim.NewTrainer(m, loss, optim.TrainerOptions{
		Optimizer:  optim.AdamW{WeightDecay: 0.01},
		Groups:     []optim.Group{{Params: vectors, Optimizer: optim.AdamW{}}},
		Rate:       optim.Linear(0.1, 0, 200),
		Accumulate: 2,
		Feed: func(batch int) (float64, error) {
			class := int64(batch % 2)
			if err := x.Set(tensor.Of([]float32{float32(2*class - 1), 0}, 2, 1)); err != nil {
				return 0, err
			}
			return 1, labels.Set(tensor.Of([]int64{class, -100}, 2)) // one label counts
		},
	})
	exitOn(err)
	var last float64
	for trainer.Steps() < 200 {
		last, err = trainer.Step(context.Background())
		exitOn(err)
	}
	fmt.Printf("%.2f\n", last) // the least possible is the entropy of the targets 0.95 and 0.05
	// Output: 0.20
}
