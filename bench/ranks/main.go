// Command ranks times the steps of a small transformer on made-up data, with one thread in each
// process. bench/ranks/run starts it alone and under mpiexec, on the same global batch.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/tools/measure"
	"github.com/skiff/skiff/mpi"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/optim"
	"github.com/skiff/skiff/tensor"
)

const (
	vocabulary, classes  = 1000, 10
	length, width, heads = 64, 128, 4
)

func main() {
	log.SetFlags(0)
	batch := flag.Int("batch", 64, "the rows of a step, over all the ranks")
	steps := flag.Int("steps", 30, "steps to take")
	flag.Parse()
	if *batch < 1 || *steps < 1 {
		log.Fatal("want at least one row and one step")
	}
	if err := run(*batch, *steps); err != nil {
		log.Fatal(err)
	}
}

// network is the transformer of bench/training.
func network(m *nn.Module) nn.Layer {
	words := nn.Embedding(m.Sub("words"), vocabulary, width)
	positions := m.Param("positions", nn.Normal(0.1), length, width)
	options := nn.TransformerOptions{Activation: expr.Gelu}
	first := nn.TransformerBlock(m.Sub("first"), width, heads, options)
	second := nn.TransformerBlock(m.Sub("second"), width, heads, options)
	scores := nn.Linear(m.Sub("scores"), width, classes)
	return func(ids *expr.Var) *expr.Var {
		x := first(expr.Add(words(ids), positions), expr.AttentionOptions{})
		return scores(expr.Mean(second(x, expr.AttentionOptions{}), 1))
	}
}

func randomIntegers(limit int64, dims ...int) *tensor.Tensor {
	random := rand.New(rand.NewPCG(1, uint64(limit)))
	t := tensor.Zeros(tensor.Int64, dims...)
	for i := range tensor.Data[int64](t) {
		tensor.Data[int64](t)[i] = random.Int64N(limit)
	}
	return t
}

func run(batch, steps int) error {
	ex, err := expr.NewExecutor(expr.LazyFull, skiff.WithThreads(1))
	if err != nil {
		return err
	}
	defer ex.Close()
	m := nn.NewModule(ex, 1)
	net := network(m)
	ids, labels := ex.Input(tensor.Int64, -1, length), ex.Input(tensor.Int64, -1)
	batches, err := nn.NewBatches(map[*expr.Var]*tensor.Tensor{
		ids: randomIntegers(vocabulary, 8*batch, length), labels: randomIntegers(classes, 8*batch),
	}, batch, 1)
	if err != nil {
		return err
	}
	objective := func() *expr.Var { return nn.CrossEntropy(net(ids), labels) }
	trainer, err := optim.NewTrainer(m, objective, optim.TrainerOptions{
		Optimizer: optim.AdamW{WeightDecay: 0.1}, Rate: optim.Constant(1e-4), ClipNorm: 1, Batches: batches,
	})
	if err != nil {
		return err
	}
	var loss float64
	times := make([]float64, steps)
	for step := range times {
		began := time.Now()
		loss, err = trainer.Step(context.Background())
		if err != nil {
			return err
		}
		times[step] = measure.Milliseconds(time.Since(began))
	}
	if mpi.Rank() != 0 {
		return nil
	}
	var gradientBytes int
	for _, param := range m.Params() {
		gradientBytes += 4 * param.Shape().Size()
	}
	slices.Sort(times)
	fmt.Printf("%.2f ms a step; ranks: %d; last loss: %.6f; bytes of gradients: %d\n",
		times[steps/2], mpi.Count(), loss, gradientBytes)
	return nil
}
