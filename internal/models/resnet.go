package models

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

func init() { addVision("resnet", "resnet", readResNet) }

func readResNet(s settings) resNet {
	c := resNet{
		Channels: 3, StemWidth: 64, Widths: []int{256, 512, 1024, 2048}, Depths: []int{3, 4, 6, 3},
		Block: "bottleneck", Activation: ops.Relu,
	}
	s.read(&c)
	if len(c.Widths) != len(c.Depths) {
		graph.Failf("hidden_sizes has %d stages, but depths has %d", len(c.Widths), len(c.Depths))
	}
	if c.Block != "bottleneck" && c.Block != "basic" {
		s.refuse("layer_type")
	}
	blocks := 0
	for _, depth := range c.Depths {
		blocks = within("the sum of depths", blocks+depth, 1, maxLayers)
	}
	return c
}

// resNet is He et al., "Deep Residual Learning for Image Recognition" (2015).
type resNet struct {
	Channels          int       `setting:"num_channels"`
	StemWidth         int       `setting:"embedding_size"`
	Widths            []int     `setting:"hidden_sizes"` // of each stage
	Depths            []int     `setting:"depths"`
	Block             string    `setting:"layer_type"`
	Activation        ops.Unary `setting:"hidden_act"`
	StridesFirstStage bool      `setting:"downsample_in_first_stage"`
	// StridesFirstLayer is the paper's bottleneck. Version 1.5 strides in the second layer.
	StridesFirstLayer bool `setting:"downsample_in_bottleneck"`
}

func (c resNet) forward(m module, h head) {
	levels := c.levels(m, m.Images(c.Channels, graph.Named("height"), graph.Named("width")))
	x := levels[len(levels)-1]
	pooler := m.In("pooler")
	pooled := pooler.Reduce(ops.Mean, x, 1, 2)
	if h.class == imageClassifier {
		m.Output("logits", m.In("classifier.1").Linear(pooler.Squeeze(pooled, 1, 2), h.labels))
		return
	}
	m.Output("last_hidden_state", m.In("encoder").Transpose(x, 0, 3, 1, 2))
	m.Output("pooler_output", pooler.Transpose(pooled, 0, 3, 1, 2))
}

// stages returns the output of each.
func (c resNet) stages(m module, pixels value) []value { return c.levels(m, pixels)[1:] }

// levels returns the output of the stem, and then that of each stage. There may be no stages.
func (c resNet) levels(m module, pixels value) []value {
	x := c.stem(m.In("embedder"), pixels)
	outputs := []value{x}
	for stage, width := range c.Widths {
		stride := generic.Pick(stage > 0 || c.StridesFirstStage, 2, 1)
		for i := range c.Depths[stage] {
			x = c.block(m.In("encoder.stages", stage, "layers", i), x, width, stride)
			stride = 1
		}
		outputs = append(outputs, x)
	}
	return outputs
}

func (c resNet) stem(m module, pixels value) value {
	x := m.Op(c.Activation, convNorm(m.In("embedder"), pixels, c.StemWidth, 7, 2))
	return m.Op(ops.Pool{Fn: ops.Maximum, Kernel: []int{3, 3}, Window: layers.Centred(3, 2)}, x)
}

// block is F(x) + x. Within F, transformers has ReLU whatever hidden_act says.
func (c resNet) block(m module, x value, width, stride int) value {
	y := c.residual(m.In("layer"), x, width, stride)
	if layers.Width(x) != width || stride != 1 {
		x = convNorm(m.In("shortcut"), x, width, 1, stride)
	}
	return m.Op(c.Activation, m.Add(y, x))
}

func (c resNet) residual(m module, x value, width, stride int) value {
	return generic.Pick(c.Block == "basic", c.basic, c.bottleneck)(m, x, width, stride)
}

func (resNet) basic(m module, x value, width, stride int) value {
	x = m.Op(ops.Relu, convNorm(m.In(0), x, width, 3, stride))
	return convNorm(m.In(1), x, width, 3, 1)
}

func (c resNet) bottleneck(m module, x value, width, stride int) value {
	first, second := 1, stride
	if c.StridesFirstLayer {
		first, second = stride, 1
	}
	x = m.Op(ops.Relu, convNorm(m.In(0), x, width/4, 1, first))
	x = m.Op(ops.Relu, convNorm(m.In(1), x, width/4, 3, second))
	return convNorm(m.In(2), x, width, 1, 1)
}

func convNorm(m module, x value, width, kernel, stride int) value {
	const epsilon = 1e-5
	x = m.In("convolution").Conv2D(x, width, [2]int{kernel, kernel}, layers.Centred(kernel, stride))
	return m.In("normalization").BatchNorm(x, epsilon)
}
