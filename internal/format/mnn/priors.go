package mnn

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	define("PriorBox", `minSizes maxSizes aspectRatios variances flip clip imageWidth imageHeight stepWidth
		stepHeight offset`, priorBoxes)
}

// maxPriorShapes bounds each list of sizes or ratios, whose lengths multiply.
const maxPriorShapes = 256

// priorBoxes gives SSD's default boxes for each pixel of a feature map, as shares of the image. The result
// is [1, 2, 4·boxes, 1]: the boxes' left, top, right and bottom, and then a variance for each of those.
func priorBoxes(n *node) value {
	xs, width := n.priorCentres("Width", 2)
	ys, height := n.priorCentres("Height", 1)
	xs = n.Mul(n.Reshape(xs, 1, -1, 1, 1), floatList(1, 0, 1, 0))
	ys = n.Mul(n.Reshape(ys, -1, 1, 1, 1), floatList(0, 1, 0, 1))
	corners := n.Add(n.Add(xs, ys), n.priorExtents())
	boxes := n.Div(corners, n.Concat(0, width, height, width, height))
	if n.flag("clip") {
		boxes = n.Op(ops.Unary{Fn: ops.Clip, Beta: 1}, boxes)
	}
	variances := n.needVector("variances", -1)
	if count := variances.Size().Int(); count != 1 && count != 4 {
		graph.Failf("it has %d variances, want 1 or 4", count)
	}
	both := n.Concat(0, boxes, n.expand(variances, n.Shape(boxes)))
	n.tag = nc4hw4
	return n.Reshape(both, 1, 2, -1, 1)
}

// priorCentres returns where the feature map's pixels lie in the image along one side, and that side's length.
func (n *node) priorCentres(side string, axis int) (centres, length value) {
	pixelsOf := func(input int) value {
		image := n.MoveAxis(n.Ranked(n.in(input), 4), 4, n.inputs[input].layout.channelAxis(), -1)
		return n.Dim(image, axis)
	}
	count := pixelsOf(0)
	length = floatList(float64(n.int("image" + side)))
	if n.int("image"+side) <= 0 {
		length = n.Cast(pixelsOf(1), tensor.Float32)
	}
	step := floatList(float64(n.int("step" + side)))
	if n.int("step"+side) <= 0 {
		step = n.Div(length, n.Cast(count, tensor.Float32))
	}
	positions := n.Add(n.Cast(n.UpTo(count), tensor.Float32), floatList(n.float("offset")))
	return n.Mul(positions, step), length
}

// priorExtents returns a row for each box of a pixel: how far its four edges are from the centre.
func (n *node) priorExtents() value {
	least, most := n.floats("minSizes"), n.floats("maxSizes")
	if len(least) == 0 || len(least) > maxPriorShapes || len(most) != 0 && len(most) != len(least) {
		graph.Failf("it has %d minSizes and %d maxSizes, want 1 to %d of the first and as many or none of the second",
			len(least), len(most), maxPriorShapes)
	}
	var edges []float64
	add := func(width, height float64) { edges = append(edges, -width/2, -height/2, width/2, height/2) }
	ratios := n.aspectRatios()
	for i := range least {
		size := float64(least[i])
		add(size, size)
		if len(most) > 0 {
			between := math.Sqrt(size * float64(most[i]))
			add(between, between)
		}
		for _, ratio := range ratios {
			add(size*math.Sqrt(ratio), size/math.Sqrt(ratio))
		}
	}
	return ops.Filled(tensor.Float32, edges, len(edges)/4, 4)
}

// aspectRatios returns each once, and not 1, since there is always a square box.
func (n *node) aspectRatios() []float64 {
	stated := n.floats("aspectRatios")
	if len(stated) > maxPriorShapes {
		graph.Failf("it has %d aspectRatios, but the limit is %d", len(stated), maxPriorShapes)
	}
	ratios := []float64{1}
	for _, narrow := range stated {
		ratio := float64(narrow)
		if !(ratio > 0) {
			graph.Failf("an aspect ratio is %g, want a positive number", ratio)
		}
		if slices.ContainsFunc(ratios, func(seen float64) bool { return math.Abs(seen-ratio) < 1e-6 }) {
			continue
		}
		ratios = append(ratios, ratio)
		if n.flag("flip") {
			ratios = append(ratios, 1/ratio)
		}
	}
	return ratios[1:]
}
