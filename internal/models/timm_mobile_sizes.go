package models

import (
	"math"
	"strings"

	"github.com/skiff/skiff/internal/ops"
)

func mobileNamed(name string) timmNetwork {
	name, fromTensorFlow := strings.CutPrefix(name, "tf_")
	family, size, _ := strings.Cut(name, "_")
	var c mobile
	switch family {
	case "efficientnet":
		c = efficientNet(size)
	case "efficientnetv2":
		c = efficientNetV2(size)
	case "mobilenetv3":
		c = mobileNetV3(size)
	}
	if c.stages == nil {
		return nil
	}
	c.fromTensorFlow = fromTensorFlow
	return c
}

// mobileRow is a row of a paper's table: a run of like blocks, of which only the first strides.
type mobileRow struct {
	kind                         mobileKind
	expansion                    float64
	kernel, stride, width, count int
}

// mobileScale multiplies the widths and the counts of a table.
type mobileScale struct {
	width, depth float64
	// roundsDown lets a width lose more than a tenth to rounding.
	roundsDown bool
}

func (s mobileScale) channels(width int) int {
	if s.roundsDown {
		return multipleOf8(float64(width)*s.width, 0)
	}
	return multipleOf8(float64(width)*s.width, 0.9)
}

func (s mobileScale) blocks(row mobileRow, excites, rectifies bool) []mobileBlock {
	blocks := make([]mobileBlock, int(math.Ceil(float64(row.count)*s.depth)))
	for i := range blocks {
		blocks[i] = mobileBlock{
			kind: row.kind, kernel: row.kernel, stride: 1, width: s.channels(row.width), expansion: row.expansion,
			excites: excites, rectifies: rectifies,
		}
	}
	blocks[0].stride = row.stride
	return blocks
}

var efficientNetScales = map[string][2]float64{
	"b0": {1, 1}, "b1": {1, 1.1}, "b2": {1.1, 1.2}, "b3": {1.2, 1.4}, "b4": {1.4, 1.8},
	"b5": {1.6, 2.2}, "b6": {1.8, 2.6}, "b7": {2, 3.1}, "b8": {2.2, 3.6}, "l2": {4.3, 5.3},
}

func efficientNet(size string) mobile {
	isLite := strings.HasPrefix(size, "lite")
	factors, known := efficientNetScales[strings.Replace(size, "lite", "b", 1)]
	if !known {
		return mobile{}
	}
	rows := []mobileRow{
		{separableBlock, 1, 3, 1, 16, 1},
		{invertedBlock, 6, 3, 2, 24, 2},
		{invertedBlock, 6, 5, 2, 40, 2},
		{invertedBlock, 6, 3, 2, 80, 3},
		{invertedBlock, 6, 5, 1, 112, 3},
		{invertedBlock, 6, 5, 2, 192, 4},
		{invertedBlock, 6, 3, 1, 320, 1},
	}
	scale := mobileScale{width: factors[0], depth: factors[1]}
	c := mobile{stemWidth: scale.channels(32), headWidth: scale.channels(1280), activation: activations["silu"]}
	for _, row := range rows {
		c.stages = append(c.stages, scale.blocks(row, !isLite, false))
	}
	if isLite { // it has ReLU6, and does not scale its ends
		c.stemWidth, c.headWidth = 32, 1280
		c.activation = ops.Unary{Fn: ops.Clip, Beta: 6}
		last := len(rows) - 1
		c.stages[0], c.stages[last] = c.stages[0][:1], c.stages[last][:1]
	}
	return c
}

func efficientNetV2(size string) mobile {
	scale := mobileScale{width: 1, depth: 1}
	c := mobile{stemWidth: 24, headWidth: 1280, activation: activations["silu"]}
	var widths, counts []int
	switch size {
	case "s":
		widths, counts = []int{24, 48, 64, 128, 160, 256}, []int{2, 4, 4, 6, 9, 15}
	case "m":
		widths, counts = []int{24, 48, 80, 160, 176, 304, 512}, []int{3, 5, 5, 7, 14, 18, 5}
	case "l":
		widths, counts = []int{32, 64, 96, 192, 224, 384, 640}, []int{4, 7, 7, 10, 19, 25, 7}
		c.stemWidth = 32
	case "b0", "b1", "b2", "b3":
		widths, counts = []int{16, 32, 48, 96, 112, 192}, []int{1, 2, 2, 3, 5, 8}
		factors := efficientNetScales[size]
		scale = mobileScale{width: factors[0], depth: factors[1], roundsDown: true}
		c.stemWidth, c.headWidth = scale.channels(32), scale.channels(1280)
	}
	rows := []mobileRow{
		{kind: plainBlock, expansion: 1, stride: 1},
		{kind: fusedBlock, expansion: 4, stride: 2},
		{kind: fusedBlock, expansion: 4, stride: 2},
		{kind: invertedBlock, expansion: 4, stride: 2},
		{kind: invertedBlock, expansion: 6, stride: 1},
		{kind: invertedBlock, expansion: 6, stride: 2},
		{kind: invertedBlock, expansion: 6, stride: 1},
	}
	for i, row := range rows[:len(widths)] {
		row.kernel, row.width, row.count = 3, widths[i], counts[i]
		c.stages = append(c.stages, scale.blocks(row, row.kind == invertedBlock, false))
	}
	return c
}

// mobileNetStage is some rows, and whether they have squeeze-and-excitation, and ReLU in place of hard-swish.
type mobileNetStage struct {
	rows               []mobileRow
	excites, rectifies bool
}

var (
	largeMobileNet = []mobileNetStage{
		{rows: []mobileRow{{separableBlock, 1, 3, 1, 16, 1}}, rectifies: true},
		{rows: []mobileRow{{invertedBlock, 4, 3, 2, 24, 1}, {invertedBlock, 3, 3, 1, 24, 1}}, rectifies: true},
		{rows: []mobileRow{{invertedBlock, 3, 5, 2, 40, 3}}, excites: true, rectifies: true},
		{rows: []mobileRow{
			{invertedBlock, 6, 3, 2, 80, 1}, {invertedBlock, 2.5, 3, 1, 80, 1}, {invertedBlock, 2.3, 3, 1, 80, 2},
		}},
		{rows: []mobileRow{{invertedBlock, 6, 3, 1, 112, 2}}, excites: true},
		{rows: []mobileRow{{invertedBlock, 6, 5, 2, 160, 3}}, excites: true},
		{rows: []mobileRow{{plainBlock, 1, 1, 1, 960, 1}}},
	}
	smallMobileNet = []mobileNetStage{
		{rows: []mobileRow{{separableBlock, 1, 3, 2, 16, 1}}, excites: true, rectifies: true},
		{rows: []mobileRow{{invertedBlock, 4.5, 3, 2, 24, 1}, {invertedBlock, 3.67, 3, 1, 24, 1}}, rectifies: true},
		{rows: []mobileRow{{invertedBlock, 4, 5, 2, 40, 1}, {invertedBlock, 6, 5, 1, 40, 2}}, excites: true},
		{rows: []mobileRow{{invertedBlock, 3, 5, 1, 48, 2}}, excites: true},
		{rows: []mobileRow{{invertedBlock, 6, 5, 2, 96, 3}}, excites: true},
		{rows: []mobileRow{{plainBlock, 1, 1, 1, 576, 1}}},
	}
)

// mobileNetV3 takes a size such as large_100 or small_minimal_100, whose number is its width in hundredths.
func mobileNetV3(size string) mobile {
	size, width, _ := strings.Cut(size, "_")
	width, isMinimal := strings.CutPrefix(width, "minimal_")
	stages := map[string][]mobileNetStage{"large": largeMobileNet, "small": smallMobileNet}[size]
	scale := mobileScale{width: map[string]float64{"050": 0.5, "075": 0.75, "100": 1}[width], depth: 1}
	if scale.width == 0 {
		return mobile{}
	}
	c := mobile{
		stemWidth: 16, headWidth: map[string]int{"large": 1280, "small": 1024}[size], isMobileNet: true,
		activation: ops.Unary{Fn: ops.HardSwish, Alpha: 1.0 / 6, Beta: 0.5},
	}
	if isMinimal { // it also has no gates and no large kernels
		c.activation = ops.Relu
	}
	for _, stage := range stages {
		var blocks []mobileBlock
		for _, row := range stage.rows {
			if isMinimal {
				row.kernel = min(row.kernel, 3)
			}
			blocks = append(blocks, scale.blocks(row, stage.excites && !isMinimal, stage.rectifies)...)
		}
		c.stages = append(c.stages, blocks)
	}
	return c
}
