package models

import (
	"maps"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

// timmType is transformers' model_type for timm's checkpoints. They state none themselves, but an
// architecture, whose name stands for all the sizes.
const timmType = "timm_wrapper"

func init() {
	build := func(s settings, h head, graph graphBuilder) *format.Model {
		c := readTimm(s)
		return graph(func(m module) { c.forward(m, h) })
	}
	heads := []string{imageClassifier, noHead}
	add(timmType, architecture{base: "timm_model", heads: heads, imageHead: noHead, build: build})
}

// A timmNetwork is one of timm's, up to its classifier.
type timmNetwork interface {
	// features returns [batch, width] for images that have their channels last, and the module that classifies that.
	features(m module, pixels value) (features value, classifier module)
}

type timm struct {
	Channels int    `setting:"in_chans"`
	Classes  int    `setting:"num_classes|num_labels,id"`
	Pooling  string `setting:"global_pool,fixed"`

	network timmNetwork
}

func readTimm(s settings) timm {
	c := timm{Channels: 3, Classes: 1000, Pooling: "avg"}
	arguments := lookUp(s, "model_args", settings{})
	for _, key := range slices.Sorted(maps.Keys(arguments)) {
		onlyTrains := strings.HasPrefix(key, "drop_") && strings.HasSuffix(key, "_rate")
		if !onlyTrains && !slices.Contains([]string{"in_chans", "num_classes", "global_pool"}, key) {
			s.refusef("model_args: the setting %.60s is not supported", key)
		}
	}
	// Each of these overrides those before it.
	lookUp(s, "pretrained_cfg", settings{}).read(&c)
	s.read(&c)
	arguments.read(&c)

	name, _, _ := strings.Cut(lookUp(s, "architecture", ""), ".") // a tag may follow
	for _, family := range []func(name string) timmNetwork{timmResNetNamed, mobileNamed, convNeXtNamed} {
		c.network = family(name)
		if c.network != nil {
			return c
		}
	}
	s.refusef("timm's architecture %.60q is not supported: want a usual ResNet, ResNeXt, EfficientNet, "+
		"MobileNetV3 or ConvNeXt", name)
	return c
}

func (c timm) forward(m module, h head) {
	pixels := m.Images(c.Channels, graph.Named("height"), graph.Named("width"))
	features, classifier := c.network.features(m, pixels)
	if h.class == noHead || c.Classes == 0 {
		m.Output("pooler_output", features)
		return
	}
	m.Output("logits", classifier.Linear(features, c.Classes))
}

// convolution is PyTorch's Conv2d with a square kernel. The zero value, but for its width, is pointwise.
type convolution struct {
	width, kernel, stride, dilation, groups int
	biased                                  bool
	// padsSame pads as TensorFlow does, by the size of the image, and not by half the kernel.
	padsSame bool
}

func (c convolution) apply(m module, x value) value {
	kernel, stride, groups := max(c.kernel, 1), max(c.stride, 1), max(c.groups, 1)
	window := layers.Centred(kernel, stride)
	if c.dilation > 1 {
		window = layers.Centred(c.dilation*(kernel-1)+1, stride)
		window.Dilations = []int{c.dilation, c.dilation}
	}
	if c.padsSame && stride > 1 {
		window = ops.Window{Strides: window.Strides, Padding: ops.SameUpper}
	}
	filters := m.Weight("weight", c.width, layers.Width(x)/groups, kernel, kernel)
	y := m.Op(ops.Conv{Window: window, Groups: groups}, x, filters)
	if c.biased {
		return m.Add(y, m.Weight("bias", c.width))
	}
	return y
}

// meanOfPixels turns [batch, height, width, channels] into [batch, channels].
func meanOfPixels(m module, x value) value { return m.Squeeze(m.Reduce(ops.Mean, x, 1, 2), 1, 2) }

// squeezeExcite is Hu et al., "Squeeze-and-Excitation Networks" (2017). It scales each channel by a
// gate that has seen the whole image.
func squeezeExcite(reduce, expand module, x value, inner int, activation, gate ops.Unary) value {
	y := convolution{width: inner, biased: true}.apply(reduce, reduce.Reduce(ops.Mean, x, 1, 2))
	y = convolution{width: layers.Width(x), biased: true}.apply(expand, reduce.Op(activation, y))
	return expand.Mul(x, expand.Op(gate, y))
}

// multipleOf8 rounds a number of channels to the nearest, or upwards if that would keep less than a share of them.
func multipleOf8(channels, leastShare float64) int {
	rounded := max(8, int(channels+4)/8*8)
	if float64(rounded) < leastShare*channels {
		return rounded + 8
	}
	return rounded
}
