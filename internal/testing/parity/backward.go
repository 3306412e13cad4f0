package parity

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// gradientOf returns a value with the shape of y that is no simple function of it.
func (c *Case) gradientOf(y value) value { return c.Apply(ops.Sin, c.Scale(y, 2)) }

func (c *Case) filterGradient() {
	c.retry(func() {
		axes := oneOf(c, 1, 2, 2, 2, 3)
		groups := oneOf(c, 1, 1, 1, 3)
		depth := oneOf(c, 1, 3, 8, 17, 70)
		width := oneOf(c, 1, 8, 13, 35)
		if c.IntN(4) == 0 {
			groups = oneOf(c, 5, 16, 43)
			depth = 1
			width = 1
		}
		op := ops.Conv{Window: c.window(axes), Groups: groups}
		x := c.input(c.image(axes, groups*depth)...)
		filters := append([]int{groups * width, depth}, listOf(c, axes, 1, 2, 3, 3, 5)...)
		y := c.Op(op, x, c.Weights(filters...))
		c.limit(3<<20, append(graph.Dims(filters[1:]), y.Size())...)
		c.Output(c.Op(ops.FilterGradient{Conv: op}, x, c.gradientOf(y), ops.Ints(filters...)))
	})
}

func (c *Case) unpool() {
	c.retry(func() {
		axes := oneOf(c, 1, 2, 2)
		op := ops.Pool{
			Window: c.window(axes), Fn: oneOf(c, ops.Maximum, ops.Maximum, ops.Mean, ops.Sum),
			Kernel: listOf(c, axes, 1, 2, 3), Ceil: c.coin(), CountPadding: c.coin(),
		}
		x := c.Op(ops.Relu, c.input(c.image(axes, oneOf(c, 1, 8, 21))...)) // which makes ties
		y := c.Op(op, x)
		c.Output(c.Op(ops.Unpool{Pool: op}, c.gradientOf(y), x, y))
	})
}

func (c *Case) normGradient() {
	dims := append(c.batch(), c.length(1, 2, 70), c.length(1, 5, 16, 45, 384))
	op := ops.Norm{Axes: oneOf(c, 1, 1, 2), Epsilon: 0.01, RMS: c.coin()}
	c.Output(c.Op(ops.NormGradient{Norm: op}, c.input(dims...), c.input(dims...)))
}

func (c *Case) attentionGradient() {
	c.retry(func() {
		batch := c.batch()
		queries := c.length(1, 3, 20, 110)
		keys := c.length(1, 5, 33, 130)
		depth := c.length(1, 8, 21)
		width := c.length(1, 16, 70)
		c.limit(1<<20, append(batch, queries, keys, depth.Add(width))...)
		matrix := func(rows, cols dim) value { return c.strided(append(slices.Clone(batch), rows, cols)...) }
		op := ops.Attention{Scale: 0.3, Causal: c.coin(), ZeroNaN: true}
		in := []value{matrix(queries, width), matrix(queries, depth), matrix(keys, depth), matrix(keys, width)}
		if c.coin() {
			mask := c.input(c.narrowed(append(slices.Clone(batch), queries, keys))...)
			in = append(in, c.Hiding(c.Op(ops.Less, mask, scalar(0.3)), mask.DType))
		}
		c.Output(c.Node(ops.AttentionGradient{Attention: op}, in...)...)
	})
}
