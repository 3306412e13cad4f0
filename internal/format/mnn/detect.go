package mnn

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	// The misspellings are MNN's.
	define("DetectionOutput", `classCount nmsThresholdold nmsTopK keepTopK confidenceThreshold shareLocation
		backgroundLable varianceEncodedTarget codeType objectnessScore=0.01`, detectionOutput)
	except("DetectionOutput", func(o *operation) string {
		const unstated, centreAndSize = 0, 2
		switch p := o.parameters; {
		case p.int("codeType") != unstated && p.int("codeType") != centreAndSize:
			return "with a codeType other than CENTER_SIZE"
		case p.int("varianceEncodedTarget") != 0:
			return "with varianceEncodedTarget"
		case p.int("backgroundLable") != 0:
			return "with a background label other than 0"
		}
		return ""
	})
	define("DetectionPostProcess", `maxDetections maxClassesPerDetection detectionsPerClass nmsScoreThreshold
		iouThreshold numClasses useRegularNMS centerSizeEncoding`, detectionPostProcess)
	except("DetectionPostProcess", func(o *operation) string {
		switch p := o.parameters; {
		case p.flag("useRegularNMS"):
			return "with useRegularNMS"
		case p.int("maxClassesPerDetection") > 1:
			return "with several classes for a box"
		}
		return ""
	})
}

// boxes has a row of two numbers for each box, in centres and in sizes.
type boxes struct{ centres, sizes value }

// halvesOf cuts rows of four numbers in two.
func (n *node) halvesOf(rows value) (first, second value) {
	return n.Slice(rows, 1, 0, 2), n.Slice(rows, 1, 2, 4)
}

// displace moves boxes by shares of their sizes, and scales them by logarithms.
func (n *node) displace(b boxes, offsets value) boxes {
	shifts, logarithms := n.halvesOf(offsets)
	return boxes{
		centres: n.Add(n.Mul(shifts, b.sizes), b.centres),
		sizes:   n.Mul(n.Apply(ops.Exp, logarithms), b.sizes),
	}
}

func (n *node) corners(b boxes) value {
	half := n.Scale(b.sizes, 0.5)
	return n.Concat(1, n.Sub(b.centres, half), n.Add(b.centres, half))
}

// positive returns a field that counts something.
func (n *node) positive(name string) int {
	if n.int(name) < 1 {
		graph.Failf("%s is %d, want a positive number", name, n.int(name))
	}
	return n.int(name)
}

// survivors suppresses overlaps within each class, given scores [classes, boxes]. It
// returns the class and the box of what is left, with the best of each class first.
func (n *node) survivors(corners, scores value, most int, overlap, least float64) (classes, indices value) {
	kept := n.Op(ops.Suppress{}, n.Unsqueeze(corners, 0), n.Unsqueeze(scores, 0),
		ops.Int(most), ops.Like(scores, overlap), ops.Like(scores, least))
	return n.At(kept, 1, 1), n.At(kept, 1, 2)
}

// detectionOutput ends Caffe's SSD, for one image. It gives [1, 1, detections, 6]: the class,
// the score and the corners of each, with the best first.
func detectionOutput(n *node) value {
	classCount, most := n.positive("classCount"), n.positive("keepTopK")
	priors := n.Reshape(n.in(2), 2, -1, 4)
	perPrior := func(input, width int) value { return n.ReshapeTo(n.in(input), n.Dim(priors, 1), ops.Ints(width)) }
	low, high := n.halvesOf(n.At(priors, 0, 0))
	found := boxes{centres: n.Scale(n.Add(low, high), 0.5), sizes: n.Sub(high, low)}
	variances := n.At(priors, 0, 1)
	scores := n.Slice(perPrior(1, classCount), 1, 1, toEnd) // without the background
	// RefineDet first moves the priors, and rules out those that hold no object.
	if len(n.inputs) > 3 {
		found = n.displace(found, n.Mul(variances, perPrior(4, 4)))
		objectness := n.Slice(perPrior(3, 2), 1, 1, 2)
		isEmpty := n.Op(ops.Less, objectness, ops.Like(scores, n.float("objectnessScore")))
		scores = n.Where(isEmpty, ops.Like(scores, 0), scores)
	}
	corners := n.corners(n.displace(found, n.Mul(variances, perPrior(0, 4))))

	byClass := n.Transpose(scores, 1, 0)
	classes, indices := n.survivors(corners, byClass, most, n.float("nmsThresholdold"), n.float("confidenceThreshold"))
	keptScores := n.Op(ops.Gather{}, n.list(byClass), n.Add(n.Mul(classes, n.Dim(priors, 1)), indices))
	labels := n.Cast(n.Add(classes, ops.Int(1)), tensor.Float32)
	rows := n.Concat(1, n.Unsqueeze(labels, 1), n.Unsqueeze(keptScores, 1), n.Op(ops.Gather{}, corners, indices))
	count := n.Op(ops.Min, n.Dim(rows, 0), ops.Int(most))
	best := n.Node(ops.TopK{}, keptScores, count)[1]
	n.tag = nc4hw4
	return n.Unsqueeze(n.Op(ops.Gather{}, rows, best), 0, 1)
}

// detectionPostProcess ends TensorFlow's SSD, for one image. Each box has only its best class. It
// gives corners, classes and scores, all filled up with zeros, and then how many are detections.
func detectionPostProcess(n *node) []value {
	classCount, most := n.positive("numClasses"), n.positive("maxDetections")
	divisors := n.needVector("centerSizeEncoding", -1)
	if divisors.Size() != graph.Int(4) {
		graph.Failf("centerSizeEncoding has %v numbers, want 4", divisors.Size())
	}
	anchors := n.Reshape(n.in(2), -1, 4)
	perAnchor := func(input int) value {
		x := n.Ranked(n.in(input), 3)
		return n.ReshapeTo(x, n.Dim(anchors, 0), n.Dim(x, 2))
	}
	centres, sizes := n.halvesOf(anchors)
	offsets := n.Div(n.Slice(perAnchor(0), 1, 0, 4), divisors) // key points may follow
	corners := n.corners(n.displace(boxes{centres, sizes}, offsets))

	scores := n.Slice(perAnchor(1), 1, -classCount, toEnd) // a background may come first
	scores = n.ReshapeTo(scores, n.Dim(anchors, 0), ops.Ints(classCount))
	best := n.Node(ops.TopK{Axis: 1}, scores, ops.Ints(1))
	bestScores, bestClasses := n.list(best[0]), n.Cast(n.list(best[1]), tensor.Float32)
	oneClass := n.Unsqueeze(bestScores, 0)
	_, indices := n.survivors(corners, oneClass, most, n.float("iouThreshold"), n.float("nmsScoreThreshold"))

	count := n.Dim(indices, 0)
	margins := n.Concat(0, ops.Ints(0), n.Sub(ops.Int(most), count))
	filled := func(x value, dims ...int) value {
		padded := n.Op(ops.Pad{}, n.Op(ops.Gather{}, x, indices), margins, ops.Like(x, 0), ops.Ints(0))
		return n.Reshape(padded, dims...)
	}
	return []value{
		filled(corners, 1, most, 4), filled(bestClasses, 1, most), filled(bestScores, 1, most),
		n.Cast(count, tensor.Float32),
	}
}
