package nn_test

import (
	"math"
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/tensor"
)

// Each row of these gives its two classes the probabilities 1/4 and 3/4.
func quarterScores() *expr.Var {
	return expr.Log(expr.Const(tensor.Of([]float32{1, 3, 1, 3, 1, 3}, 3, 2)))
}

func TestCrossEntropyOptionsFollowTheirFormulas(t *testing.T) {
	first, second := -math.Log(0.25), -math.Log(0.75)
	ignore, weights := []int{-100}, []float32{2, 5}
	for name, c := range map[string]struct {
		options     nn.CrossEntropyOptions
		loss, total float64
	}{
		"ignored":  {nn.CrossEntropyOptions{Ignore: ignore}, (first + second) / 2, 2},
		"a class":  {nn.CrossEntropyOptions{Ignore: []int{-100, 0}}, second, 1},
		"all":      {nn.CrossEntropyOptions{Ignore: []int{-100, 0, 1}, Smoothing: 0.1}, 0, 0},
		"weighted": {nn.CrossEntropyOptions{Ignore: ignore, ClassWeights: weights}, (2*first + 5*second) / 7, 7},
		"smoothed": {nn.CrossEntropyOptions{Ignore: []int{-100, 0}, Smoothing: 0.2}, 0.1*first + 0.9*second, 1},
	} {
		labels := expr.Ints(0, -100, 1)
		loss := nn.CrossEntropyWith(quarterScores(), labels, c.options)
		testenv.Near(t, name, eval(t, loss), tensor.Scalar(float32(c.loss)), 1e-6)
		testenv.Near(t, name, eval(t, c.options.TotalWeight(labels)), tensor.Scalar(c.total), 0)
	}
}

func TestCrossEntropyOptionsThatDoNotFit(t *testing.T) {
	for want, options := range map[string]nn.CrossEntropyOptions{
		"the smoothing is 1.5":          {Smoothing: 1.5},
		"but there are 3 class weights": {ClassWeights: []float32{1, 1, 1}},
		"class 1 weighs -1":             {ClassWeights: []float32{1, -1}},
	} {
		refused(t, expr.Try(func() { nn.CrossEntropyWith(quarterScores(), expr.Ints(0, 1, 1), options) }), want)
	}
	loss := nn.CrossEntropyWith(quarterScores(), expr.Ints(0, -100, -1), nn.CrossEntropyOptions{Ignore: []int{-100}})
	_, err := loss.Eval(t.Context())
	refused(t, err, "-1")
}
