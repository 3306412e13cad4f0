package optim

import (
	"context"
	"errors"
	"fmt"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

// feed writes this rank's share of a batch to the inputs, and returns the weight of that share.
// The ranks take Feed's batches of a step in turn, and each takes some rows of one of Batches.
func (t *Trainer) feed(ctx context.Context, batch int) (float64, error) {
	rank, count := t.world.Rank(), t.world.Count()
	if t.options.Feed != nil {
		if batch%t.options.Accumulate%count != rank {
			return 0, nil
		}
		weight, err := t.options.Feed(batch)
		if err != nil {
			return 0, fmt.Errorf("batch %d: %w", batch, err)
		}
		return weight, checkWeight(batch, weight)
	}
	rows := 1
	if t.options.Batches != nil {
		var err error
		rows, err = t.options.Batches.FeedPart(batch, rank, count)
		if err != nil || rows == 0 {
			return 0, err
		}
	}
	if t.options.Weight == nil {
		return float64(rows), nil
	}
	weight, err := t.weigh(ctx)
	if err != nil {
		return 0, fmt.Errorf("the weight of batch %d: %w", batch, err)
	}
	return weight, checkWeight(batch, weight)
}

func checkWeight(batch int, weight float64) error {
	if err := finite("its weight", weight); err != nil {
		return fmt.Errorf("batch %d: %w", batch, err)
	}
	return nil
}

// weigh computes the option Weight for the inputs as they are.
func (t *Trainer) weigh(ctx context.Context) (float64, error) {
	if t.weight == nil || t.module.Executor().Mode() == expr.Eager {
		err := expr.Try(func() { t.weight = expr.Cast(t.options.Weight(), tensor.Float64) })
		if err != nil {
			return 0, err
		}
	}
	weight, err := t.weight.Eval(ctx)
	if err != nil {
		return 0, err
	}
	if weight.Shape().Size() != 1 {
		return 0, errors.New("it is not one number: take its Sum")
	}
	return tensor.Data[float64](weight)[0], nil
}
