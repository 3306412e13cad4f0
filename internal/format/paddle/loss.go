package paddle

import "github.com/skiff/skiff/internal/ops"

// A program for inference has a loss where it scores its input, as for a perplexity.

func init() {
	ignored := attr("ignore_index", -100)
	defineForModels("label_smooth", "X PriorDist? -> Out", smoothLabels, attr("epsilon", 0.0))
	defineForModels("bce_loss", "X Label -> Out", binaryCrossEntropy)
	defineForModels("log_loss", "Predicted Labels -> Loss", logLoss, attr("epsilon", 0.0).required())
	defineForModels("huber_loss", "X Y -> Out Residual?", huberLoss, attr("delta", 1.0).required())
	defineForModels("kldiv_loss", "X Target -> Loss", divergence,
		word("reduction", "mean", "sum", "batchmean", "none"), attr("log_target", false))
	defineForModels("nll_loss", "X Label Weight? -> Out Total_weight?", negativeLogLikelihood,
		word("reduction", "mean", "sum", "none"), ignored)
	defineForModels("sigmoid_cross_entropy_with_logits", "X Label pos_weight? -> Out", sigmoidCrossEntropy,
		attr("normalize", false), ignored)
	defineForModels("softmax_with_cross_entropy", "Logits Label -> Softmax Loss", softmaxCrossEntropy,
		attr("soft_label", false), attr("use_softmax", true), attr("axis", -1), ignored)
}

func (n *node) oneMinus(x value) value { return n.Sub(ops.Like(x, 1), x) }

func (n *node) total(x value) value { return n.Op(ops.Reduce{Fn: ops.Sum}, x) }

// atLeast is the greater of x and a bound.
func (n *node) atLeast(x value, bound float64) value { return n.Op(ops.Max, x, ops.Like(x, bound)) }

func smoothLabels(n *node) value {
	x, epsilon := n.floats("X"), n.float("epsilon")
	prior := n.Apply(ops.Reciprocal, n.Cast(n.Dim(x, -1), x.DType))
	if given := n.in("PriorDist"); given != nil {
		prior = n.flat(given)
	}
	return n.Add(n.Scale(x, 1-epsilon), n.Scale(prior, epsilon))
}

// twoWayEntropy is -label·log(p) - (1-label)·log(1-p), for some form of the logarithm.
func (n *node) twoWayEntropy(p, label value, log func(value) value) value {
	ifTrue := n.Mul(label, log(p))
	ifFalse := n.Mul(n.oneMinus(label), log(n.oneMinus(p)))
	return n.Apply(ops.Neg, n.Add(ifTrue, ifFalse))
}

func binaryCrossEntropy(n *node) value {
	boundedLog := func(p value) value { return n.atLeast(n.Apply(ops.Log, p), -100) }
	return n.twoWayEntropy(n.floats("X"), n.in("Label"), boundedLog)
}

func logLoss(n *node) value {
	shiftedLog := func(p value) value { return n.Apply(ops.Log, n.plus(p, n.float("epsilon"))) }
	return n.twoWayEntropy(n.floats("Predicted"), n.in("Labels"), shiftedLog)
}

func huberLoss(n *node) []value {
	delta := n.float("delta")
	residual := n.Sub(n.floats("Y"), n.in("X"))
	size := n.Apply(ops.Abs, residual)
	quadratic := n.Scale(n.Apply(ops.Square, residual), 0.5)
	linear := n.Scale(n.plus(size, -delta/2), delta)
	return []value{n.Where(n.below(size, delta), quadratic, linear), residual}
}

// divergence is Kullback and Leibler's, of an input that is logarithms.
func divergence(n *node) value {
	x, target := n.floats("X"), n.in("Target")
	var terms value
	if n.flag("log_target") {
		terms = n.Mul(n.Apply(ops.Exp, target), n.Sub(target, x))
	} else {
		terms = n.Mul(target, n.Sub(n.Apply(ops.Log, target), x))
		terms = n.Where(n.Op(ops.LessOrEqual, target, ops.Like(x, 0)), ops.Like(x, 0), terms)
	}
	switch n.text("reduction") {
	case "mean":
		return n.Op(ops.Reduce{Fn: ops.Mean}, terms)
	case "sum":
		return n.total(terms)
	case "batchmean":
		return n.Div(n.total(terms), n.Cast(n.Reshape(n.Dim(x, 0)), x.DType))
	}
	return terms
}

// classes returns which labels are ignored, and the labels with 0 for those. One out of range is an error.
func (n *node) classes(labels, count value) (isIgnored, classes value) {
	isIgnored = n.equals(labels, float64(n.int("ignore_index")))
	counted := n.Where(isIgnored, ops.Like(labels, 0), labels)
	return isIgnored, n.Op(ops.Gather{IDs: true}, n.UpTo(count), counted)
}

func negativeLogLikelihood(n *node) []value {
	x := n.floats("X")
	zero := ops.Like(x, 0)
	isIgnored, classes := n.classes(n.in("Label"), n.Dim(x, 1))
	weights := ops.Like(x, 1)
	if given := n.in("Weight"); given != nil {
		weights = n.Op(ops.Gather{}, given, classes)
	}
	totalWeight := n.total(n.Where(isIgnored, zero, weights))
	weighted := n.Mul(n.pick(x, n.Unsqueeze(classes, 1), 1, false), weights)
	loss := n.Where(isIgnored, zero, n.Apply(ops.Neg, weighted))
	switch n.text("reduction") {
	case "sum":
		loss = n.total(loss)
	case "mean":
		loss = n.Div(n.total(loss), n.Where(n.equals(totalWeight, 0), ops.Like(x, 1), totalWeight))
	}
	return []value{loss, totalWeight}
}

// sigmoidCrossEntropy is (1-label)·x + softplus(-x), with a weight on the second term.
func sigmoidCrossEntropy(n *node) value {
	x, label := n.floats("X"), n.in("Label")
	surprise := n.Apply(ops.Softplus, n.Apply(ops.Neg, x))
	if weight := n.in("pos_weight"); weight != nil {
		surprise = n.Mul(surprise, weight)
	}
	loss := n.Add(n.Mul(n.oneMinus(label), x), surprise)
	isIgnored := n.equals(label, float64(n.int("ignore_index")))
	loss = n.Where(isIgnored, ops.Like(x, 0), loss)
	if !n.flag("normalize") {
		return loss
	}
	counted := n.total(n.oneMinus(n.Cast(isIgnored, x.DType)))
	return n.Div(loss, n.atLeast(counted, 1e-5))
}

func softmaxCrossEntropy(n *node) []value {
	x, labels, axis := n.floats("Logits"), n.in("Label"), n.int("axis")
	chances := x
	if n.flag("use_softmax") {
		// Paddle lets no logit be over 64 below the greatest.
		shifted := n.atLeast(n.Sub(x, n.Reduce(ops.Maximum, x, axis)), -64)
		chances = n.Op(ops.Softmax{Axis: axis}, shifted)
	}
	// It also has 1e20 for the infinite surprise of a chance of zero.
	surprises := n.Apply(ops.Neg, n.atLeast(n.Apply(ops.Log, chances), -1e20))
	if n.flag("soft_label") {
		return []value{chances, n.Reduce(ops.Sum, n.Mul(labels, surprises), axis)}
	}
	isIgnored, classes := n.classes(labels, n.Dim(x, axis))
	return []value{chances, n.Where(isIgnored, ops.Like(x, 0), n.pick(surprises, classes, axis, true))}
}
