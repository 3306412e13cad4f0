package onnx

import (
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// A transform is the last step of a classifier or a regressor. They are
// numbered as in TreeEnsemble.
type transform int

const (
	untransformed transform = iota
	bySoftmax
	byLogistic
	bySoftmaxOfNonZero
	byProbit
)

func (n *node) postTransform() transform {
	return choice(n, "post_transform", "NONE", map[string]transform{
		"NONE": untransformed, "SOFTMAX": bySoftmax, "LOGISTIC": byLogistic,
		"SOFTMAX_ZERO": bySoftmaxOfNonZero, "PROBIT": byProbit,
	})
}

func (n *node) transformed(scores value, by transform) value {
	switch by {
	case untransformed:
		return scores
	case bySoftmax:
		return n.Op(ops.Softmax{Axis: -1}, scores)
	case byLogistic:
		return n.Apply(ops.Sigmoid, scores)
	case bySoftmaxOfNonZero:
		absent := n.Op(ops.LessOrEqual, n.Apply(ops.Abs, scores), ops.Like(scores, 1e-7))
		masked := n.Where(absent, ops.Like(scores, math.Inf(-1)), scores)
		return n.Where(absent, ops.Like(scores, 0), n.Op(ops.Softmax{Axis: -1}, masked))
	case byProbit:
		return n.probit(scores)
	}
	graph.Failf("post_transform is %d, want 0 to 4", by)
	return nil
}

// probit is √2·erf⁻¹(2p - 1), by Winitzki's approximation. That is good to only
// 2e-3, but it is what the standard's reference computes.
func (n *node) probit(p value) value {
	const a = 0.147
	x := n.Op(ops.Unary{Fn: ops.Affine, Alpha: 2, Beta: -1}, p)
	log := n.Apply(ops.Log1p, n.Apply(ops.Neg, n.Apply(ops.Square, x)))
	middle := n.Op(ops.Unary{Fn: ops.Affine, Alpha: 0.5, Beta: 2 / (math.Pi * a)}, log)
	discriminant := n.Sub(n.Apply(ops.Square, middle), n.Scale(log, 1/a))
	square := n.Sub(n.Apply(ops.Sqrt, discriminant), middle)
	sign := n.Apply(ops.Sign, x)
	doubled := n.Scale(n.Op(ops.Relu, square), 2)
	return n.Mul(sign, n.Apply(ops.Sqrt, doubled))
}

// classLabels returns a classifier's labels, or nil.
func (n *node) classLabels() value {
	return n.table("classlabels_strings", "classlabels_ints", "classlabels_int64s")
}

// winner returns the label of the first greatest score in each row.
func (n *node) winner(scores value) value {
	labels := n.classLabels()
	if labels == nil || labels.Size().Differs(scores.Dims[1]) {
		graph.Failf("want a label for each of the %v classes", scores.Dims[1])
	}
	return n.Op(ops.Gather{}, labels, n.Op(ops.ArgMax{Axis: 1}, scores))
}

// bothSides returns a column for each of two classes, given that of the second.
// They add up to a total, which is 1 for probabilities and 0 for margins.
func (n *node) bothSides(score value, total float64) value {
	return n.Concat(1, n.Sub(ops.Like(score, total), score), score)
}
