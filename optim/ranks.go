package optim

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/ranks"
	"github.com/skiff/skiff/tensor"
)

// Each rank holds the whole state, and makes the same update from the same sums, so the states stay
// alike. A rank that fails must still take part in the next agree, or the others would wait for it.

// agree gives every rank the error of the first that has one.
func (t *Trainer) agree(err error) error { return ranks.Agree(t.world, err, ErrDiverged, errComputing) }

// align gives every rank the state of rank 0, unless that is done. It waits for the first step
// or load, so that a program may set its weights after it makes the trainer.
func (t *Trainer) align() error {
	if t.aligned || t.world.Count() == 1 {
		return nil
	}
	if err := t.agree(t.checkSameJob()); err != nil {
		return err
	}
	done, err := ranks.Gather(t.world, float64(t.done))
	if err != nil {
		return err
	}
	if err := t.broadcast(0, t.state()); err != nil {
		return err
	}
	t.done = int(done[0][0])
	t.aligned = true
	return nil
}

// checkSameJob compares this rank's job with that of rank 0.
func (t *Trainer) checkSameJob() error {
	own := []string{
		"the optimizer " + t.optimizerName(),
		fmt.Sprintf("an Accumulate of %d", t.options.Accumulate),
		fmt.Sprintf("the batches %v", t.options.Batches),
	}
	for _, v := range t.state() {
		own = append(own, fmt.Sprintf("%q as %v", v.Name(), tensor.Meta{DType: v.DType(), Shape: v.Shape()}))
	}
	for _, v := range t.options.Params {
		own = append(own, fmt.Sprintf("%q to train", v.Name()))
	}
	own = append(own, "nothing more")
	text, err := ranks.Share(t.world, 0, []byte(strings.Join(own, "\x00")))
	if err != nil {
		return err
	}
	first := strings.Split(string(text), "\x00")
	for i := range min(len(own), len(first)) {
		if own[i] != first[i] {
			return fmt.Errorf("it has %s, where rank 0 has %s", own[i], first[i])
		}
	}
	return nil
}

// combine sums the tallies and the totals of all the ranks, and makes their buffers alike.
func (t *Trainer) combine(own tally, before snapshot) (all tally, err error) {
	if t.world.Count() == 1 {
		return own, nil
	}
	tallies, err := ranks.Gather(t.world, own.weight, own.weightedLoss, float64(own.draws))
	if err != nil {
		return all, err
	}
	for _, numbers := range tallies {
		all.weight += numbers[0]
		all.weightedLoss += numbers[1]
		all.draws = max(all.draws, int64(numbers[2]))
	}
	if all.weight == 0 {
		return all, nil
	}
	changed, err := t.changedBuffers(before)
	if err != nil {
		return all, err
	}
	statistics := slices.DeleteFunc(slices.Clone(changed), func(v *expr.Var) bool { return !isSummable(v) })
	if err := t.sum(statistics, own.weight/all.weight); err != nil {
		return all, err
	}
	// A counter or a flag has no mean, so the first rank that had a batch gives it.
	firstBusy := slices.IndexFunc(tallies, func(numbers []float64) bool { return numbers[0] > 0 })
	if err := t.broadcast(firstBusy, slices.DeleteFunc(changed, isSummable)); err != nil {
		return all, err
	}
	if own.weight == 0 { // its totals are those of an earlier step
		return all, t.sum(t.sums.totals, 0)
	}
	return all, t.sum(t.sums.totals, 1)
}

func isSummable(v *expr.Var) bool { return v.DType() == tensor.Float32 || v.DType() == tensor.Float64 }

// changedBuffers returns those that any rank's batches changed, apart from dropout's seed.
func (t *Trainer) changedBuffers(before snapshot) (changed []*expr.Var, err error) {
	after, err := t.readBuffers()
	if err != nil {
		return nil, err
	}
	changes := make([]float64, len(before.buffers))
	for i, old := range before.contents {
		if old.DType() != tensor.String && !bytes.Equal(old.Bytes(), after.contents[i].Bytes()) {
			changes[i] = 1
		}
	}
	if err := t.world.SumFloat64(changes); err != nil {
		return nil, err
	}
	for i, v := range before.buffers {
		if changes[i] > 0 && v.Name() != randomName {
			changed = append(changed, v)
		}
	}
	return changed, nil
}

// sum gives each Var the sum, over the ranks, of its contents times that rank's factor.
func (t *Trainer) sum(vars []*expr.Var, factor float64) error {
	return borrow(vars, nil, func(contents []*tensor.Tensor) error {
		var singles [][]float32
		var doubles [][]float64
		for _, c := range contents {
			if c.DType() == tensor.Float32 {
				singles = append(singles, scale(tensor.Data[float32](c), factor))
			} else {
				doubles = append(doubles, scale(tensor.Data[float64](c), factor))
			}
		}
		if err := t.world.SumFloat32(singles...); err != nil {
			return err
		}
		return t.world.SumFloat64(doubles...)
	})
}

// scale multiplies numbers in place. A factor of 0 clears NaNs too.
func scale[T float32 | float64](numbers []T, factor float64) []T {
	if factor == 0 {
		clear(numbers)
	} else if factor != 1 {
		for i := range numbers {
			numbers[i] *= T(factor)
		}
	}
	return numbers
}

func (t *Trainer) broadcast(from int, vars []*expr.Var) error {
	vars = slices.DeleteFunc(slices.Clone(vars), func(v *expr.Var) bool { return v.DType() == tensor.String })
	return borrow(vars, nil, func(contents []*tensor.Tensor) error {
		return t.world.Broadcast(from, generic.Map(contents, (*tensor.Tensor).Bytes)...)
	})
}

// borrow lends use the memory of all the Vars at once, so that small ones can share a message.
// The calls nest because Update lends memory only for as long as it runs.
func borrow(vars []*expr.Var, held []*tensor.Tensor, use func([]*tensor.Tensor) error) error {
	if len(vars) == 0 {
		return use(held)
	}
	var result error
	err := vars[0].Update(func(contents *tensor.Tensor) { result = borrow(vars[1:], append(held, contents), use) })
	if err != nil {
		return err
	}
	return result
}
