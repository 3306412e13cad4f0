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
	train := func(b body) []value {
		x := b.use(x)
		ratio := b.scalar(b.widen(b.use(ratio)))
		dropped := b.happens(ratio, b.Shape(x))
		kept := b.Op(ops.Xor, dropped, truth(true))
		share := b.Cast(b.Sub(ops.Like(ratio, 1), ratio), x.DType)
		return []value{b.Where(kept, b.Div(x, share), ops.Zero(x.DType)), kept}
	}
	infer := func(b body) []value {
		x := b.use(x)
		kept := generic.Pick(n.opset < 10, ops.Like(x, 1), truth(true))
		return []value{x, b.expand(kept, b.Shape(x))}
	}
	return n.choose(n.inOr(2, truth(false)), train, infer)
}

// likelihoodLoss is the weighted loss for the logarithms of probabilities, with
// the classes along axis 1.
func (n *node) likelihoodLoss(logs value) value {
	labels := n.int64s(n.in(1))
	counted := truth(true)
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
	picked := n.Op(ops.GatherElements{Axis: 1}, logs, n.Unsqueeze(labels, 1))
	weighted := n.Mul(n.Apply(ops.Neg, n.Squeeze(picked, 1)), weights)
	loss := n.Where(counted, weighted, ops.Like(logs, 0))
	sum := n.Op(ops.Reduce{Fn: ops.Sum}, loss)
	countedWeights := n.Where(counted, weights, ops.Like(logs, 0))
	mean := n.Div(sum, n.Op(ops.Reduce{Fn: ops.Sum}, countedWeights))
	return choice(n, "reduction", "mean", map[string]value{"none": loss, "sum": sum, "mean": mean})
}
