// Command fashion trains a small CNN on Fashion-MNIST, and exports it to ONNX.
//
//	go run ./examples/fashion --data /usr/share/datasets/fashion-mnist --epochs 3 --out model.onnx
//
// The model maps "images", float32[batch, 1, 28, 28] in 0..1, to ten "scores".
// Beside it go a plot of the loss and a checkpoint, from which the same command
// resumes if it was stopped. Under mpiexec, the processes train it together.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/mpi"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/optim"
	"github.com/skiff/skiff/tensor"
)

const (
	batchSize = 64
	seed      = 1
	saveEvery = 100 // steps
)

type settings struct {
	data, out string
	epochs    int
}

// beside returns the name of a file that goes with the model.
func (s settings) beside(suffix string) string {
	return strings.TrimSuffix(s.out, filepath.Ext(s.out)) + suffix
}

func main() {
	log.SetFlags(0)
	var s settings
	flag.StringVar(&s.data, "data", "/usr/share/datasets/fashion-mnist", "the `folder` of IDX files, gzipped or not")
	flag.IntVar(&s.epochs, "epochs", 3, "passes over the data")
	flag.StringVar(&s.out, "out", "model.onnx", "the `file` to export to")
	flag.Parse()
	if flag.NArg() > 0 || s.epochs < 1 || s.epochs > 1e6 {
		log.Print("want only flags, and from one to a million epochs")
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, s, os.Stdout); err != nil {
		log.Fatal("fashion: ", err)
	}
}

func network(m *nn.Module) nn.Layer {
	conv := nn.ConvOptions{Window: expr.Window{Pads: []int{1}}, NoBias: true}
	pool := nn.MaxPool([]int{2}, expr.Window{})
	return nn.Sequential(
		nn.Conv(m.Sub("conv1"), 1, 32, []int{3, 3}, conv),
		nn.BatchNorm(m.Sub("norm1"), 32, nn.BatchNormOptions{}),
		expr.Relu,
		pool,

		nn.Conv(m.Sub("conv2"), 32, 64, []int{3, 3}, conv),
		nn.BatchNorm(m.Sub("norm2"), 64, nn.BatchNormOptions{}),
		expr.Relu,
		pool,

		nn.Flatten,
		nn.Linear(m.Sub("hidden"), 64*7*7, 128),
		expr.Relu,
		nn.Dropout(m, 0.2),
		nn.Linear(m.Sub("scores"), 128, classes),
	)
}

// scaled turns bytes into 0..1.
func scaled(pixels *expr.Var) *expr.Var { return expr.Div(expr.Cast(pixels, tensor.Float32), 255) }

func run(ctx context.Context, s settings, results io.Writer) error {
	if _, err := os.Stat(filepath.Dir(s.out)); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	training, err := readSet(s.data, "train")
	if err != nil {
		return err
	}
	test, err := readSet(s.data, "t10k")
	if err != nil {
		return err
	}
	ex, err := expr.NewExecutor(expr.LazyFull)
	if err != nil {
		return err
	}
	defer ex.Close()
	m := nn.NewModule(ex, seed)
	net := network(m)
	if err := train(ctx, s, m, net, training); err != nil {
		return err
	}
	if mpi.Rank() != 0 {
		return nil
	}

	images := ex.Input(tensor.Float32, -1, 1, side, side).Named("images")
	model, err := expr.Compile([]*expr.Var{images}, []*expr.Var{net(images).Named("scores")})
	if err != nil {
		return err
	}
	defer model.Close()
	if err := model.ExportONNX(s.out); err != nil {
		return err
	}
	share, err := accuracy(ctx, model, test)
	if err == nil {
		fmt.Fprintf(results, "test accuracy %.2f%%; wrote %s and %s\n", 100*share, s.out, s.beside(".loss.svg"))
	}
	return err
}

func train(ctx context.Context, s settings, m *nn.Module, net nn.Layer, data set) error {
	pixels := m.Executor().Input(tensor.Uint8, -1, 1, side, side)
	labels := m.Executor().Input(tensor.Uint8, -1)
	feeds := map[*expr.Var]*tensor.Tensor{pixels: data.images, labels: data.labels}
	batches, err := nn.NewBatches(feeds, batchSize, seed)
	if err != nil {
		return err
	}
	steps := s.epochs * batches.PerEpoch()
	objective := func() *expr.Var { return nn.CrossEntropy(net(scaled(pixels)), labels) }
	trainer, err := optim.NewTrainer(m, objective, optim.TrainerOptions{
		Optimizer: optim.AdamW{WeightDecay: 0.01},
		Rate:      optim.Warmup(steps/20, optim.Cosine(2e-3, 0, steps-steps/20)),
		Batches:   batches,
	})
	if err != nil {
		return err
	}

	checkpoint := s.beside(".checkpoint.safetensors")
	switch err := trainer.Load(checkpoint); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return fmt.Errorf("%w; delete it to start again", err)
	case trainer.Steps() > steps:
		return fmt.Errorf("%s is past epoch %d; delete it to start again", checkpoint, s.epochs)
	case mpi.Rank() == 0:
		log.Printf("resuming after step %d, from %s", trainer.Steps(), checkpoint)
	}
	losses := readCurve(s, trainer.Steps())
	save := func() error {
		if mpi.Rank() != 0 {
			return nil
		}
		return errors.Join(losses.write(s), trainer.Save(checkpoint))
	}
	for began := time.Now(); trainer.Steps() < steps; {
		loss, err := trainer.Step(ctx)
		if errors.Is(err, context.Canceled) {
			return errors.Join(errors.New("interrupted; run the same command to resume"), save())
		}
		if err != nil {
			return err
		}
		losses = append(losses, loss)
		if done := trainer.Steps(); done%saveEvery == 0 && done < steps && mpi.Rank() == 0 {
			epoch := (done-1)/batches.PerEpoch() + 1
			recent := losses.mean(len(losses)-saveEvery, len(losses))
			elapsed := time.Since(began).Round(time.Second)
			log.Printf("epoch %d/%d  step %d/%d  loss %.4f  %v", epoch, s.epochs, done, steps, recent, elapsed)
			if err := save(); err != nil {
				return err
			}
		}
	}
	return save()
}

// accuracy returns the share of the images whose greatest score is at their label.
func accuracy(ctx context.Context, model *skiff.Model, data set) (float64, error) {
	var right int64
	rows := data.labels.Shape().At(0)
	for from := 0; from < rows; from += batchSize {
		to := min(from+batchSize, rows)
		images := scaled(expr.Const(data.images.Slice(from, to)))
		scores := expr.Call(model, map[string]*expr.Var{"images": images})["scores"]
		labels := expr.Cast(expr.Const(data.labels.Slice(from, to)), tensor.Int64)
		isRight := expr.Equal(expr.ArgMax(scores, 1), labels)
		count, err := expr.Sum(isRight).Eval(ctx)
		if err != nil {
			return 0, err
		}
		right += tensor.Data[int64](count)[0]
	}
	return float64(right) / float64(rows), nil
}
