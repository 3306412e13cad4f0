package mnn_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/compile"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/testing/parity"
)

const (
	opConcat, opDepthwise                                       = 10, 13
	opConvInt8, opToFloat, opDepthwiseInt8, opPoolInt8          = 513, 514, 515, 516
	opToInt8, opEltwiseInt8                                     = 517, 518
	tensorScale, zeroPoint, outputZeroPoint, clampMin, clampMax = 3, 6, 7, 8, 9
)

func signed(codes ...int) []byte {
	data := make([]byte, len(codes))
	for i, code := range codes {
		data[i] = byte(code)
	}
	return data
}

func with(t, changes table) table {
	changed := maps.Clone(t)
	maps.Copy(changed, changes)
	return changed
}

func scaled(scales ...float32) table { return table{tensorScale: scales} }

// twoPixels has the channels 1, 2 in its first pixel and -3, 40 in its second.
var twoPixels = floats(dims(1, 2, 1, 2), 1, -3, 2, 40)

// onCodes puts operators from the tensor 2 to the tensor 3 between conversions that leave whole numbers alone.
func onCodes(ops ...table) table {
	first := []table{input(0, nc4hw4, 1, 2, 1, 2), op(opToInt8, scaled(1), 2, 0)}
	return net(slices.Concat(first, ops, []table{op(opToFloat, scaled(1), 1, 3)})...)
}

// folded has the filters 1, 2 and -3, 4, and so the sums 5, 77 and 5, 169 before its bias.
var folded = table{0: signed(1, 2, -3, 4), 1: []int{3, -25}, 2: []float32{0.25, 1}}

func foldedConv(common, weights table) table {
	return onCodes(op(opConvInt8, table{0: with(table{10: 2}, common), 4: weights}, 3, 2))
}

// unfolded has the same filters with the scales 0.5 and 0.25, and a bias of floats.
var unfolded = table{
	0: table{10: 2}, 2: []float32{0.6, -4},
	3: table{0: signed(1, 2, -3, 4), 1: []float32{0.5, 0.25}, 2: 4, 4: float32(1)},
}

// calibrated gives ranges to some tensors, each as a scale and a zero point.
func calibrated(n table, ranges map[int][2]float32) table {
	var described []table
	for _, index := range slices.Sorted(maps.Keys(ranges)) {
		limits := table{0: ranges[index][0], 1: ranges[index][1], 2: float32(-127), 3: float32(127)}
		described = append(described, table{1: index, 4: limits})
	}
	return with(n, table{1: described})
}

func onPixels(ops ...table) table {
	return net(append([]table{input(0, nc4hw4, 1, 2, 1, 2)}, ops...)...)
}

func pixels(values ...float32) example {
	return example{x: twoPixels, y: floats(dims(1, 2, 1, len(values)/2), values...)}
}

func (e example) of(n table) example {
	e.net = n
	return e
}

var bothPixels = table{3: 2, 4: 1, 5: 1, 6: 1}

var int8Examples = map[string]example{
	"conversions by channel": pixels(1, -3, 1.5, 24.75).of(onPixels(
		op(opToInt8, with(scaled(2, 3), table{zeroPoint: 1, clampMax: 100}), 2, 0),
		op(opToFloat, with(scaled(0.5, 0.25), table{zeroPoint: 1}), 1, 2))),
	"folded":           pixels(2, 20, -20, 127).of(foldedConv(nil, folded)),
	"folded with ReLU": pixels(2, 20, -7, 127).of(foldedConv(table{12: 1}, with(folded, table{outputZeroPoint: -7}))),
	// The padding holds the code 9, so its sums are 27 and 9.
	"folded with padding": pixels(7, 1, 19, 7, -16, -20, 127, -16).of(
		foldedConv(table{0: 1}, with(folded, table{zeroPoint: 9, 1: []int{0, -25}}))),
	"folded depthwise": pixels(3, -1, -4, -80).of(onCodes(op(opDepthwiseInt8,
		table{0: table{10: 2}, 4: table{0: signed(2, -2), 1: []int{4, 0}, 2: []float32{0.5, 1}}}, 3, 2))),
	// The inputs are halved, and the results 1.85, 19.85, -3.275 and 17.225 are counted in quarters.
	"scales in the layer": pixels(7, 79, -13, 69).of(onCodes(op(opConvInt8, with(unfolded, table{
		2: []float32{0.6, -3.9}, 3: with(unfolded[3].(table), table{5: float32(0.5), 6: float32(0.25)}),
	}), 3, 2))),
	"maximum":       pixels(1, 40).of(onCodes(op(opPoolInt8, bothPixels, 3, 2))),
	"mean of codes": pixels(-1, 21).of(onCodes(op(opPool, with(bothPixels, table{7: 1}), 3, 2))),
	"mean is rounded down": example{x: floats(dims(1, 2, 1, 2), 1, 2, -1, -2), y: floats(dims(1, 2, 1, 1), 1, -2)}.of(
		onCodes(op(opPoolInt8, with(bothPixels, table{7: 1}), 3, 2))),
	"sum": pixels(1, -4, -7, -127).of(onCodes(op(opEltwiseInt8,
		table{1: scaled(2, -8), 2: scaled(0.5, 1), 3: scaled(0.5)}, 3, 2, 2))),

	// 40 is cut to 127 quarters, so the results are 3.1, 30.85, -2.75 and 30, in steps of 0.3.
	"ranges": pixels(3, 30.9, -2.7, 30).of(calibrated(
		onPixels(op(opConv, unfolded, 1, 0)), map[int][2]float32{0: {0.25, 0}, 1: {0.3, 0}})),
	"ranges with zero points and a ReLU": pixels(3.2, 39.2, 0, 38.4).of(calibrated(
		onPixels(op(opConv, with(unfolded, table{0: table{10: 2, 12: 1}}), 1, 0)),
		map[int][2]float32{0: {0.25, -100}, 1: {0.4, -127}})),
	"no range for the result": pixels(3.1, 39.1, -2.75, 38.25).of(calibrated(
		onPixels(op(opConv, unfolded, 1, 0)), map[int][2]float32{0: {0.25, 0}})),
	"ranges and float weights": pixels(5, 77, 5, 169).of(calibrated(
		onPixels(op(opConv, table{0: table{10: 2}, 1: []float32{1, 2, -3, 4}}, 1, 0)),
		map[int][2]float32{0: {0.25, 0}, 1: {0.3, 0}})),
	// The sums are in units of 0.5, so the bias 0.9 is cut to 0.5.
	"depthwise with ranges": pixels(1, -1, 2, 40).of(calibrated(
		onPixels(op(opDepthwise, with(unfolded, table{
			2: []float32{0.9, 0}, 3: table{0: signed(1, 2), 1: []float32{0.5, 0.5}, 2: 4, 4: float32(1)},
		}), 1, 0)), map[int][2]float32{0: {1, 0}, 1: {0.5, 0}})),
	// The codes are 1, -4, 3 and 57, whose doubles are counted in steps of 0.6.
	"sum with ranges": pixels(1.2, -5.4, 4.2, 76.2).of(calibrated(
		onPixels(op(opBinary, table{}, 1, 0, 0)), map[int][2]float32{0: {0.7, 0}, 1: {0.6, 0}})),
	"a range spreads through moves": pixels(0.7, -2.8, 0.7, -2.8, 2.1, 39.9, 2.1, 39.9).of(calibrated(
		onPixels(op(opConvert, table{1: nchw}, 2, 0), op(opConcat, table{0: 3}, 1, 2, 2)),
		map[int][2]float32{1: {0.7, 0}})),
}

func TestInt8(t *testing.T) { checkAll(t, int8Examples) }

func TestInt8ConvolutionsHaveIntegerKernels(t *testing.T) {
	for _, name := range []string{"folded", "scales in the layer", "ranges", "ranges with zero points and a ReLU"} {
		m, err := importBytes(encode(int8Examples[name].net))
		if err != nil {
			t.Fatal(err)
		}
		optimized := compile.Optimize(m.Graph, parity.Config(t, device.CPU, 1))
		isInteger := func(n *graph.Node) bool { return strings.HasPrefix(graph.OpName(n.Op), "QuantizedConv") }
		if !slices.ContainsFunc(optimized.Nodes, isInteger) {
			t.Errorf("%s: there is no integer convolution", name)
		}
	}
}

func TestInt8Errors(t *testing.T) {
	conv := onPixels(op(opConv, unfolded, 1, 0))
	scaledTwice := table{0: table{10: 2}, 3: table{5: float32(1), 6: float32(1)}, 4: folded}
	expectErrors(t, twoPixels, map[string]table{
		`the tensor "x": its int8 scale is -1`: calibrated(conv, map[int][2]float32{0: {-1, 0}}),
		"its zero point 0.5":                   calibrated(conv, map[int][2]float32{0: {1, 0.5}}),
		"lowest int8 code is above":            foldedConv(nil, with(folded, table{clampMin: 5, clampMax: 4})),
		"1 scales and 2 biases for 2 filters":  foldedConv(nil, with(folded, table{2: []float32{1}})),
		"3 weights do not make 2 filters":      foldedConv(nil, with(folded, table{0: signed(1, 2, 3)})),
		"its int8 scale is 0":                  onCodes(op(opConvInt8, unfolded, 3, 2)),
		"scaleIn and scaleOut beside":          onCodes(op(opConvInt8, scaledTwice, 3, 2)),
		"tensorScale is missing":               onPixels(op(opToInt8, table{}, 1, 0)),
		"want int8, or floats with":            onPixels(op(opToFloat, scaled(1), 1, 0)),
		"EltwiseInt8 (other than a sum)":       onCodes(op(opEltwiseInt8, table{0: 2}, 3, 2, 2)),
	})
}
