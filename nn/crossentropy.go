package nn

import (
	"math"
	"slices"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

// CrossEntropy returns the mean of -log softmax(scores)[label]. The classes are on
// the last axis of scores, and the integer labels have the shape of the others.
// Reading it fails if a label is negative or not less than the number of classes.
func CrossEntropy(scores, labels *expr.Var) *expr.Var {
	labels = labelPerRow("CrossEntropy", scores, labels)
	logLikelihoods := atLabels(expr.LogSoftmax(scores, -1), labels)
	return expr.Neg(expr.Mean(logLikelihoods))
}

// CrossEntropyOptions are the settings of [CrossEntropyWith], which mean what PyTorch's do.
type CrossEntropyOptions struct {
	// Ignore lists labels, such as -100, whose rows add nothing to the loss and are not counted.
	Ignore []int
	// Smoothing is the share of each target that is spread evenly over all the classes.
	Smoothing float64
	// ClassWeights, unless it is nil, has a weight for each class. The mean is then weighted.
	ClassWeights []float32
}

// CrossEntropyWith is [CrossEntropy] with options. If no row has any weight, it is 0.
func CrossEntropyWith(scores, labels *expr.Var, options CrossEntropyOptions) *expr.Var {
	const op = "CrossEntropyWith"
	labels = labelPerRow(op, scores, labels)
	options.check(op, scores)
	classes, isCounted := options.classesOf(labels)
	logProbabilities := expr.LogSoftmax(scores, -1)
	weights := options.rowWeights(classes, isCounted, scores.DType())

	atLabel := expr.Squeeze(atLabels(logProbabilities, classes), -1)
	logLikelihoods := expr.Mul(atLabel, weights)
	if options.Smoothing != 0 {
		ofAllClasses := logProbabilities
		if options.ClassWeights != nil {
			ofAllClasses = expr.Mul(logProbabilities, options.classWeights(scores.DType()))
		}
		spread := expr.Mul(expr.Mean(ofAllClasses, -1), options.Smoothing)
		logLikelihoods = expr.Add(expr.Mul(logLikelihoods, 1-options.Smoothing), spread)
	}
	sum := expr.Sum(expr.Where(isCounted, logLikelihoods, 0))
	total := expr.Sum(weights)
	scale := expr.Where(expr.Greater(total, 0), expr.Div(-1, total), 0)
	return expr.Mul(sum, scale)
}

// TotalWeight returns what [CrossEntropyWith] divides by: the count of the labels that are not
// ignored, or the sum of their classes' weights. A trainer needs it to average over batches.
func (o CrossEntropyOptions) TotalWeight(labels *expr.Var) *expr.Var {
	classes, isCounted := o.classesOf(integers("TotalWeight", labels))
	return expr.Sum(o.rowWeights(classes, isCounted, tensor.Float64))
}

func (o CrossEntropyOptions) check(op string, scores *expr.Var) {
	if !(o.Smoothing >= 0 && o.Smoothing <= 1) {
		panic(misuse(op, "the smoothing is %v, want 0 to 1", o.Smoothing))
	}
	if o.ClassWeights != nil && scores.StaticShape().At(-1) != len(o.ClassWeights) {
		panic(misuse(op, "the scores are %v, but there are %d class weights", typeOf(scores), len(o.ClassWeights)))
	}
	for class, weight := range o.ClassWeights {
		if !(weight >= 0 && weight <= math.MaxFloat32) {
			panic(misuse(op, "class %d weighs %v, want a finite number that is not negative", class, weight))
		}
	}
}

// classesOf returns the labels with class 0 in place of those that are ignored, and where the others are.
func (o CrossEntropyOptions) classesOf(labels *expr.Var) (classes, isCounted *expr.Var) {
	isCounted = expr.Equal(labels, labels)
	for _, ignored := range o.Ignore {
		isCounted = expr.And(isCounted, expr.NotEqual(labels, ignored))
	}
	return expr.Where(isCounted, labels, 0), isCounted
}

func (o CrossEntropyOptions) rowWeights(classes, isCounted *expr.Var, dtype tensor.DType) *expr.Var {
	if o.ClassWeights == nil {
		return expr.Cast(isCounted, dtype)
	}
	return expr.Where(isCounted, expr.Lookup(o.classWeights(dtype), classes), 0)
}

func (o CrossEntropyOptions) classWeights(dtype tensor.DType) *expr.Var {
	weights := tensor.Of(slices.Clone(o.ClassWeights), len(o.ClassWeights))
	return expr.Cast(expr.Const(weights), dtype)
}

// labelPerRow returns int64 labels that cannot broadcast against the rows of scores, even once resized.
func labelPerRow(op string, scores, labels *expr.Var) *expr.Var {
	if scores == nil || labels == nil || !hasLabelPerRow(scores, labels) {
		panic(misuse(op, "the scores are %v and the labels %v, want [..., classes] and [...]",
			typeOf(scores), typeOf(labels)))
	}
	rows := expr.Slice(expr.ShapeOf(scores), 0, -1, 0)
	return expr.ReshapeTo(integers(op, labels), rows)
}

func hasLabelPerRow(scores, labels *expr.Var) bool {
	rank := scores.Rank()
	return rank >= 1 && agree(scores.StaticShape().Dims()[:rank-1], labels)
}

// atLabels picks one element of each row, and leaves a last axis of length 1.
func atLabels(rows, labels *expr.Var) *expr.Var {
	// GatherElements would count a negative label from the end, so each is first looked up among the classes.
	classCount := expr.Slice(expr.ShapeOf(rows), -1, expr.End, 0)
	zeroPerClass := expr.Tile(expr.Ints(0), classCount)
	labels = expr.Add(labels, expr.Lookup(zeroPerClass, labels))
	return expr.GatherElements(rows, expr.Unsqueeze(labels, -1), -1)
}
