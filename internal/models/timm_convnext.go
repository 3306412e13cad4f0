package models

import (
	"strings"

	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

// convNeXt is Liu et al., "A ConvNet for the 2020s" (2022), or Woo et al., "ConvNeXt V2" (2023).
type convNeXt struct {
	width  int // of the first stage; each other doubles it
	depths [4]int
	// convolves has the pointwise layers' weights stored as convolutions.
	convolves bool
	headWidth int // of a hidden layer before the classifier, or 0
	epsilon   float64
	// isV2 has global response normalisation, in place of the layer scale.
	isV2 bool
}

var convNeXtSizes = map[string]convNeXt{
	"atto":      {width: 40, depths: [4]int{2, 2, 6, 2}, convolves: true},
	"femto":     {width: 48, depths: [4]int{2, 2, 6, 2}, convolves: true},
	"pico":      {width: 64, depths: [4]int{2, 2, 6, 2}, convolves: true},
	"nano":      {width: 80, depths: [4]int{2, 2, 8, 2}, convolves: true},
	"tiny":      {width: 96, depths: [4]int{3, 3, 9, 3}},
	"small":     {width: 96, depths: [4]int{3, 3, 27, 3}},
	"base":      {width: 128, depths: [4]int{3, 3, 27, 3}},
	"large":     {width: 192, depths: [4]int{3, 3, 27, 3}},
	"large_mlp": {width: 192, depths: [4]int{3, 3, 27, 3}, headWidth: 1536},
	"xlarge":    {width: 256, depths: [4]int{3, 3, 27, 3}},
	"huge":      {width: 352, depths: [4]int{3, 3, 27, 3}},
	"xxlarge":   {width: 384, depths: [4]int{3, 4, 30, 3}, epsilon: 1e-5},
}

func convNeXtNamed(name string) timmNetwork {
	family, size, _ := strings.Cut(name, "_")
	c, known := convNeXtSizes[size]
	if !known || family != "convnext" && family != "convnextv2" {
		return nil
	}
	c.isV2 = family == "convnextv2"
	c.epsilon = max(c.epsilon, 1e-6)
	return c
}

func (c convNeXt) features(m module, pixels value) (value, module) {
	x := m.In("stem.1").LayerNorm(c.patchify(m.In("stem.0"), pixels, c.width, 4), c.epsilon)
	for i, depth := range c.depths {
		stage := m.In("stages", i)
		if i > 0 {
			x = stage.In("downsample.0").LayerNorm(x, c.epsilon)
			x = c.patchify(stage.In("downsample.1"), x, c.width<<i, 2)
		}
		for j := range depth {
			x = c.block(stage.In("blocks", j), x)
		}
	}
	top := m.In("head")
	x = top.In("norm").LayerNorm(meanOfPixels(top, x), c.epsilon)
	if c.headWidth > 0 {
		x = top.Apply(ops.Gelu, top.In("pre_logits.fc").Linear(x, c.headWidth))
	}
	return x, top.In("fc")
}

// patchify is a convolution whose windows neither overlap nor overhang.
func (convNeXt) patchify(m module, x value, width, side int) value {
	x = m.Conv2D(x, width, [2]int{side, side}, ops.Window{Strides: []int{side, side}})
	return m.Add(x, m.Weight("bias", width))
}

func (c convNeXt) block(m module, x value) value {
	width := layers.Width(x)
	y := convolution{width: width, kernel: 7, groups: width, biased: true}.apply(m.In("conv_dw"), x)
	y = m.In("norm").LayerNorm(y, c.epsilon)
	y = m.Apply(ops.Gelu, c.pointwise(m.In("mlp.fc1"), y, 4*width))
	if c.isV2 {
		y = c.pointwise(m.In("mlp.fc2"), c.normaliseResponses(m.In("mlp.grn"), y), width)
	} else {
		y = m.Mul(c.pointwise(m.In("mlp.fc2"), y, width), m.Weight("gamma", width))
	}
	return m.Add(y, x)
}

func (c convNeXt) pointwise(m module, x value, width int) value {
	if c.convolves {
		return convolution{width: width, biased: true}.apply(m, x)
	}
	return m.Linear(x, width)
}

// normaliseResponses is x + weight·x·share + bias, where a channel's share is its norm over the mean of all norms.
func (convNeXt) normaliseResponses(m module, x value) value {
	const epsilon = 1e-6
	norms := m.Apply(ops.Sqrt, m.Reduce(ops.Sum, m.Mul(x, x), 1, 2))
	shares := m.Div(norms, m.Add(m.Reduce(ops.Mean, norms, 3), ops.Like(x, epsilon)))
	gains := m.Add(m.Mul(shares, m.Weight("weight", layers.Width(x))), ops.Like(x, 1))
	return m.Add(m.Mul(x, gains), m.Weight("bias", layers.Width(x)))
}
