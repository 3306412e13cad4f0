package parity

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func (c *Case) window(axes int) ops.Window {
	w := ops.Window{Pads: listOf(c, 2*axes, 0, 0, 1, 1, 2, 3, 9)}
	if c.coin() {
		w.Strides = listOf(c, axes, 1, 2, 2, 3)
	}
	if c.IntN(3) == 0 {
		w.Dilations = listOf(c, axes, 1, 2, 3)
	}
	if c.rarely() {
		w.Pads = nil
	} else if c.rarely() {
		w.Pads = nil
		w.Padding = oneOf(c, ops.SameUpper, ops.SameLower)
	}
	return w
}

func (c *Case) image(axes, channels int) []dim {
	dims := []dim{c.length(0, 1, 1, 1, 1, 1, 2, 3)}
	for range axes {
		dims = append(dims, c.length(1, 2, 3, 4, 7, 8, 13, 22, 41))
	}
	return append(dims, graph.Int(channels))
}

func (c *Case) convolve(op graph.Op, x value, filters ...int) {
	y := c.Op(op, x, c.operand(graph.Dims(filters)...))
	c.limit(3<<20, append(graph.Dims(filters[1:]), y.Size())...)
	c.limit(200<<10, y.Size().Add(x.Size()))
	c.deliver(c.epilogue(y))
}

func (c *Case) conv() {
	c.retry(func() {
		axes := oneOf(c, 1, 2, 2, 3)
		groups := oneOf(c, 1, 1, 1, 2, 3, 8)
		depth := oneOf(c, 1, 1, 3, 8, 17, 50, 400)
		width := oneOf(c, 1, 2, 8, 13, 16, 35)
		filters := append([]int{groups * width, depth}, listOf(c, axes, 1, 2, 3, 3, 5)...)
		op := ops.Conv{Window: c.window(axes), Groups: groups}
		c.convolve(op, c.pitched(c.image(axes, groups*depth)...), filters...)
	})
}

func (c *Case) depthwise() {
	c.retry(func() {
		axes := oneOf(c, 1, 2, 2)
		channels := oneOf(c, 2, 7, 8, 9, 16, 24, 43, 72)
		filters := append([]int{channels, 1}, listOf(c, axes, 1, 2, 3, 3, 5, 7)...)
		op := ops.Conv{Window: c.window(axes), Groups: channels}
		c.convolve(op, c.pitched(c.image(axes, channels)...), filters...)
	})
}

func (c *Case) expanded() {
	c.retry(func() {
		channels, wide := oneOf(c, 1, 3, 8), oneOf(c, 16, 24, 43, 400)
		window := ops.Window{Pads: listOf(c, 4, 0, 1, 1, 2, 9), Strides: listOf(c, 2, 1, 2)}
		op := ops.ExpandedDepthwise{
			Pointwise: ops.Fused{Core: ops.Conv{Groups: 1}, Bias: true, Activation: oneOf(c, activations...)},
			Depthwise: ops.Fused{Core: ops.Conv{Window: window, Groups: wide}, Bias: true, Activation: activations[0]},
		}
		x := c.pitched(c.image(2, channels)...)
		c.limit(120<<10, append(slices.Clone(x.Dims[:3]), graph.Int(wide))...)
		taps := c.Weights(wide, 1, oneOf(c, 1, 3, 5), oneOf(c, 3, 3, 5))
		y := c.Op(op, x, c.Weights(wide, channels, 1, 1), c.Weights(wide), taps, c.Weights(wide))
		c.limit(60<<10, y.Dims...)
		c.deliver(y)
	})
}

func (c *Case) winograd() {
	c.retry(func() {
		window := ops.Window{Pads: listOf(c, 4, 0, 1, 1, 1, 2, 7)}
		channels := oneOf(c, 8, 11, 16, 33, 48)
		x := c.pitched(c.image(2, channels)...)
		c.convolve(ops.Conv{Window: window, Groups: 1}, x, oneOf(c, 8, 13, 16, 24, 41), channels, 3, 3)
	})
}

func (c *Case) pointwise() {
	c.retry(func() {
		axes := oneOf(c, 1, 2)
		channels := oneOf(c, 1, 5, 16, 40, 390)
		op := ops.Conv{Groups: 1}
		if c.coin() {
			op.Window = c.window(axes)
		}
		x := c.pitched(c.image(axes, channels)...)
		ones := listOf(c, axes, 1)
		x = c.Mul(x, c.pitched(slices.Concat(x.Dims[:1], graph.Dims(ones), x.Dims[axes+1:])...))
		c.convolve(op, x, append([]int{oneOf(c, 1, 8, 21, 64), channels}, ones...)...)
	})
}

func (c *Case) convTranspose() {
	c.retry(func() {
		axes := oneOf(c, 1, 2, 2)
		groups := oneOf(c, 1, 1, 2, 5)
		depth := oneOf(c, 1, 3, 16, 21)
		op := ops.ConvTranspose{Window: c.window(axes), Groups: groups}
		if c.rarely() {
			op.Extra = listOf(c, axes, 0, 1, 2)
		} else if c.rarely() {
			op.Size = listOf(c, axes, 1, 6, 15, 30)
		}
		filters := append([]int{groups * depth, oneOf(c, 1, 2, 8, 19)}, listOf(c, axes, 1, 2, 3, 4)...)
		c.convolve(op, c.pitched(c.image(axes, groups*depth)...), filters...)
	})
}

func (c *Case) pool() {
	c.retry(func() {
		axes := oneOf(c, 1, 2, 2)
		op := ops.Pool{
			Window: c.window(axes), Fn: oneOf(c, ops.Sum, ops.Mean, ops.Mean, ops.Maximum, ops.Minimum),
			Kernel: listOf(c, axes, 1, 2, 3, 7), Ceil: c.coin(), CountPadding: c.coin(),
		}
		y := c.Op(op, c.pitched(c.image(axes, oneOf(c, 1, 3, 8, 20, 67))...))
		c.limit(60<<10, y.Dims...)
		c.deliver(y)
	})
}
