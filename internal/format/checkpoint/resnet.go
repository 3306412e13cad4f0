package checkpoint

import (
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// resNet is He et al., "Deep Residual Learning for Image Recognition" (2015).
func resNet(n net, head string) {
	widths, depths := n.sizes("hidden_sizes", 256, 512, 1024, 2048), n.sizes("depths", 3, 4, 6, 3)
	if len(widths) != len(depths) {
		graph.Failf("hidden_sizes has %d stages, but depths has %d", len(widths), len(depths))
	}
	pixels := n.input("pixel_values", tensor.Float32, batch, graph.Int(n.size("num_channels", 3)), graph.Named("height"), graph.Named("width"))

	e := n.in("embedder")
	x := e.convNorm("embedder", e.Transpose(pixels, 0, 2, 3, 1), n.size("embedding_size", 64), 7, 2)
	x = e.Op(ops.Pool{Fn: ops.Maximum, Kernel: []int{3, 3}, Window: centred(3, 2)}, e.activate("hidden_act", "relu", x))

	blocks := 0
	for stage, width := range widths {
		blocks = within("the sum of depths", blocks+depths[stage], 1, maxLayers)
		for i := range depths[stage] {
			stride := 1
			if i == 0 && (stage > 0 || n.flag("downsample_in_first_stage", false)) {
				stride = 2
			}
			x = n.in("encoder.stages", stage, "layers", i).residual(x, width, stride)
		}
	}

	p := n.in("pooler")
	pooled := p.Reduce(ops.Mean, x, 1, 2)
	if head == imageClassifier {
		n.output("logits", n.linear("classifier.1", p.Squeeze(pooled, 1, 2), n.labels()))
		return
	}
	n.output("last_hidden_state", n.in("encoder").Transpose(x, 0, 3, 1, 2))
	n.output("pooler_output", p.Transpose(pooled, 0, 3, 1, 2))
}

// residual is F(x) + x. Within F, transformers has ReLU whatever hidden_act says.
func (n net) residual(x value, width, stride int) value {
	var y value
	if only(n.config, "layer_type", "bottleneck", "basic") == "basic" {
		y = n.Op(ops.Relu, n.convNorm("layer.0", x, width, 3, stride))
		y = n.convNorm("layer.1", y, width, 3, 1)
	} else {
		first, second := 1, stride // version 1.5
		if n.flag("downsample_in_bottleneck", false) {
			first, second = stride, 1
		}
		y = n.Op(ops.Relu, n.convNorm("layer.0", x, width/4, 1, first))
		y = n.Op(ops.Relu, n.convNorm("layer.1", y, width/4, 3, second))
		y = n.convNorm("layer.2", y, width, 1, 1)
	}
	if widthOf(x) != width || stride != 1 {
		x = n.convNorm("shortcut", x, width, 1, stride)
	}
	return n.activate("hidden_act", "relu", n.Add(y, x))
}

// convNorm is a convolution and a batch norm, with channels last.
func (n net) convNorm(name string, x value, width, kernel, stride int) value {
	const epsilon = 1e-5
	c, b := n.in(name, "convolution"), n.in(name, "normalization")
	x = c.Op(ops.Conv{Window: centred(kernel, stride), Groups: 1}, x, c.weight("weight", width, widthOf(x), kernel, kernel))
	format.MarkStatistics(b.stored("running_mean", width), b.stored("running_var", width))
	deviation := b.Apply(ops.Sqrt, b.Add(b.weight("running_var", width), ops.Scalar(tensor.Float32, epsilon)))
	scale := b.Div(b.weight("weight", width), deviation)
	return b.Add(b.Mul(x, scale), b.Sub(b.weight("bias", width), b.Mul(b.weight("running_mean", width), scale)))
}

func centred(kernel, stride int) ops.Window {
	half := kernel / 2
	return ops.Window{Strides: []int{stride, stride}, Pads: []int{half, half, half, half}}
}
