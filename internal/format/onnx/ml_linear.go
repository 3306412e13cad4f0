package onnx

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("ai.onnx.ml",
		define("LinearClassifier", 1, linearClassifier),
		define("LinearRegressor", 1, linearRegressor),
		define("SVMClassifier", 1, supportVectorClassifier),
		define("SVMRegressor", 1, supportVectorRegressor),
	)
}

func (n *node) floatExamples() value { return n.Cast(n.examples(n.in(0)), tensor.Float32) }

// matrix returns an attribute that lists the elements of some rows.
func (n *node) matrix(name string, rows int) value {
	elements := n.floats(name)
	if rows < 1 || len(elements) == 0 || len(elements)%rows != 0 {
		graph.Failf("attribute %q has %d numbers, which do not make %d rows", name, len(elements), rows)
	}
	return graph.Const(graph.ArrayOf(elements, rows, len(elements)/rows))
}

// linearScores returns the product with the coefficients, plus optional intercepts.
func (n *node) linearScores(targets int, intercepts value) value {
	scores := n.Op(ops.MatMul{TransposeB: true}, n.floatExamples(), n.matrix("coefficients", targets))
	if intercepts == nil {
		return scores
	}
	return n.Add(scores, n.perFeature(intercepts, scores))
}

func linearRegressor(n *node) value {
	scores := n.linearScores(n.int("targets", 1), n.table("intercepts"))
	return n.transformed(scores, n.postTransform())
}

func linearClassifier(n *node) []value {
	intercepts := n.table("intercepts")
	labels := n.classLabels()
	by := n.postTransform()
	if intercepts == nil && labels == nil {
		graph.Failf("it has neither intercepts nor labels, so the number of classes is unknown")
	}
	classes := generic.Pick(intercepts != nil, intercepts, labels).Data.Size()
	scores := n.linearScores(classes, intercepts)
	if scores.Dims[1] != graph.Int(1) {
		return []value{n.winner(scores), n.transformed(scores, by)}
	}
	margins := n.bothSides(scores, 0)
	if labels != nil && labels.Size() == graph.Int(2) {
		label := n.winner(margins)
		scores = generic.Pick(by == untransformed, n.bothSides(scores, 1), margins)
		return []value{label, n.transformed(scores, by)}
	}
	sides := generic.Pick(n.table("classlabels_strings") != nil, listOf([]string{"0", "1"}), ops.Ints(0, 1))
	label := n.take(sides, n.Op(ops.ArgMax{Axis: 1}, margins))
	return []value{label, n.transformed(scores, by)}
}

// similarities returns the kernel of each example and each support vector.
func (n *node) similarities(count int) value {
	x := n.floatExamples()
	vectors := n.matrix("support_vectors", count)
	parameters := [3]float64{}
	for i, parameter := range n.floats("kernel_params") {
		if i < len(parameters) {
			parameters[i] = float64(parameter)
		}
	}
	gamma, offset, degree := parameters[0], parameters[1], parameters[2]
	dots := n.Op(ops.MatMul{TransposeB: true}, x, vectors)
	shifted := n.Op(ops.Unary{Fn: ops.Affine, Alpha: gamma, Beta: offset}, dots)
	polynomial := n.Op(ops.Pow, shifted, ops.Like(x, degree))
	squaredDistances := n.Op(ops.Distances{}, x, vectors)
	return choice(n, "kernel_type", "LINEAR", map[string]value{
		"LINEAR":  dots,
		"POLY":    polynomial,
		"RBF":     n.Apply(ops.Exp, n.Scale(squaredDistances, -gamma)),
		"SIGMOID": n.Apply(ops.Tanh, shifted),
	})
}

func supportVectorRegressor(n *node) value {
	var y value
	if count := n.int("n_supports", 0); count > 0 {
		y = n.Op(ops.MatMul{TransposeB: true}, n.similarities(count), n.matrix("coefficients", 1))
	} else {
		y = n.linearScores(1, nil)
	}
	y = n.Add(y, n.firstRho())
	if n.flag("one_class") {
		inside := n.Op(ops.Less, ops.Like(y, 0), y)
		return n.Where(inside, ops.Like(y, 1), ops.Like(y, -1))
	}
	return n.transformed(y, n.postTransform())
}

func (n *node) firstRho() value { return n.Slice(n.mustTable("rho"), 0, 0, 1) }

func supportVectorClassifier(n *node) []value {
	classes := n.mustTable("classlabels_ints", "classlabels_strings").Data.Size()
	counts := n.ints("vectors_per_class")
	if !slices.ContainsFunc(counts, func(count int) bool { return count != 0 }) {
		scores := n.linearScores(classes, n.firstRho())
		return []value{n.winner(scores), n.transformed(scores, n.postTransform())}
	}
	rho := n.mustTable("rho")
	if len(counts) != classes || int64(classes)*int64(classes-1)/2 != rho.Size().Int64() {
		graph.Failf("%d classes do not go with %d counts of vectors and %v values of rho",
			classes, len(counts), rho.Size())
	}
	pairs := pairsOf(classes)
	margins := n.Add(n.pairwiseMargins(counts, pairs), rho)
	// byClass turns how far the first of each pair wins into [rows, class, rival].
	byClass := func(wins value) value {
		both := n.Concat(1, wins, n.Sub(ops.Like(wins, 1), wins))
		meetings := n.Reshape(ops.Ints(ops.Invert(pairs)...), classes, classes-1)
		return n.Op(ops.Gather{Axis: 1}, both, meetings)
	}
	firstWins := n.Op(ops.Less, ops.Like(rho, 0), margins)
	wins := byClass(n.Cast(firstWins, rho.DType))
	votes := n.Squeeze(n.Reduce(ops.Sum, wins, 2), 2)
	scores := margins
	if slopes := n.table("prob_a"); slopes != nil {
		scores = n.Op(ops.Couple{}, byClass(n.plattScaled(margins, slopes)))
	} else if classes == 2 {
		scores = n.bothSides(margins, 0)
	}
	return []value{n.winner(votes), n.transformed(scores, n.postTransform())}
}

// plattScaled turns margins into probabilities, which are never quite 0 or 1.
func (n *node) plattScaled(margins, slopes value) value {
	scaled := n.Mul(margins, n.perFeature(slopes, margins))
	offsets := n.perFeature(n.mustTable("prob_b"), margins)
	logOdds := n.Apply(ops.Neg, n.Add(scaled, offsets))
	return n.Op(ops.Unary{Fn: ops.Clip, Alpha: 1e-7, Beta: 1 - 1e-7}, n.Apply(ops.Sigmoid, logOdds))
}

// pairsOf lists where the first class of each pair, and then the second, meets
// its rival in a table of [classes, classes-1].
func pairsOf(classes int) []int {
	var firsts, seconds []int
	for i := range classes {
		for j := i + 1; j < classes; j++ {
			firsts = append(firsts, i*(classes-1)+j-1)
			seconds = append(seconds, j*(classes-1)+i)
		}
	}
	return append(firsts, seconds...)
}

// pairwiseMargins adds up, for each pair of classes, the terms of their vectors.
func (n *node) pairwiseMargins(counts, pairs []int) value {
	coefficients := n.matrix("coefficients", len(counts)-1)
	byClass := func(x value) []value { return n.Node(ops.Split{Axis: 1, Parts: len(counts)}, x, ops.Ints(counts...)) }
	terms := byClass(n.similarities(coefficients.Dims[1].Int()))
	weights := byClass(coefficients)
	for i := range terms {
		terms[i] = n.Op(ops.MatMul{TransposeB: true}, terms[i], weights[i])
	}
	byPair := n.Op(ops.Gather{Axis: 1}, n.Concat(1, terms...), ops.Ints(pairs...))
	halves := n.Node(ops.Split{Axis: 1, Parts: 2}, byPair)
	return n.Add(halves[0], halves[1])
}
