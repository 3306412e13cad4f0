package models

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

// mobile is a network of inverted residual blocks: Tan and Le, "EfficientNet" (2019) and "EfficientNetV2" (2021),
// or Howard et al., "Searching for MobileNetV3" (2019). timm_mobile_sizes.go has the stages of each.
type mobile struct {
	stemWidth, headWidth int
	stages               [][]mobileBlock
	activation           ops.Unary
	// isMobileNet has cheaper gates, and pools before the head's convolution.
	isMobileNet bool
	// fromTensorFlow marks weights that were trained with its padding and its epsilon.
	fromTensorFlow bool
}

type mobileBlock struct {
	kind                  mobileKind
	kernel, stride, width int
	expansion             float64 // of the input's width, within the block
	excites               bool
	rectifies             bool // has ReLU, whatever the network's activation
}

type mobileKind int

const (
	invertedBlock  mobileKind = iota // pointwise to expand, depthwise, and pointwise
	separableBlock                   // the same, with no expansion
	fusedBlock                       // a full convolution to expand, and pointwise
	plainBlock                       // one full convolution
)

func (c mobile) features(m module, pixels value) (value, module) {
	stem := convolution{width: c.stemWidth, kernel: 3, stride: 2}
	x := m.Op(c.activation, c.layer(m, "conv_stem", "bn1", pixels, stem))
	for stage, blocks := range c.stages {
		for i, b := range blocks {
			x = c.block(m.In("blocks", stage, i), x, b)
		}
	}
	pool := m.In("global_pool")
	if !c.isMobileNet {
		x = m.Op(c.activation, c.layer(m, "conv_head", "bn2", x, convolution{width: c.headWidth}))
		return meanOfPixels(pool, x), m.In("classifier")
	}
	last := m.In("conv_head")
	x = convolution{width: c.headWidth, biased: true}.apply(last, pool.Reduce(ops.Mean, x, 1, 2))
	return last.Squeeze(last.Op(c.activation, x), 1, 2), m.In("classifier")
}

// layer is a convolution and its norm, which are siblings in m.
func (c mobile) layer(m module, convName, normName string, x value, conv convolution) value {
	conv.padsSame = c.fromTensorFlow
	return m.In(normName).BatchNorm(conv.apply(m.In(convName), x), generic.Pick(c.fromTensorFlow, 1e-3, 1e-5))
}

func (c mobile) block(m module, x value, b mobileBlock) value {
	y := c.residual(m, x, b)
	if b.stride != 1 || b.width != layers.Width(x) {
		return y
	}
	return m.Add(y, x)
}

func (c mobile) residual(m module, x value, b mobileBlock) value {
	activation := generic.Pick(b.rectifies, ops.Relu, c.activation)
	inner := multipleOf8(float64(layers.Width(x))*b.expansion, 0.9)
	spatial := convolution{width: inner, kernel: b.kernel, stride: b.stride}
	depthwise := spatial
	depthwise.groups = inner
	output := convolution{width: b.width}

	switch b.kind {
	case plainBlock:
		spatial.width = b.width
		return m.Op(activation, c.layer(m, "conv", "bn1", x, spatial))
	case fusedBlock:
		x = m.Op(activation, c.layer(m, "conv_exp", "bn1", x, spatial))
		return c.layer(m, "conv_pwl", "bn2", x, output)
	case separableBlock:
		x = m.Op(activation, c.layer(m, "conv_dw", "bn1", x, depthwise))
		return c.layer(m, "conv_pw", "bn2", c.excite(m.In("se"), x, b), output)
	default:
		x = m.Op(activation, c.layer(m, "conv_pw", "bn1", x, convolution{width: inner}))
		x = m.Op(activation, c.layer(m, "conv_dw", "bn2", x, depthwise))
		return c.layer(m, "conv_pwl", "bn3", c.excite(m.In("se"), x, b), output)
	}
}

// excite squeezes to a quarter: of the expanded width in a MobileNet, and otherwise of the block's input.
func (c mobile) excite(m module, x value, b mobileBlock) value {
	if !b.excites {
		return x
	}
	reduce, expand := m.In("conv_reduce"), m.In("conv_expand")
	quarter := float64(layers.Width(x)) / 4
	if c.isMobileNet {
		hardSigmoid := ops.Unary{Fn: ops.HardSigmoid, Alpha: 1.0 / 6, Beta: 0.5}
		return squeezeExcite(reduce, expand, x, multipleOf8(quarter, 0.9), ops.Relu, hardSigmoid)
	}
	inner := int(math.RoundToEven(quarter / b.expansion))
	return squeezeExcite(reduce, expand, x, inner, c.activation, ops.Unary{Fn: ops.Sigmoid})
}
