package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math"
	"os"
	"os/signal"
	"testing"
	"time"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/mpi"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/optim"
	"github.com/skiff/skiff/tensor"
)

// With this variable set, the test binary is a user's program, whose arguments are a
// checkpoint and what happens to it.
const programVariable = "SKIFF_TEST_RANK_PROGRAM"

const lastStep = 8

func TestMain(m *testing.M) {
	if os.Getenv(programVariable) == "" {
		os.Exit(m.Run())
	}
	program := train
	if os.Getenv(modelVariable) != "" {
		program = tune
	}
	if err := program(os.Args[1], os.Args[2]); err != nil {
		log.Fatalf("rank %d of %d stops: %v", mpi.Rank(), mpi.Count(), err)
	}
}

// newTrainer has gradients that fill more than one bucket. Its batches have 5, 5 and 3 rows,
// so that four ranks get uneven shares, and empty ones.
func newTrainer(ex *expr.Executor, data []float32) (*optim.Trainer, error) {
	const width = 1500
	m := nn.NewModule(ex, int64(1+mpi.Rank())) // rank 0's weights must win
	net := nn.Sequential(
		nn.Linear(m.Sub("first"), 4, width), expr.Tanh,
		nn.Linear(m.Sub("wide"), width, width), expr.Tanh,
		nn.Linear(m.Sub("scores"), width, 3),
	)
	x, labels := ex.Input(tensor.Float32, -1, 4), ex.Input(tensor.Int64, -1)
	batches, err := nn.NewBatches(map[*expr.Var]*tensor.Tensor{
		x: tensor.Of(data, -1, 4), labels: tensor.Of([]int64{0, 1, 2, 2, 1, 0, 0, 1, 1, 2, 0, 2, 1}, -1),
	}, 5, 1)
	if err != nil {
		return nil, err
	}
	return optim.NewTrainer(m, func() *expr.Var { return nn.CrossEntropy(net(x), labels) }, optim.TrainerOptions{
		Optimizer: optim.SGD{Momentum: 0.9}, Rate: optim.Constant(0.02), ClipNorm: 1, Batches: batches,
		Groups: []optim.Group{{Params: []*expr.Var{m.Get("scores.bias")}, Optimizer: optim.Adam{}}},
	})
}

func train(checkpoint, event string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ex, err := expr.NewExecutor(expr.LazyFull)
	if err != nil {
		return err
	}
	defer ex.Close()
	data := make([]float32, 13*4)
	for i := range data {
		data[i] = float32(math.Sin(float64(i)))
		if event == "diverge" && mpi.Rank() == 1 {
			data[i] = float32(math.NaN())
		}
	}
	trainer, err := newTrainer(ex, data)
	if err != nil {
		return err
	}
	if err := trainer.Load(checkpoint); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for began := time.Now(); trainer.Steps() < lastStep || event == "wait" && time.Since(began) < time.Minute; {
		loss, err := trainer.Step(ctx)
		if errors.Is(err, context.Canceled) {
			return errors.Join(err, saveLate(trainer, checkpoint))
		}
		if err != nil {
			return err
		}
		if mpi.Rank() == 0 && event == "" {
			fmt.Println("loss", loss)
		}
		if trainer.Steps() != 3 {
			continue
		}
		if event == "leave" && mpi.Rank() == 1 {
			return nil
		}
		if event == "wait" {
			if err := announce(trainer, checkpoint); err != nil {
				return err
			}
		}
	}
	return saveLate(trainer, checkpoint)
}

// announce saves, and then says which processes rank 1 has.
func announce(trainer *optim.Trainer, checkpoint string) error {
	err := errors.Join(trainer.Save(checkpoint), mpi.Barrier())
	if mpi.Rank() == 1 {
		fmt.Println("processes", os.Getpid(), os.Getppid())
	}
	return err
}

// saveLate has rank 0 write after the others have ended.
func saveLate(trainer *optim.Trainer, checkpoint string) error {
	if mpi.Rank() == 0 && mpi.Count() > 1 {
		time.Sleep(200 * time.Millisecond)
	}
	return trainer.Save(checkpoint)
}
