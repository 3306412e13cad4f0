package nn_test

import (
	"slices"
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/tensor"
)

type data = map[*expr.Var]*tensor.Tensor

func TestEachEpochTakesEachRowOnce(t *testing.T) {
	ex, all := newModule(t, expr.LazyFull, 1).Executor(), expr.Arange(tensor.Float32, 0, 11, 1)
	x, pairs := ex.Input(tensor.Float32, -1), ex.Input(tensor.Float32, 4, 2)
	batches, err := nn.NewBatches(data{x: eval(t, all), pairs: eval(t, expr.Stack([]*expr.Var{all, all}, 1))}, 4, 7)
	check(t, err)
	var seen []float32
	for n := range 2 * batches.PerEpoch() {
		check(t, batches.Feed(n))
		if !slices.Equal(floats(t, expr.Mean(pairs, 1)), floats(t, x)) {
			t.Errorf("batch %d has other rows for each input", n)
		}
		seen = append(seen, floats(t, x)...)
	}
	for epoch := range slices.Chunk(seen, 11) {
		if slices.IsSorted(epoch) || !slices.Equal(slices.Sorted(slices.Values(epoch)), floats(t, all)) {
			t.Errorf("an epoch is %v", epoch)
		}
	}
	check(t, batches.Feed(1))
	if len(seen) != 22 || slices.Equal(seen[:11], seen[11:]) || !slices.Equal(floats(t, x), seen[4:8]) {
		t.Errorf("two epochs are %v, and batch 1 is then %v", seen, x)
	}
}

func TestDataThatDoesNotFit(t *testing.T) {
	ex := newModule(t, expr.LazyFull, 1).Executor()
	x, y := ex.Input(tensor.Float32, -1, 2), ex.Input(tensor.Int64, -1)
	for want, given := range map[string]data{
		"there is no data":          nil,
		"is nil":                    {x: nil},
		"want rows":                 {y: tensor.Zeros(tensor.Int64, 0)},
		"int32[3] do not fit":       {y: tensor.Zeros(tensor.Int32, 3)},
		"float32[3, 5] do not fit":  {x: tensor.Zeros(tensor.Float32, 3, 5)},
		"has 3 rows, and another 4": {x: tensor.Zeros(tensor.Float32, 3, 2), y: tensor.Zeros(tensor.Int64, 4)},
	} {
		_, err := nn.NewBatches(given, 2, 1)
		refused(t, err, want)
	}
	_, err := nn.NewBatches(data{y: tensor.Zeros(tensor.Int64, 4)}, 0, 1)
	refused(t, err, "the batch size is 0")
}
