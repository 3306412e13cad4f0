package optim_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/optim"
	"github.com/skiff/skiff/tensor"
)

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// This learns exclusive or, saves a checkpoint, and exports the model.
func Example() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "training")
	exitOn(err)
	defer func() { exitOn(os.RemoveAll(folder)) }()
	points, answers := tensor.Of([]float32{0, 0, 0, 1, 1, 0, 1, 1}, 4, 2), tensor.Of([]int64{0, 1, 1, 0}, 4)

	ex, err := expr.NewExecutor(expr.LazyFull)
	exitOn(err)
	defer ex.Close()
	m := nn.NewModule(ex, 1)
	net := nn.Sequential(nn.Linear(m.Sub("hidden"), 2, 16), expr.Tanh, nn.Linear(m.Sub("scores"), 16, 2))

	x, labels := ex.Input(tensor.Float32, -1, 2).Named("x"), ex.Input(tensor.Int64, -1)
	batches, err := nn.NewBatches(map[*expr.Var]*tensor.Tensor{x: points, labels: answers}, 2, 1)
	exitOn(err)
	objective := func() *expr.Var { return nn.CrossEntropy(net(x), labels) }
	trainer, err := optim.NewTrainer(m, objective, optim.TrainerOptions{
		Optimizer: optim.AdamW{WeightDecay: 0.01},
		Rate:      optim.Warmup(10, optim.Cosine(0.05, 0, 290)),
		Batches:   batches,
	})
	exitOn(err)
	for trainer.Steps() < 300 {
		_, err := trainer.Step(ctx)
		exitOn(err)
	}
	exitOn(trainer.Save(filepath.Join(folder, "checkpoint.safetensors")))

	model, err := expr.Compile([]*expr.Var{x}, []*expr.Var{expr.ArgMax(net(x), 1).Named("class")})
	exitOn(err)
	defer model.Close()
	exitOn(model.ExportONNX(filepath.Join(folder, "model.onnx")))
	outputs, err := model.Run(ctx, map[string]*tensor.Tensor{"x": points})
	exitOn(err)
	fmt.Println(tensor.Data[int64](outputs["class"]))
	// Output: [0 1 1 0]
}
