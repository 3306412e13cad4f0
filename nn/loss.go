package nn

import (
	"slices"

	"github.com/skiff/skiff/expr"
)

// BinaryCrossEntropy returns the mean cross-entropy between sigmoid(scores) and
// targets from 0 to 1 of the same shape, like PyTorch's BCEWithLogitsLoss.
func BinaryCrossEntropy(scores, targets *expr.Var) *expr.Var {
	targets = matched("BinaryCrossEntropy", scores, targets)
	return expr.Mean(expr.Sub(expr.Softplus(scores), expr.Mul(scores, targets)))
}

// SquaredError returns the mean of (outputs - targets)², which have one shape.
func SquaredError(outputs, targets *expr.Var) *expr.Var {
	targets = matched("SquaredError", outputs, targets)
	gaps := expr.Sub(outputs, targets)
	return expr.Mean(expr.Square(gaps))
}

// matched returns targets that cannot broadcast against the outputs, even once resized.
func matched(op string, outputs, targets *expr.Var) *expr.Var {
	if outputs == nil || targets == nil || !agree(outputs.StaticShape().Dims(), targets) {
		panic(misuse(op, "the outputs are %v and the targets %v, want one shape", typeOf(outputs), typeOf(targets)))
	}
	if outputs.Rank() > 2 && outputs.Layout() != targets.Layout() {
		panic(misuse(op, "the outputs are %v and the targets %v, want one layout", outputs.Layout(), targets.Layout()))
	}
	targets = expr.ReshapeTo(targets, expr.ShapeOf(outputs))
	return expr.WithLayout(targets, outputs.Layout())
}

func agree(dims []int, v *expr.Var) bool {
	return slices.EqualFunc(dims, v.StaticShape().Dims(), func(a, b int) bool { return !differ(a, b) })
}
