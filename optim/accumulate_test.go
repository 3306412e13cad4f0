package optim_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/base/ranks"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/optim"
	"github.com/skiff/skiff/tensor"
)

// job is a classifier of twelve rows, some of whose labels are ignored.
type job struct {
	mode expr.Mode
	// cuts, if set, has Feed give the rows between two of them, in turn. If not, there are Batches.
	cuts              []int
	batch, accumulate int
	norm              bool
	dropout           float64
	// beforeFeed may make Feed fail.
	beforeFeed func(batch int) error
}

var jobLabels = []int64{0, 1, -100, 2, -100, -100, 1, 0, 2, 2, -100, 1}

func (j job) on(t *testing.T, world ranks.Group) *classifier {
	t.Helper()
	m := newModule(t, j.mode)
	rows := expr.Sin(expr.Reshape(expr.Arange(tensor.Float32, 0, 36, 1), 12, 3))
	c := &classifier{module: m, x: eval(t, rows).Clone(), labels: tensor.Of(jobLabels, 12).Clone()}
	layers := []nn.Layer{nn.Linear(m.Sub("hidden"), 3, 5), expr.Tanh, nn.Dropout(m, j.dropout)}
	if j.norm {
		layers = append(layers, nn.BatchNorm(m.Sub("norm"), 5, nn.BatchNormOptions{}))
	}
	net := nn.Sequential(append(layers, nn.Linear(m.Sub("scores"), 5, 3))...)
	x, labels := m.Executor().Input(tensor.Float32, -1, 3), m.Executor().Input(tensor.Int64, -1)
	lossOptions := nn.CrossEntropyOptions{Ignore: []int{-100}}
	options := optim.TrainerOptions{
		Optimizer: optim.SGD{Momentum: 0.9}, Rate: optim.Linear(0.3, 0.1, 10), ClipNorm: 0.5, Accumulate: j.accumulate,
	}
	var err error
	if j.cuts == nil {
		options.Batches, err = nn.NewBatches(map[*expr.Var]*tensor.Tensor{x: c.x, labels: c.labels}, j.batch, 2)
		check(t, err)
		options.Weight = func() *expr.Var { return lossOptions.TotalWeight(labels) }
	} else {
		options.Feed = j.feeder(c, x, labels)
	}
	loss := func() *expr.Var { return nn.CrossEntropyWith(net(x), labels, lossOptions) }
	c.Trainer, err = optim.NewTrainerAmong(world, m, loss, options)
	check(t, err)
	return c
}

func (j job) feeder(c *classifier, x, labels *expr.Var) func(int) (float64, error) {
	return func(batch int) (weight float64, err error) {
		if j.beforeFeed != nil {
			err = j.beforeFeed(batch)
		}
		at := batch % (len(j.cuts) - 1)
		from, to := j.cuts[at], j.cuts[at+1]
		for _, label := range jobLabels[from:to] {
			if label != -100 {
				weight++
			}
		}
		return weight, errors.Join(err, x.Set(c.x.Slice(from, to)), labels.Set(c.labels.Slice(from, to)))
	}
}

// weights returns all the parameters and float buffers in one list.
func (c *classifier) weights(t *testing.T) *tensor.Tensor {
	var all []float32
	for _, v := range append(c.module.Params(), c.module.Buffers()[1:]...) {
		all = append(all, tensor.Data[float32](eval(t, v))...)
	}
	return tensor.Of(all, -1)
}

// The third batch has no label that counts.
var unevenCuts = []int{0, 1, 4, 6, 12}

func TestAccumulationEqualsOneLargeBatch(t *testing.T) {
	large := job{mode: expr.LazyFull, batch: 12}.on(t, ranks.Alone{})
	want := tensor.Of(large.trainTo(t, 8), -1)
	for _, j := range []job{
		{mode: expr.LazyFull, batch: 5, accumulate: 3},
		{mode: expr.LazyContent, batch: 1, accumulate: 12},
		{mode: expr.Eager, batch: 5, accumulate: 3},
		{mode: expr.LazyFull, cuts: unevenCuts, accumulate: 4},
		{mode: expr.Eager, cuts: unevenCuts, accumulate: 4},
	} {
		c := j.on(t, ranks.Alone{})
		testenv.Near(t, fmt.Sprintf("the losses of %+v", j), tensor.Of(c.trainTo(t, 8), -1), want, 1e-5)
		testenv.Near(t, fmt.Sprintf("the weights of %+v", j), c.weights(t), large.weights(t), 1e-5)
	}
}

func TestStepWithNoWeightOnlyCounts(t *testing.T) {
	for _, accumulate := range []int{1, 2} {
		c := job{mode: expr.LazyFull, cuts: []int{4, 5, 6}, accumulate: accumulate}.on(t, ranks.Alone{})
		before := c.weights(t)
		if losses := c.trainTo(t, 2); losses[0] != 0 || losses[1] != 0 {
			t.Errorf("the losses are %v", losses)
		}
		testenv.Near(t, "the weights", c.weights(t), before, 0)
	}
}

func TestAccumulationResumesAndUndoesAnUnfinishedStep(t *testing.T) {
	j := job{mode: expr.LazyFull, cuts: []int{0, 4, 9, 12}, accumulate: 3, norm: true, dropout: 0.3}
	whole := j.on(t, ranks.Alone{})
	whole.trainTo(t, 2)
	path, atTwo := whole.saved(t)
	whole.trainTo(t, 5)
	_, want := whole.saved(t)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	unreadable := errors.New("unreadable")
	troubles := []func() error{func() error { return unreadable }, func() error { cancel(); return nil }}
	j.beforeFeed = func(batch int) error {
		if batch != 8 || len(troubles) == 0 {
			return nil
		}
		trouble := troubles[0]
		troubles = troubles[1:]
		return trouble()
	}
	resumed := j.on(t, ranks.Alone{})
	check(t, resumed.Load(path))
	for _, cause := range []error{unreadable, context.Canceled} {
		_, err := resumed.Step(ctx)
		if _, state := resumed.saved(t); !errors.Is(err, cause) || state != atTwo {
			t.Errorf("the error is %v, want %v; the state is the same: %v", err, cause, state == atTwo)
		}
	}
	resumed.trainTo(t, 5)
	if _, got := resumed.saved(t); got != want {
		t.Error("resuming ends in another state")
	}
	j.accumulate = 1
	refused(t, j.on(t, ranks.Alone{}).Load(path), "an Accumulate of 3, but that is 1")
}
