package optim

import (
	"context"
	"errors"
	"slices"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

// sums serves a step that has several batches or several ranks. One plan adds a batch's
// gradients, times its weight, to the totals. Another updates the parameters from those.
type sums struct {
	totals []*expr.Var // for each parameter
	// These are inputs: whether a batch is the step's first, its weight, and 1 over all the weights.
	isFirst, weight, scale *expr.Var
	add, update            *expr.Step
}

// tally is what the batches of a step come to.
type tally struct {
	weight, weightedLoss float64
	// draws is the most seeds that dropout took for one batch.
	draws int64
}

func (t *Trainer) addSums() {
	ex := t.module.Executor()
	t.sums = &sums{isFirst: ex.Input(tensor.Bool), weight: ex.Input(tensor.Float64), scale: ex.Input(tensor.Float64)}
	for _, param := range t.options.Params {
		t.sums.totals = append(t.sums.totals, t.zerosLike(param))
	}
}

func (t *Trainer) stepBySums(ctx context.Context) (loss float64, err error) {
	if err := t.align(); err != nil {
		return 0, err
	}
	before, err := t.readBuffers()
	var own tally
	if err == nil {
		own, err = t.addBatches(ctx, before.seed)
	}
	if err := t.agree(err); err != nil {
		// No parameter has changed yet, so with its buffers the step is undone.
		return 0, errors.Join(err, before.restore())
	}
	all, err := t.combine(own, before)
	if err != nil {
		return 0, computingError{err}
	}
	if err := t.agree(t.update(ctx, all, before.seed)); err != nil {
		return 0, computingError{err}
	}
	if all.weight == 0 {
		return 0, nil
	}
	return all.weightedLoss / all.weight, nil
}

// addBatches runs this rank's share of the step's batches.
func (t *Trainer) addBatches(ctx context.Context, seed int64) (own tally, err error) {
	if err := t.setFactors(); err != nil {
		return own, err
	}
	for i := range t.options.Accumulate {
		if err := ctx.Err(); err != nil {
			return own, err
		}
		weight, err := t.feed(ctx, t.done*t.options.Accumulate+i)
		if err != nil {
			return own, err
		}
		if weight == 0 {
			continue
		}
		if err := t.addBatch(ctx, &own, weight, t.seedOfShare(seed, i)); err != nil {
			return own, err
		}
	}
	return own, nil
}

// seedOfShare gives dropout other numbers for each batch of a step, and for each rank's rows of it.
// One of Feed's batches gets the same numbers on whichever rank it runs.
func (t *Trainer) seedOfShare(seed int64, batch int) int64 {
	const apart = 0x2545f4914f6cdd1d // odd, and with multiples that are far from all small numbers
	share := batch
	if t.options.Feed == nil {
		share = batch*t.world.Count() + t.world.Rank()
	}
	return seed + int64(share)*apart
}

func (t *Trainer) addBatch(ctx context.Context, own *tally, weight float64, seed int64) error {
	err := errors.Join(
		t.sums.isFirst.Set(tensor.Scalar(own.weight == 0)),
		t.sums.weight.Set(tensor.Scalar(weight)),
		t.module.Get(randomName).Set(tensor.Scalar(seed)),
	)
	if err != nil {
		return err
	}
	step, err := t.built(&t.sums.add, t.buildAdd)
	if err != nil {
		return err
	}
	loss, err := runForLoss(ctx, step)
	if err != nil {
		return err
	}
	nextSeed, err := t.readSeed()
	if err != nil {
		return err
	}
	own.weight += weight
	own.weightedLoss += weight * loss
	own.draws = max(own.draws, nextSeed-seed)
	return nil
}

func (t *Trainer) buildAdd() (*expr.Step, error) {
	var loss *expr.Var
	changes := t.module.Training(func() { loss = t.loss() })
	gradients, err := expr.Grad(loss, t.options.Params...)
	if err != nil {
		return nil, err
	}
	for i, total := range t.sums.totals {
		weighted := expr.Mul(gradients[i], expr.Cast(t.sums.weight, total.DType()))
		// Choosing, unlike multiplying by zero, also forgets the NaNs of a step that diverged.
		earlier := expr.Where(t.sums.isFirst, 0, total)
		changes = append(changes, expr.Assignment{To: total, From: expr.Add(earlier, weighted)})
	}
	return expr.NewStep(changes, expr.Cast(loss, tensor.Float64))
}

// update ends a step whose totals are those of all the ranks. It is too late to cancel that.
func (t *Trainer) update(ctx context.Context, all tally, seed int64) error {
	if all.weight == 0 {
		return nil
	}
	err := errors.Join(
		t.sums.scale.Set(tensor.Scalar(1/all.weight)),
		t.module.Get(randomName).Set(tensor.Scalar(seed+all.draws)),
	)
	if err != nil {
		return err
	}
	step, err := t.built(&t.sums.update, t.buildUpdate)
	if err != nil {
		return err
	}
	_, err = step.Run(context.WithoutCancel(ctx))
	return err
}

func (t *Trainer) buildUpdate() (*expr.Step, error) {
	var gradients []*expr.Var
	for _, total := range t.sums.totals {
		gradients = append(gradients, expr.Mul(total, expr.Cast(t.sums.scale, total.DType())))
	}
	changes, err := t.updates(gradients)
	if err != nil {
		return nil, err
	}
	return expr.NewStep(changes)
}

// snapshot is the contents of a module's buffers at one time.
type snapshot struct {
	buffers  []*expr.Var
	contents []*tensor.Tensor
	seed     int64
}

// readBuffers copies nothing: what was read stays as it is, and a later write goes to new memory.
func (t *Trainer) readBuffers() (snapshot, error) {
	buffers := t.module.Buffers()
	contents, err := expr.Eval(context.Background(), buffers...)
	if err != nil {
		return snapshot{}, err
	}
	seed := contents[slices.Index(buffers, t.module.Get(randomName))]
	return snapshot{buffers, contents, tensor.Data[int64](seed)[0]}, nil
}

func (s snapshot) restore() error {
	for i, v := range s.buffers {
		if err := v.Set(s.contents[i]); err != nil {
			return computingError{err}
		}
	}
	return nil
}

func (t *Trainer) readSeed() (int64, error) {
	seed, err := t.module.Get(randomName).Eval(context.Background())
	if err != nil {
		return 0, err
	}
	return tensor.Data[int64](seed)[0], nil
}
