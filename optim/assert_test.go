package optim_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/optim"
	"github.com/skiff/skiff/tensor"
)

var modes = []expr.Mode{expr.Eager, expr.LazyContent, expr.LazyFull}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the error is %v, want one with %q", err, want)
	}
}

func newModule(t *testing.T, mode expr.Mode, options ...skiff.Option) *nn.Module {
	t.Helper()
	ex, err := expr.NewExecutor(mode, options...)
	check(t, err)
	t.Cleanup(func() { check(t, ex.Close()) })
	return nn.NewModule(ex, 1)
}

func eval(t *testing.T, v *expr.Var) *tensor.Tensor {
	t.Helper()
	result, err := v.Eval(t.Context())
	check(t, err)
	return result
}

// classifier has every kind of state: running statistics, dropout, moments, a
// schedule, and shuffled batches of which the last may be smaller.
type classifier struct {
	*optim.Trainer
	module    *nn.Module
	x, labels *tensor.Tensor
	built     int // how often the loss was called
}

type variant struct {
	hidden, batch int
	optimizer     optim.Optimizer
}

var usual = variant{hidden: 4, batch: 4, optimizer: optim.AdamW{WeightDecay: 0.01}}

func (v variant) on(t *testing.T, m *nn.Module) *classifier {
	t.Helper()
	rows := expr.Sin(expr.Reshape(expr.Arange(tensor.Float32, 0, 30, 1), 10, 3))
	c := &classifier{module: m, x: eval(t, rows).Clone(), labels: eval(t, expr.ArgMax(rows, 1)).Clone()}
	net := nn.Sequential(
		nn.LinearNoBias(m.Sub("hidden"), 3, v.hidden), nn.BatchNorm(m.Sub("norm"), v.hidden, nn.BatchNormOptions{}),
		expr.Tanh, nn.Dropout(m, 0.25), nn.Linear(m.Sub("scores"), v.hidden, 3),
	)
	x, labels := m.Executor().Input(tensor.Float32, -1, 3), m.Executor().Input(tensor.Int64, -1)
	batches, err := nn.NewBatches(map[*expr.Var]*tensor.Tensor{x: c.x, labels: c.labels}, v.batch, 2)
	check(t, err)
	loss := func() *expr.Var {
		c.built++
		return nn.CrossEntropy(net(x), labels)
	}
	c.Trainer, err = optim.NewTrainer(m, loss, optim.TrainerOptions{
		Optimizer: v.optimizer, Rate: optim.Warmup(3, optim.Cosine(0.05, 0.01, 100)), ClipNorm: 1, Batches: batches,
	})
	check(t, err)
	return c
}

func newClassifier(t *testing.T) *classifier { return usual.on(t, newModule(t, expr.LazyFull)) }

func (c *classifier) trainTo(t *testing.T, steps int) (losses []float32) {
	t.Helper()
	for c.Steps() < steps {
		loss, err := c.Step(t.Context())
		check(t, err)
		losses = append(losses, float32(loss))
	}
	return losses
}

// saved returns the path and the bytes of a new checkpoint.
func (c *classifier) saved(t *testing.T) (path, contents string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "checkpoint")
	check(t, c.Save(path))
	return path, read(t, path)
}

func read(t *testing.T, path string) string {
	t.Helper()
	contents, err := os.ReadFile(path)
	check(t, err)
	return string(contents)
}
