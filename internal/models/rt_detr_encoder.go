package models

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// hybridEncoder is RT-DETR's. It attends within the coarsest grid, and mixes the grids with convolutions.
type hybridEncoder struct {
	Width          int       `setting:"encoder_hidden_dim"`
	Layers         int       `setting:"encoder_layers,layers"`
	Heads          int       `setting:"encoder_attention_heads"`
	Inner          int       `setting:"encoder_ffn_dim"`
	Activation     ops.Unary `setting:"encoder_activation_function"`
	NormsFirst     bool      `setting:"normalize_before"`
	Temperature    float64   `setting:"positional_encoding_temperature"`
	Epsilon        float64   `setting:"layer_norm_eps"`
	ConvActivation ops.Unary `setting:"activation_function"`
	Expansion      float64   `setting:"hidden_expansion"`
	BatchEpsilon   float64   `setting:"batch_norm_eps"`
	InputWidths    []int     `setting:"encoder_in_channels"`

	attended     []int // the grids that attention is within
	hasPositions bool
}

func readHybridEncoder(s settings) hybridEncoder {
	c := hybridEncoder{
		Width: 256, Layers: 1, Heads: 8, Inner: 1024, Activation: activations["gelu"], Temperature: 10000,
		Epsilon: torchEpsilon, ConvActivation: activations["silu"], Expansion: 1, BatchEpsilon: torchEpsilon,
		InputWidths: []int{512, 1024, 2048},
	}
	s.read(&c)
	requireQuarters("encoder_hidden_dim", c.Width)
	within("encoder_hidden_dim times hidden_expansion", c.hiddenWidth(), 1, maxSize)
	c.attended = lookUp(s, "encode_proj_layers", []int{2})
	within("the length of encode_proj_layers times encoder_layers", len(c.attended)*c.Layers, 0, maxLayers)
	c.hasPositions = !s.has("eval_size") // as in transformers
	return c
}

func (c hybridEncoder) hiddenWidth() int { return int(min(float64(c.Width)*c.Expansion, 2*maxSize)) }

// forward takes and gives grids from the finest to the coarsest.
func (c hybridEncoder) forward(m module, grids []value) []value {
	if len(grids) != len(c.InputWidths) {
		graph.Failf("the backbone gives %d stages, but encoder_in_channels has %d", len(grids), len(c.InputWidths))
	}
	grids = slices.Clone(grids)
	last := len(grids) - 1
	attenders := spelled(m, hasWeight("0.layers.0.final_layer_norm.weight"), "encoder", "aifi")
	for i, level := range c.attended {
		within("an element of encode_proj_layers", level, 0, last)
		grids[level] = c.attendWithin(attenders.In(i), grids[level])
	}
	for i := range last {
		coarse, fine := last-i, last-i-1
		grids[coarse] = c.conv(m.In("lateral_convs", i), grids[coarse], c.Width, 1, 1)
		block := m.In("fpn_blocks", i)
		grids[fine] = c.fuse(block, doubled(block, grids[coarse]), grids[fine])
	}
	for i := range last {
		halved := c.conv(m.In("downsample_convs", i), grids[i], c.Width, 3, 2)
		grids[i+1] = c.fuse(m.In("pan_blocks", i), halved, grids[i+1])
	}
	return grids
}

func (c hybridEncoder) attendWithin(m module, grid value) value {
	steps := detrSteps{c.Heads, c.Inner, c.Activation, c.Epsilon}
	var positions value
	if c.hasPositions {
		positions = m.Tokens(m.Crossed(m.Unsqueeze(c.sines(m, m.Dim(grid, 1)), 1), c.sines(m, m.Dim(grid, 2))))
	}
	x := m.Tokens(grid)
	for i := range c.Layers {
		layer := m.In("layers", i)
		first, second := layer.In("self_attn_layer_norm"), layer.In("final_layer_norm")
		if c.NormsFirst {
			x = layer.Add(steps.selfAttention(layer, patches, first.LayerNorm(x, c.Epsilon), positions), x)
			x = second.LayerNorm(x, c.Epsilon) // of the residual too, in transformers
			x = layer.Add(steps.feedForward(layer, x), x)
		} else {
			x = steps.addAndNorm(first, x, steps.selfAttention(layer, patches, x, positions))
			x = steps.addAndNorm(second, x, steps.feedForward(layer, x))
		}
	}
	return m.ReshapeTo(x, m.Shape(grid))
}

// sines embeds the positions along one axis in half of the width.
func (c hybridEncoder) sines(m module, count value) value {
	places := m.Unsqueeze(m.Cast(m.UpTo(count), tensor.Float32), 1)
	angles := m.Mul(places, falling(c.Temperature, c.Width/4))
	return m.Concat(1, m.Apply(ops.Sin, angles), m.Apply(ops.Cos, angles))
}

func doubled(m module, grid value) value {
	nearest := ops.Resize{Axes: []int{1, 2}, Interpolation: ops.NearestFloor, Coordinates: ops.Asymmetric}
	return m.Op(nearest, grid, ops.Filled(tensor.Float32, []float64{2, 2}, 2))
}

// fuse joins two grids of one size in a cross-stage partial block.
func (c hybridEncoder) fuse(m module, first, second value) value {
	const blocks = 3
	x := m.Concat(3, first, second)
	deep := c.conv(m.In("conv1"), x, c.hiddenWidth(), 1, 1)
	for i := range blocks {
		block := m.In("bottlenecks", i)
		deep = block.Op(c.ConvActivation, c.repVGG(block, deep))
	}
	y := m.Add(deep, c.conv(m.In("conv2"), x, c.hiddenWidth(), 1, 1))
	if c.hiddenWidth() == c.Width {
		return y
	}
	return c.conv(m.In("conv3"), y, c.Width, 1, 1)
}

func (c hybridEncoder) conv(m module, x value, width, kernel, stride int) value {
	x = m.In("conv").Conv2D(x, width, [2]int{kernel, kernel}, layers.Centred(kernel, stride))
	return m.Op(c.ConvActivation, m.In("norm").BatchNorm(x, c.BatchEpsilon))
}

// repVGG is the sum of a 3×3 and a 1×1 convolution, each with a batch norm. One convolution computes it all.
func (c hybridEncoder) repVGG(m module, x value) value {
	width := layers.Width(x)
	branch := func(m module, kernel int) (filters, bias value) {
		scale, shift := m.In("norm").BatchNormTerms(width, c.BatchEpsilon)
		filters = m.In("conv").Weight("weight", width, width, kernel, kernel)
		return m.Mul(filters, m.Unsqueeze(scale, 1, 2, 3)), shift
	}
	wide, wideBias := branch(m.In("conv1"), 3)
	point, pointBias := branch(m.In("conv2"), 1)
	centred := m.Op(ops.Pad{}, point, ops.Ints(1, 1, 1, 1), ops.Like(point, 0), ops.Ints(2, 3))
	y := m.Op(ops.Conv{Window: layers.Centred(3, 1), Groups: 1}, x, m.Add(wide, centred))
	return m.Add(y, m.Add(wideBias, pointBias))
}
