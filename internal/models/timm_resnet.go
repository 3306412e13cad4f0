package models

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

// timmResNet is [resNet] under timm's names, with the variants of He et al., "Bag of Tricks for Image
// Classification" (2018), and the groups of Xie et al., "Aggregated Residual Transformations" (2016).
type timmResNet struct {
	depths     [4]int
	bottleneck bool
	// A bottleneck's middle layer has some groups, each of groupWidth channels in the first stage.
	groups, groupWidth int
	deepStem           []int // the widths of three small convolutions, in place of the large one
	poolsShortcut      bool  // and does not stride over it
	excites            bool
	// dilatesLastStage has that stage keep the size of its grid, and spread its kernels to see as far.
	dilatesLastStage bool
}

var (
	// timmResNetName has a prefix, the number of layers, the variant, and ResNeXt's groups and their width.
	timmResNetName   = regexp.MustCompile(`^(wide_|se)?resnex?t(\d+)([cdst]?)(?:_2|_([1-9]\d)x([1-9]\d?)d)?$`)
	timmResNetDepths = map[string][4]int{
		"10": {1, 1, 1, 1}, "14": {1, 1, 1, 1}, "18": {2, 2, 2, 2}, "26": {2, 2, 2, 2}, "34": {3, 4, 6, 3},
		"50": {3, 4, 6, 3}, "101": {3, 4, 23, 3}, "152": {3, 8, 36, 3}, "200": {3, 24, 36, 3}, "269": {3, 30, 48, 8},
	}
	timmResNetStems = map[string][]int{"c": {32, 32, 64}, "d": {32, 32, 64}, "s": {64, 64, 128}, "t": {24, 32, 64}}
)

func timmResNetNamed(name string) timmNetwork {
	parts := timmResNetName.FindStringSubmatch(name)
	if parts == nil || timmResNetDepths[parts[2]] == [4]int{} {
		return nil
	}
	prefix, count, variant := parts[1], parts[2], parts[3]
	c := timmResNet{
		depths:     timmResNetDepths[count],
		bottleneck: count != "10" && count != "18" && count != "34",
		groups:     1, groupWidth: generic.Pick(prefix == "wide_", 128, 64),
		deepStem: timmResNetStems[variant], poolsShortcut: variant == "d" || variant == "t",
		excites: prefix == "se",
	}
	if parts[4] != "" {
		c.groups, _ = strconv.Atoi(parts[4]) // the pattern has only digits there
		c.groupWidth, _ = strconv.Atoi(parts[5])
	}
	return c
}

func (c timmResNet) features(m module, pixels value) (value, module) {
	stages := c.stages(m, pixels)
	return meanOfPixels(m.In("global_pool"), stages[len(stages)-1]), m.In("fc")
}

// stages returns the output of each.
func (c timmResNet) stages(m module, pixels value) (outputs []value) {
	x := c.stem(m, pixels)
	for stage, depth := range c.depths {
		for i := range depth {
			x = c.block(m.In(fmt.Sprint("layer", stage+1), i), x, stage, c.spacing(stage, i == 0))
		}
		outputs = append(outputs, x)
	}
	return outputs
}

// spacing is the stride and the dilation of a block's first 3×3 convolution, and the dilation of any second.
type spacing struct{ stride, dilation, secondDilation int }

func (c timmResNet) spacing(stage int, isFirstBlock bool) spacing {
	if c.dilatesLastStage && stage == len(c.depths)-1 {
		return spacing{1, generic.Pick(isFirstBlock, 1, 2), 2}
	}
	return spacing{generic.Pick(stage > 0 && isFirstBlock, 2, 1), 1, 1}
}

// layer is a convolution and its norm, which are siblings in m.
func (timmResNet) layer(m module, convName, normName string, x value, conv convolution) value {
	const epsilon = 1e-5
	return m.In(normName).BatchNorm(conv.apply(m.In(convName), x), epsilon)
}

func (c timmResNet) stem(m module, x value) value {
	if c.deepStem == nil {
		x = c.layer(m, "conv1", "bn1", x, convolution{width: 64, kernel: 7, stride: 2})
	} else {
		x = c.layer(m, "conv1.0", "conv1.1", x, convolution{width: c.deepStem[0], kernel: 3, stride: 2})
		x = c.layer(m, "conv1.3", "conv1.4", m.Op(ops.Relu, x), convolution{width: c.deepStem[1], kernel: 3})
		x = c.layer(m, "conv1.6", "bn1", m.Op(ops.Relu, x), convolution{width: c.deepStem[2], kernel: 3})
	}
	pool := ops.Pool{Fn: ops.Maximum, Kernel: []int{3, 3}, Window: layers.Centred(3, 2)}
	return m.In("maxpool").Op(pool, m.Op(ops.Relu, x))
}

func (c timmResNet) block(m module, x value, stage int, s spacing) value {
	y := c.residual(m, x, stage, s)
	width := layers.Width(y)
	if c.excites {
		inner := multipleOf8(float64(width)/16, 0)
		y = squeezeExcite(m.In("se.fc1"), m.In("se.fc2"), y, inner, ops.Relu, ops.Unary{Fn: ops.Sigmoid})
	}
	if layers.Width(x) != width || s.stride != 1 {
		x = c.shortcut(m.In("downsample"), x, width, s.stride)
	}
	return m.Op(ops.Relu, m.Add(y, x))
}

func (c timmResNet) residual(m module, x value, stage int, s spacing) value {
	middle := convolution{width: 64 << stage, kernel: 3, stride: s.stride, dilation: s.dilation}
	if !c.bottleneck {
		x = m.Op(ops.Relu, c.layer(m, "conv1", "bn1", x, middle))
		return c.layer(m, "conv2", "bn2", x, convolution{width: middle.width, kernel: 3, dilation: s.secondDilation})
	}
	middle.width, middle.groups = c.groups*c.groupWidth<<stage, c.groups
	x = c.layer(m, "conv1", "bn1", x, convolution{width: middle.width})
	x = c.layer(m, "conv2", "bn2", m.Op(ops.Relu, x), middle)
	return c.layer(m, "conv3", "bn3", m.Op(ops.Relu, x), convolution{width: 256 << stage})
}

func (c timmResNet) shortcut(m module, x value, width, stride int) value {
	if !c.poolsShortcut {
		return c.layer(m, "0", "1", x, convolution{width: width, stride: stride})
	}
	if stride > 1 {
		x = m.Op(ops.Pool{Fn: ops.Mean, Kernel: []int{2, 2}, Window: ops.Window{Strides: []int{2, 2}}, Ceil: true}, x)
	}
	return c.layer(m, "1", "2", x, convolution{width: width})
}
