package optim

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/base/ranks"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/tensor"
)

// ErrDiverged is in the errors that report a NaN or an infinity.
var ErrDiverged = errors.New("training diverged")

// Trainer lowers a loss step by step. Like its executor, it serves one goroutine at a time.
//
// In a program that imports package mpi and runs under mpiexec, the trainers of all the
// processes act as one. Each process must then make the same calls of Step and Load.
type Trainer struct {
	module  *nn.Module
	loss    func() *expr.Var
	options TrainerOptions
	rules   []*rule
	trained []trained // for each of options.Params
	// whole is the step for one batch in one process, and sums serves every other.
	whole  *expr.Step
	sums   *sums
	weight *expr.Var // what options.Weight gave a lazy executor
	world  ranks.Group
	// aligned says that the ranks have had the same state.
	aligned bool
	done    int
	// failure is that of a step which may have left the state half changed, or NaN.
	failure error
}

// NewTrainer returns a trainer for the parameters that the outermost module m has
// now. It calls loss in training mode, for one float: on each batch if the executor
// is eager, and on the first if it is lazy. So loss should read its data from Inputs.
func NewTrainer(m *nn.Module, loss func() *expr.Var, options TrainerOptions) (*Trainer, error) {
	world, err := ranks.World()
	if err != nil {
		return nil, fmt.Errorf("optim.NewTrainer: %w", err)
	}
	t, err := newTrainer(world, m, loss, options)
	if err != nil {
		return nil, fmt.Errorf("optim.NewTrainer: %w", err)
	}
	return t, nil
}

func newTrainer(world ranks.Group, m *nn.Module, loss func() *expr.Var, options TrainerOptions) (*Trainer, error) {
	switch {
	case m == nil || loss == nil:
		return nil, errors.New("the module or the loss is nil")
	case m.Get(randomName) == nil:
		return nil, errors.New("the module is a Sub: give the outermost, and choose a part with TrainerOptions.Params")
	}
	if err := options.check(); err != nil {
		return nil, err
	}
	options.Accumulate = max(options.Accumulate, 1)
	options.Params = slices.Clone(options.Params)
	if options.Params == nil {
		options.Params = m.Params()
	}
	if err := checkParams(m, options.Params); err != nil {
		return nil, err
	}
	t := &Trainer{module: m, loss: loss, options: options, world: world}
	if err := t.assignRules(); err != nil {
		return nil, err
	}
	if err := expr.Try(t.addSlots); err != nil {
		return nil, err
	}
	if options.Accumulate > 1 || world.Count() > 1 {
		if err := expr.Try(t.addSums); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// Steps returns how many steps are done, with those of a loaded checkpoint.
func (t *Trainer) Steps() int { return t.done }

// Step updates the parameters once, and returns the loss from before that. Errors
// name the step, counting from 1. A loss that is not finite is [ErrDiverged]. A step
// whose batches all weigh 0 is counted, changes nothing else, and has a loss of 0.
//
// A cancelled context changes nothing. But once a step has diverged or failed
// while computing, Step and Save refuse until a checkpoint is loaded.
func (t *Trainer) Step(ctx context.Context) (loss float64, err error) {
	if t.failure != nil {
		return 0, fmt.Errorf("cannot go on until a checkpoint is loaded: %w", t.failure)
	}
	if t.sums == nil {
		loss, err = t.stepWhole(ctx)
	} else {
		loss, err = t.stepBySums(ctx)
	}
	switch {
	case err == nil:
		t.done++
		return loss, nil
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return 0, ctx.Err()
	}
	err = fmt.Errorf("step %d: %w", t.done+1, err)
	if errors.Is(err, errComputing) {
		t.failure = err
	}
	return loss, err
}

// stepWhole runs the forward pass, the backward pass and the update as one plan.
func (t *Trainer) stepWhole(ctx context.Context) (loss float64, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if err := t.setFactors(); err != nil {
		return 0, err
	}
	weight, err := t.feed(ctx, t.done)
	if err != nil || weight == 0 {
		return 0, err
	}
	step, err := t.built(&t.whole, t.buildWhole)
	if err != nil {
		return 0, err
	}
	return runForLoss(ctx, step)
}

func (t *Trainer) buildWhole() (*expr.Step, error) {
	var loss *expr.Var
	changes := t.module.Training(func() { loss = t.loss() })
	gradients, err := expr.Grad(loss, t.options.Params...)
	if err != nil {
		return nil, err
	}
	updates, err := t.updates(gradients)
	if err != nil {
		return nil, err
	}
	return expr.NewStep(append(changes, updates...), expr.Cast(loss, tensor.Float64))
}

// built returns the step that is kept, or builds one. It keeps none for an eager executor,
// which computes while it builds.
func (t *Trainer) built(kept **expr.Step, build func() (*expr.Step, error)) (step *expr.Step, err error) {
	if *kept != nil {
		return *kept, nil
	}
	if mistake := expr.Try(func() { step, err = build() }); mistake != nil {
		return nil, mistake
	}
	if t.module.Executor().Mode() != expr.Eager {
		*kept = step
	}
	return step, err
}

// runForLoss runs a step whose result is a loss.
func runForLoss(ctx context.Context, step *expr.Step) (float64, error) {
	results, err := step.Run(ctx)
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return 0, err
	}
	if err != nil {
		return 0, computingError{err}
	}
	loss := tensor.Data[float64](results[0])[0]
	if math.IsNaN(loss) || math.IsInf(loss, 0) {
		return loss, computingError{fmt.Errorf("%w: the loss is %v", ErrDiverged, loss)}
	}
	return loss, nil
}

// errComputing marks the errors after which the state cannot be trusted.
var errComputing = errors.New("a step failed while computing")

// computingError adds that mark to an error, and nothing to its message.
type computingError struct{ error }

func (e computingError) Unwrap() []error { return []error{e.error, errComputing} }
