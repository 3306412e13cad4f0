package models

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

// resNetD is the ResNet of He et al., "Bag of Tricks for Image Classification" (2018), as RT-DETR has it. Its stem
// is three small convolutions, and its shortcuts average where others stride.
type resNetD struct{ resNet }

func (c resNetD) stages(m module, pixels value) (outputs []value) {
	x := c.stem(m.In("embedder.embedder"), pixels)
	for stage, width := range c.Widths {
		stride := generic.Pick(stage > 0 || c.StridesFirstStage, 2, 1)
		for i := range c.Depths[stage] {
			block := m.In("encoder.stages", stage, "layers", i)
			y := c.residual(block.In("layer"), x, width, stride)
			if i == 0 {
				x = c.shortcut(block.In("shortcut"), x, width, stride)
			}
			x = block.Op(c.Activation, block.Add(y, x))
			stride = 1
		}
		outputs = append(outputs, x)
	}
	return outputs
}

func (c resNetD) stem(m module, x value) value {
	x = m.Op(c.Activation, convNorm(m.In(0), x, c.StemWidth/2, 3, 2))
	x = m.Op(c.Activation, convNorm(m.In(1), x, c.StemWidth/2, 3, 1))
	x = m.Op(c.Activation, convNorm(m.In(2), x, c.StemWidth, 3, 1))
	return m.Op(ops.Pool{Fn: ops.Maximum, Kernel: []int{3, 3}, Window: layers.Centred(3, 2)}, x)
}

// shortcut is that of a stage's first block.
func (c resNetD) shortcut(m module, x value, width, stride int) value {
	isBasic, widens := c.Block == "basic", layers.Width(x) != width
	switch {
	case isBasic && widens, !isBasic && stride == 2:
		halve := ops.Pool{Fn: ops.Mean, Kernel: []int{2, 2}, Window: ops.Window{Strides: []int{2, 2}}, Ceil: true}
		return convNorm(m.In(1), m.Op(halve, x), width, 1, 1)
	case isBasic || widens:
		return convNorm(m, x, width, 1, stride)
	}
	return x
}
