package nn

import (
	"slices"

	"github.com/skiff/skiff/expr"
)

// CrossEntropy returns the mean of -log softmax(scores)[label]. The classes are on
// the last axis of scores, and the integer labels have the shape of the others.
// Reading it fails if a label is negative or not less than the number of classes.
func CrossEntropy(scores, labels *expr.Var) *expr.Var {
	const op = "CrossEntropy"
	if scores == nil || labels == nil || !hasLabelPerRow(scores, labels) {
		panic(misuse(op, "the scores are %v and the labels %v, want [..., classes] and [...]",
			typeOf(scores), typeOf(labels)))
	}
	shape := expr.ShapeOf(scores)
	// GatherElements would count a negative label from the end, so each is first looked up among the classes.
	zeroPerClass := expr.Tile(expr.Ints(0), expr.Slice(shape, -1, expr.End, 0))
	labels = integers(op, labels)
	labels = expr.Add(labels, expr.Lookup(zeroPerClass, labels))
	labels = expr.ReshapeTo(labels, expr.Slice(shape, 0, -1, 0))
	labels = expr.Unsqueeze(labels, -1)
	logLikelihoods := expr.GatherElements(expr.LogSoftmax(scores, -1), labels, -1)
	return expr.Neg(expr.Mean(logLikelihoods))
}

func hasLabelPerRow(scores, labels *expr.Var) bool {
	rank := scores.Rank()
	return rank >= 1 && agree(scores.StaticShape().Dims()[:rank-1], labels)
}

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
