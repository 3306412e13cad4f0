package onnx

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("",
		define("Dropout", 1, dropout),
		define("NegativeLogLikelihoodLoss", 12, func(n *node) value { return n.likelihoodLoss(n.in(0)) }),
		define("SoftmaxCrossEntropyLoss", 12, func(n *node) []value {
			logs := n.Op(ops.Softmax{Axis: 1, Log: true}, n.in(0))
			return []value{n.likelihoodLoss(logs), logs}
		}),
	)
}

func dropout(n *node) []value {
	x := n.in(0)
	ratio := n.inOr(1, ops.Scalar(tensor.Float32, 0.5))
	return n.choose(n.inOr(2, truth(false)), func(b body) []value {
		x := b.use(x)
		ratio := b.scalar(b.widen(b.use(ratio)))
		kept := b.Op(ops.Xor, b.happens(ratio, b.Shape(x)), truth(true))
		return []value{b.Where(kept, b.Div(x, b.Cast(b.Sub(ops.Like(ratio, 1), ratio), x.DType)), zero(x.DType)), kept}
	}, func(b body) []value {
		return []value{b.use(x), b.expand(generic.Pick(n.opset < 10, ops.Like(x, 1), truth(true)), b.Shape(b.use(x)))}
	})
}

// likelihoodLoss is the weighted loss for the logarithms of probabilities, with
// the classes along axis 1.
func (n *node) likelihoodLoss(logs value) value {
	labels, counted := n.int64s(n.in(1)), truth(true)
	if n.has("ignore_index") {
		counted = n.Op(ops.NotEqual, labels, ops.Int(n.int("ignore_index", 0)))
		labels = n.Where(counted, labels, ops.Int(0))
	}
	classes := n.UpTo(n.Dim(logs, 1))
	labels = n.Op(ops.Gather{IDs: true}, classes, labels) // a negative label is no class
	weights := n.expand(ops.Like(logs, 1), n.Shape(labels))
	if perClass := n.optional(2); perClass != nil {
		weights = n.Op(ops.Gather{}, perClass, labels)
	}
	picked := n.Squeeze(n.Op(ops.GatherElements{Axis: 1}, logs, n.Unsqueeze(labels, 1)), 1)
	loss := n.Where(counted, n.Mul(n.Apply(ops.Neg, picked), weights), ops.Like(logs, 0))
	sum := n.Op(ops.Reduce{Fn: ops.Sum}, loss)
	return choice(n, "reduction", "mean", map[string]value{
		"none": loss, "sum": sum, "mean": n.Div(sum, n.Op(ops.Reduce{Fn: ops.Sum}, n.Where(counted, weights, ops.Like(logs, 0)))),
	})
}
