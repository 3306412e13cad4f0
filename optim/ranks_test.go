package optim_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/base/ranks"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/optim"
	"github.com/skiff/skiff/tensor"
)

// goroutine is a rank that needs no MPI. Package mpi has the tests with real ones.
type goroutine struct {
	rank int
	// mail has a channel for each receiver and sender.
	mail [][]chan any
}

func (g goroutine) Rank() int  { return g.rank }
func (g goroutine) Count() int { return len(g.mail) }

func (g goroutine) SumFloat32(parts ...[]float32) error { return sumAmong(g, parts) }
func (g goroutine) SumFloat64(parts ...[]float64) error { return sumAmong(g, parts) }

func (g goroutine) Broadcast(from int, parts ...[]byte) error {
	spread(parts, gather(g, parts)[from])
	return nil
}

func gather[T any](g goroutine, parts [][]T) (all [][]T) {
	for _, to := range g.mail {
		to[g.rank] <- slices.Concat(parts...)
	}
	for _, from := range g.mail[g.rank] {
		all = append(all, (<-from).([]T))
	}
	return all
}

func spread[T any](parts [][]T, joined []T) {
	for _, part := range parts {
		joined = joined[copy(part, joined):]
	}
}

func sumAmong[T float32 | float64](g goroutine, parts [][]T) error {
	all := gather(g, parts)
	for _, other := range all[1:] {
		for i, x := range other {
			all[0][i] += x
		}
	}
	spread(parts, all[0])
	return nil
}

// team is one job on several ranks.
type team []*classifier

func newMail(count int) [][]chan any {
	mail := make([][]chan any, count)
	for rank := range mail {
		for range count {
			mail[rank] = append(mail[rank], make(chan any, 2))
		}
	}
	return mail
}

func newTeam(t *testing.T, jobs ...job) (all team) {
	mail := newMail(len(jobs))
	for rank, j := range jobs {
		all = append(all, j.on(t, goroutine{rank, mail}))
	}
	return all
}

func (j job) among(t *testing.T, count int) team {
	return newTeam(t, slices.Repeat([]job{j}, count)...)
}

// each returns the errors of all the ranks.
func (all team) each(do func(rank int, c *classifier) error) []error {
	errs := make([]error, len(all))
	var running sync.WaitGroup
	for rank, c := range all {
		running.Go(func() { errs[rank] = do(rank, c) })
	}
	running.Wait()
	return errs
}

func (all team) step(ctx context.Context) (losses []float64, errs []error) {
	losses = make([]float64, len(all))
	errs = all.each(func(rank int, c *classifier) (err error) {
		losses[rank], err = c.Step(ctx)
		return err
	})
	return losses, errs
}

func (all team) load(path string) []error {
	return all.each(func(rank int, c *classifier) error {
		if rank != 0 {
			return c.Load("a disk that this rank lacks")
		}
		return c.Load(path)
	})
}

// trainTo also checks that the ranks have the very same losses and weights.
func (all team) trainTo(t *testing.T, steps int) *tensor.Tensor {
	t.Helper()
	var curve []float32
	for all[0].Steps() < steps {
		losses, errs := all.step(t.Context())
		check(t, errors.Join(errs...))
		if slices.Min(losses) != slices.Max(losses) {
			t.Fatalf("the ranks' losses are %v", losses)
		}
		curve = append(curve, float32(losses[0]))
	}
	for rank, c := range all {
		testenv.Near(t, fmt.Sprint("the weights of rank ", rank), c.weights(t), all[0].weights(t), 0)
	}
	return tensor.Of(curve, -1)
}

func TestRanksMatchOneProcess(t *testing.T) {
	for _, j := range []job{
		{mode: expr.LazyFull, batch: 5}, // the last batch has two rows, so some shares are empty
		{mode: expr.Eager, batch: 5, accumulate: 2},
		{mode: expr.LazyFull, cuts: unevenCuts, accumulate: 3, dropout: 0.3},
		{mode: expr.LazyFull, cuts: unevenCuts, dropout: 0.3},
	} {
		alone := j.on(t, ranks.Alone{})
		want := tensor.Of(alone.trainTo(t, 7), -1)
		for _, count := range []int{2, 4} {
			all := j.among(t, count)
			all[1].module.Initialize("hidden.weight", nn.Constant(7))
			what := fmt.Sprintf("%d ranks of %+v", count, j)
			testenv.Near(t, what, all.trainTo(t, 7), want, 1e-5)
			testenv.Near(t, what, all[0].weights(t), alone.weights(t), 1e-5)
		}
	}
}

// The running mean is linear in the rows, so that of shares, averaged by their weights, is the batch's.
func TestRanksAverageTheirStatistics(t *testing.T) {
	j := job{mode: expr.LazyFull, batch: 12, norm: true}
	alone, all := j.on(t, ranks.Alone{}), j.among(t, 5)
	for _, c := range append(team{alone}, all...) {
		fill(c.labels, int64(1))
	}
	alone.trainTo(t, 1)
	all.trainTo(t, 1)
	const name = "norm.running_mean"
	testenv.Near(t, name, eval(t, all[4].module.Get(name)), eval(t, alone.module.Get(name)), 1e-5)
	all.trainTo(t, 4)
}

func TestDropoutDiffersBetweenRanksAndSteps(t *testing.T) {
	all, mail := make(team, 2), newMail(2)
	var mutex sync.Mutex
	masks := map[string]bool{}
	for rank := range all {
		m := newModule(t, expr.Eager)
		w, drop := m.Param("w", nn.Constant(1), 64), nn.Dropout(m, 0.5)
		loss := func() *expr.Var {
			dropped := drop(w)
			mutex.Lock()
			defer mutex.Unlock()
			masks[string(eval(t, dropped).Bytes())] = true
			return expr.Sum(dropped)
		}
		options := optim.TrainerOptions{Optimizer: optim.SGD{}, Rate: optim.Constant(0)}
		trainer, err := optim.NewTrainerAmong(goroutine{rank, mail}, m, loss, options)
		check(t, err)
		all[rank] = &classifier{Trainer: trainer, module: m}
	}
	all.trainTo(t, 3)
	if len(masks) != 6 {
		t.Errorf("two ranks drew %d masks in three steps", len(masks))
	}
}

func TestTroubleOnOneRankReachesAll(t *testing.T) {
	all := job{mode: expr.LazyFull, batch: 12}.among(t, 3)
	expect := func(errs []error, kind error, text string) {
		t.Helper()
		for _, err := range errs {
			refused(t, err, text)
			if !errors.Is(err, kind) {
				t.Errorf("%v is not %v", err, kind)
			}
		}
	}
	path := filepath.Join(t.TempDir(), "checkpoint")
	check(t, all[1].Save(path))
	expect(all.load(path), fs.ErrNotExist, path)
	all.trainTo(t, 2)
	check(t, all[0].Save(path))

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	expect(all.each(func(rank int, c *classifier) error {
		_, err := c.Step([]context.Context{t.Context(), cancelled, t.Context()}[rank])
		return err
	}), context.Canceled, "canceled")
	want := all.trainTo(t, 4)

	rows := all[2].x.Clone()
	fill(all[2].x, float32(math.NaN()))
	_, errs := all.step(t.Context())
	expect(errs, optim.ErrDiverged, "step 5: rank 2: training diverged")
	refused(t, all[0].Save(path), "was not written")
	copy(all[2].x.Bytes(), rows.Bytes())
	check(t, errors.Join(all.load(path)...))
	testenv.Near(t, "the losses after loading", all.trainTo(t, 4), want, 0)
}

func TestRanksWithDifferentJobsAreRefused(t *testing.T) {
	for want, other := range map[string]job{
		"rank 1: it has the batches 12 rows in batches of 5":                              {batch: 5},
		`it has "norm.weight" as float32[5], where rank 0 has "scores.weight" as float32`: {batch: 4, norm: true},
	} {
		_, errs := newTeam(t, job{batch: 4}, other).step(t.Context())
		refused(t, errs[0], want)
		refused(t, errs[1], want)
	}
}

func TestLaunchedWithoutPackageMPI(t *testing.T) {
	m := newModule(t, expr.LazyFull)
	w := m.Param("w", nn.Constant(1))
	newTrainer := func() error {
		options := optim.TrainerOptions{Optimizer: optim.SGD{}, Rate: optim.Constant(1)}
		_, err := optim.NewTrainer(m, func() *expr.Var { return w }, options)
		return err
	}
	for name, variables := range map[string]string{
		"a job array":           "SLURM_ARRAY_TASK_ID=3 SLURM_ARRAY_TASK_COUNT=8 SLURM_NTASKS=4 SLURM_PROCID=0",
		"srun with PMI-2":       "PMI_SIZE=1 PMI_RANK=0 SLURM_STEP_NUM_TASKS=1",
		"srun with PMIx":        "PMIX_RANK=0 SLURM_STEP_NUM_TASKS=1 SLURM_NTASKS=4",
		"PMIx with no count":    "PMIX_RANK=0",
		"mpiexec with one rank": "PMI_PORT=host:1 PMI_ID=0",
	} {
		t.Run(name, func(t *testing.T) {
			for variable := range strings.FieldsSeq(variables) {
				key, value, _ := strings.Cut(variable, "=")
				t.Setenv(key, value)
			}
			check(t, newTrainer())
		})
	}
	t.Setenv("PMI_SIZE", "4")
	refused(t, newTrainer(), "(PMI_SIZE=4), but the program does not import")
	t.Setenv("SKIFF_MPI_LIBRARY", "none")
	check(t, newTrainer())
}
