package compile_test

import (
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func TestLargeProductsOfConstantsFold(t *testing.T) {
	projectedTable := func(stored tensor.DType) func(net) value {
		return func(n net) value {
			table := n.Op(ops.Norm{Axes: 1, Epsilon: 1e-5}, n.Weights(130, 128))
			numbers := slices.Repeat([]float64{0.5, -1, 0.25, 2}, 128*32)
			weights := n.Cast(ops.Filled(stored, numbers, 128, 128), tensor.Float32)
			return n.Add(n.Input(130, 128), n.matMul(table, weights))
		}
	}
	checkExamples(t, []example{
		{"float32", projectedTable(tensor.Float32), "Add"},
		{"bfloat16", projectedTable(tensor.BFloat16), "Add"},
	})
}
