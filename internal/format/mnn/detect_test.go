package mnn_test

import (
	"math"
	"testing"
)

const opDetectionOutput, opPriorBox, opPostProcess = 20, 50, 116

var square = table{0: []float32{2}, 3: []float32{1, 2, 3, 4}, 6: 8, 7: 4, 10: float32(0.5)}

// priors are those of a map of one row and two columns, whose centres are at 2 and 6 across, and 2 down.
func priors(parameters table) table {
	return onPixels(op(opPriorBox, with(square, parameters), 1, 0, 0))
}

// withVariances completes the result of a PriorBox.
func withVariances(corners ...float32) example {
	all := corners
	for range len(corners) / 4 {
		all = append(all, 1, 2, 3, 4)
	}
	return example{x: twoPixels, y: floats(dims(1, 2, len(corners), 1), all...)}
}

const ln2 = float32(math.Ln2)

// threeBoxes are scores for a background and two classes. The first two boxes overlap by 3/5 of their union.
var threeBoxes = floats(dims(1, 3, 3), 0.9, 0.6, 0.3, 0.9, 0.7, 0.1, 0.9, 0.1, 0.8)

// caffeSSD moves the third prior right by half its width, and doubles its height.
func caffeSSD(parameters table, more ...int) table {
	boxes := []float32{0, 0, 4, 4, 1, 0, 5, 4, 10, 10, 12, 12}
	variances := []float32{1, 1, 1, 1, 1, 1, 1, 1, 0.25, 1, 1, 0.5}
	usual := table{0: 3, 1: float32(0.5), 3: 10, 4: float32(0.2), 8: 2}
	return net(
		input(0, nchw, 1, 3, 3),
		constant(2, dims(1, 12), 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 2*ln2),
		constant(3, dims(1, 2, 12, 1), append(boxes, variances...)...),
		constant(4, dims(1, 6), 0, 1, 1, 0, 0, 1),
		op(opDetectionOutput, with(usual, parameters), 1, append([]int{2, 0, 3}, more...)...),
	)
}

// tensorflowSSD has the same boxes with rows before columns, and gives one of its four outputs.
func tensorflowSSD(parameters table, output int) table {
	usual := table{0: 3, 1: 1, 3: float32(0.2), 4: float32(0.5), 5: 2, 7: []float32{1, 4, 2, 1}}
	outputs := []int{4, 5, 6, 7}
	outputs[output] = 1
	return net(
		input(0, nchw, 1, 3, 3),
		constant(2, dims(1, 3, 4), 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 2*ln2, 0),
		constant(3, dims(3, 4), 2, 2, 4, 4, 2, 3, 4, 4, 11, 11, 2, 2),
		with(op(opPostProcess, with(usual, parameters), 0, 2, 0, 3), table{4: outputs}),
	)
}

var detectionExamples = map[string]example{
	"priors": withVariances(1./8, 1./4, 3./8, 3./4, 5./8, 1./4, 7./8, 3./4).of(priors(nil)),
	"priors of the image's size": withVariances(-0.25, -0.5, 0.75, 1.5, 0.25, -0.5, 1.25, 1.5).of(
		priors(table{6: 0, 7: 0})),
	"clipped priors with steps": withVariances(0, 0, 1.5/8, 2./4, 0.5/8, 0, 2.5/8, 2./4).of(
		priors(table{5: 1, 8: 1, 9: 2})),
	// The sizes are 2×2, 4×4, 4×1 and 1×4.
	"priors of several shapes": withVariances(
		1./8, 1./4, 3./8, 3./4, 0, 0, 4./8, 1, 0, 1.5/4, 4./8, 2.5/4, 1.5/8, 0, 2.5/8, 1,
		5./8, 1./4, 7./8, 3./4, 4./8, 0, 1, 1, 4./8, 1.5/4, 1, 2.5/4, 5.5/8, 0, 6.5/8, 1,
	).of(priors(table{1: []float32{8}, 2: []float32{1, 4, 0.25}, 4: 1})),

	"detections": {caffeSSD(nil), threeBoxes, floats(dims(1, 1, 3, 6),
		2, 0.8, 11, 9, 13, 13, 1, 0.7, 1, 0, 5, 4, 2, 0.3, 0, 0, 4, 4)},
	"best detection": {caffeSSD(table{3: 1}), threeBoxes, floats(dims(1, 1, 1, 6), 2, 0.8, 11, 9, 13, 13)},
	"no detections":  {caffeSSD(table{4: float32(0.85)}), threeBoxes, floats(dims(1, 1, 0, 6))},
	// The second box holds no object, and the third is displaced twice.
	"refined detections": {caffeSSD(nil, 4, 2), threeBoxes, floats(dims(1, 1, 3, 6),
		2, 0.8, 12, 7, 14, 15, 1, 0.6, 0, 0, 4, 4, 2, 0.3, 0, 0, 4, 4)},

	"boxes":     {tensorflowSSD(nil, 0), threeBoxes, floats(dims(1, 3, 4), 9, 11, 13, 13, 0, 1, 4, 5, 0, 0, 0, 0)},
	"classes":   {tensorflowSSD(nil, 1), threeBoxes, floats(dims(1, 3), 1, 0, 0)},
	"scores":    {tensorflowSSD(nil, 2), threeBoxes, floats(dims(1, 3), 0.8, 0.7, 0)},
	"count":     {tensorflowSSD(nil, 3), threeBoxes, floats(dims(1), 2)},
	"no scores": {tensorflowSSD(table{3: float32(0.85)}, 2), threeBoxes, floats(dims(1, 3), 0, 0, 0)},
}

func TestDetection(t *testing.T) { checkAll(t, detectionExamples) }

func TestDetectionErrors(t *testing.T) {
	expectErrors(t, twoPixels, map[string]table{
		"1 minSizes and 2 maxSizes": priors(table{1: []float32{3, 4}}),
		"an aspect ratio is -1":     priors(table{2: []float32{-1}}),
		"2 variances":               priors(table{3: []float32{1, 2}}),
	})
	expectErrors(t, threeBoxes, map[string]table{
		"codeType other than CENTER_SIZE":  caffeSSD(table{8: 1}),
		"varianceEncodedTarget":            caffeSSD(table{7: 1}),
		"background label other than 0":    caffeSSD(table{6: 2}),
		"keepTopK is -1":                   caffeSSD(table{3: -1}),
		"useRegularNMS":                    tensorflowSSD(table{6: 1}, 0),
		"several classes for a box":        tensorflowSSD(table{1: 2}, 0),
		"centerSizeEncoding has 1 numbers": tensorflowSSD(table{7: []float32{1}}, 0),
	})
	twoImages := floats(dims(2, 3, 3), make([]float32, 18)...)
	expectErrors(t, twoImages, map[string]table{
		"(DetectionOutput)": caffeSSD(nil), "(DetectionPostProcess)": tensorflowSSD(nil, 0),
	})
}
