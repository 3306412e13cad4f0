package optim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/tensor"
)

// ErrDiverged is in the errors that report a NaN or an infinity.
var ErrDiverged = errors.New("training diverged")

var errNoSchedule = errors.New("there is no schedule of rates: try optim.Constant(1e-3)")

// TrainerOptions are the settings of a [Trainer]. It needs an Optimizer and a Rate.
type TrainerOptions struct {
	Optimizer Optimizer
	Rate      Schedule
	// ClipValue, unless it is zero, bounds the magnitude of each element of the gradients.
	ClipValue float64
	// ClipNorm, unless it is zero, then scales the gradients so that the Euclidean
	// norm of them all is no greater.
	ClipNorm float64
	// Params are those of the module's parameters that are trained. Nil means all.
	Params []*expr.Var
	// Batches, if set, feeds each step. If not, the caller writes the inputs.
	Batches *nn.Batches
}

// Trainer lowers a loss step by step. Like its executor, it serves one goroutine at a time.
type Trainer struct {
	module  *nn.Module
	loss    func() *expr.Var
	options TrainerOptions
	slots   [][]*expr.Var // for each of options.Params
	// factors are inputs, so that a new rate compiles nothing.
	factors []*expr.Var
	step    *expr.Step // nil with an eager executor
	done    int
	// failure is that of a step which may have left the state half changed, or NaN.
	failure error
}

// NewTrainer returns a trainer for the parameters that the outermost module m has
// now. It calls loss in training mode, for one float: on each step if the executor
// is eager, and on the first if it is lazy. So loss should read its data from Inputs.
func NewTrainer(m *nn.Module, loss func() *expr.Var, options TrainerOptions) (*Trainer, error) {
	if err := check(m, loss, options); err != nil {
		return nil, fmt.Errorf("optim.NewTrainer: %w", err)
	}
	options.Params = slices.Clone(options.Params)
	if options.Params == nil {
		options.Params = m.Params()
	}
	if err := checkParams(m, options.Params); err != nil {
		return nil, fmt.Errorf("optim.NewTrainer: %w", err)
	}
	t := &Trainer{module: m, loss: loss, options: options, slots: make([][]*expr.Var, len(options.Params))}
	if err := expr.Try(t.addSlots); err != nil {
		return nil, err
	}
	for range options.Optimizer.factors(1, 0) {
		t.factors = append(t.factors, m.Executor().Input(tensor.Float64))
	}
	return t, nil
}

func (t *Trainer) addSlots() {
	for i, param := range t.options.Params {
		for _, name := range t.options.Optimizer.slots() {
			zeros := tensor.Zeros(param.DType(), param.Shape().Dims()...)
			slot := t.module.Executor().Param(zeros).Named(slotPrefix + name + "/" + param.Name())
			t.slots[i] = append(t.slots[i], slot)
		}
	}
}

func check(m *nn.Module, loss func() *expr.Var, options TrainerOptions) error {
	switch {
	case m == nil || loss == nil:
		return errors.New("the module or the loss is nil")
	case m.Get(randomName) == nil:
		return errors.New("the module is a Sub: give the outermost, and choose a part with TrainerOptions.Params")
	case options.Optimizer == nil:
		return errors.New("there is no optimizer: try optim.Adam{}")
	case options.Rate == nil:
		return errNoSchedule
	}
	if err := options.Optimizer.check(); err != nil {
		return fmt.Errorf("%s: %w", options.Optimizer.name(), err)
	}
	return cmp.Or(finite("ClipValue", options.ClipValue), finite("ClipNorm", options.ClipNorm))
}

func checkParams(m *nn.Module, params []*expr.Var) error {
	if len(params) == 0 {
		return errors.New("there are no parameters to train")
	}
	all := m.Params()
	for i, v := range params {
		switch {
		case !slices.Contains(all, v):
			return fmt.Errorf("the module lacks Params[%d]: add it with Adopt", i)
		case slices.Contains(params[:i], v):
			return fmt.Errorf("%q is listed twice", v.Name())
		case v.DType() != tensor.Float32 && v.DType() != tensor.Float64:
			return fmt.Errorf("%q is %v, want float32 or float64", v.Name(), v.DType())
		}
	}
	return nil
}

// Steps returns how many steps are done, with those of a loaded checkpoint.
func (t *Trainer) Steps() int { return t.done }

// Step updates the parameters once, and returns the loss from before that. Errors
// name the step, counting from 1. A loss that is not finite is [ErrDiverged].
//
// A cancelled context changes nothing. But once a step has diverged or failed
// while computing, Step and Save refuse until a checkpoint is loaded.
func (t *Trainer) Step(ctx context.Context) (loss float64, err error) {
	if t.failure != nil {
		return 0, fmt.Errorf("cannot go on until a checkpoint is loaded: %w", t.failure)
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	step, err := t.prepare()
	if err != nil {
		return 0, fmt.Errorf("step %d: %w", t.done+1, err)
	}
	results, err := step.Run(ctx)
	if err == nil {
		loss = tensor.Data[float64](results[0])[0]
		if math.IsNaN(loss) || math.IsInf(loss, 0) {
			err = fmt.Errorf("%w: the loss is %v", ErrDiverged, loss)
		}
	}
	switch {
	case err == nil:
		t.done++
	case !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded):
		t.failure = fmt.Errorf("step %d: %w", t.done+1, err)
		return loss, t.failure
	}
	return loss, err
}

// prepare writes the inputs of the next step, and returns it.
func (t *Trainer) prepare() (step *expr.Step, err error) {
	rate := t.options.Rate(t.done)
	if err := finite("the rate", rate); err != nil {
		return nil, err
	}
	for i, factor := range t.options.Optimizer.factors(t.done+1, rate) {
		if err := t.factors[i].Set(tensor.Scalar(factor)); err != nil {
			return nil, err
		}
	}
	if t.options.Batches != nil {
		if err := t.options.Batches.Feed(t.done); err != nil {
			return nil, err
		}
	}
	if t.step != nil {
		return t.step, nil
	}
	mistake := expr.Try(func() { step, err = t.build() })
	if mistake != nil {
		return nil, mistake
	}
	if t.module.Executor().Mode() != expr.Eager {
		t.step = step
	}
	return step, err
}

func (t *Trainer) build() (*expr.Step, error) {
	var loss *expr.Var
	changes := t.module.Training(func() { loss = t.loss() })
	gradients, err := expr.Grad(loss, t.options.Params...)
	if err != nil {
		return nil, err
	}
	t.clip(gradients)
	factors := map[tensor.DType][]*expr.Var{}
	for i, param := range t.options.Params {
		dtype := param.DType()
		if factors[dtype] == nil {
			for _, factor := range t.factors {
				factors[dtype] = append(factors[dtype], expr.Cast(factor, dtype))
			}
		}
		next, slots := t.options.Optimizer.update(param, gradients[i], t.slots[i], factors[dtype])
		for j, slot := range slots {
			changes = append(changes, expr.Assignment{To: t.slots[i][j], From: slot})
		}
		changes = append(changes, expr.Assignment{To: param, From: next})
	}
	return expr.NewStep(changes, expr.Cast(loss, tensor.Float64))
}

// clip is PyTorch's clip_grad_value_ and then its clip_grad_norm_.
func (t *Trainer) clip(gradients []*expr.Var) {
	if bound := t.options.ClipValue; bound != 0 {
		for i, g := range gradients {
			gradients[i] = expr.Clip(g, -bound, bound)
		}
	}
	if t.options.ClipNorm == 0 {
		return
	}
	squares := make([]*expr.Var, len(gradients))
	for i, g := range gradients {
		squares[i] = expr.Cast(expr.Sum(expr.Square(g)), gradients[0].DType())
	}
	norm := expr.Sqrt(expr.Sum(expr.Stack(squares, 0)))
	ratio := expr.Div(t.options.ClipNorm, expr.Add(norm, 1e-6))
	scale := expr.Minimum(ratio, 1)
	for i, g := range gradients {
		gradients[i] = expr.Mul(g, expr.Cast(scale, g.DType()))
	}
}
