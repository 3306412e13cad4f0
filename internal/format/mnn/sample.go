package mnn

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	define("Im2Col", "common", im2Col)
	define("GridSample", "mode paddingMode alignCorners backward", gridSample)
	except("GridSample", func(o *operation) string {
		p := o.parameters
		unsupported := p.byte("mode") > 1 || p.byte("paddingMode") > 1 || p.flag("backward")
		return generic.Pick(unsupported, "cubic, reflecting or backward", "")
	})
}

// im2Col gives a row for each channel and tap, and a column for each window. MNN's
// converter makes a convolution of three axes from it and planar ones.
func im2Col(n *node) value {
	x := n.Ranked(n.in(0), 4)
	c, _ := n.planar()
	if slices.Min(slices.Concat(c.kernel, c.window.Strides, c.window.Dilations)) < 1 || c.window.Pads == nil {
		graph.Failf("want a positive kernel, strides and dilations, and explicit padding")
	}
	x = n.Op(ops.Pad{}, x, ops.Ints(c.window.Pads...), ops.Like(x, 0), ops.Ints(2, 3))
	for axis := 1; axis >= 0; axis-- {
		reach := ops.Int((c.kernel[axis] - 1) * c.window.Dilations[axis])
		limit := n.scalar(n.Sub(n.Dim(x, 2+axis), reach))
		starts := n.Op(ops.Range{}, ops.Int(0), limit, ops.Int(c.window.Strides[axis]))
		taps := n.UpTo(ops.Int(c.kernel[axis]))
		taps = n.Mul(taps, ops.Int(c.window.Dilations[axis]))
		x = n.Op(ops.Gather{Axis: 2 + axis}, x, n.Add(n.Unsqueeze(taps, 1), starts))
	}
	n.tag = nchw
	return n.Op(ops.Flatten{Axis: 3}, n.Transpose(x, 1, 2, 4, 0, 3, 5))
}

// tap is one of the pixels that make each sample, along some axes.
type tap struct{ index, weight value }

// gridSample reads an image at coordinates from -1 to 1, of which the first is for the last axis.
func gridSample(n *node) value {
	rank := n.in(0).KnownRank()
	if rank != 4 && rank != 5 {
		graph.Failf("the input is %v, want 2 or 3 spatial axes", n.in(0).Type)
	}
	x, grid := n.image(rank), n.Ranked(n.in(1), rank)
	images := n.positions(n.At(grid, -1, 0), 0)
	taps := []tap{{images, ops.Like(x, 1)}}
	for axis := 1; axis < rank-1; axis++ {
		side := n.scalar(n.Dim(x, axis))
		var next []tap
		for _, t := range n.taps(n.At(grid, -1, rank-2-axis), side) {
			for _, outer := range taps {
				index := n.Add(n.Mul(outer.index, side), t.index)
				next = append(next, tap{index, n.Mul(outer.weight, t.weight)})
			}
		}
		taps = next
	}
	var y value
	pixels := n.Op(ops.Flatten{Axis: -1}, x)
	for _, t := range taps {
		term := n.Mul(n.Op(ops.Gather{}, pixels, t.index), n.Unsqueeze(t.weight, -1))
		y = n.Plus(term, y)
	}
	return n.restore(y)
}

// taps returns the pixels around some coordinates along an axis of some length.
func (n *node) taps(coordinates, side value) []tap {
	one := ops.Like(coordinates, 1)
	length := n.Cast(side, coordinates.DType)
	last := n.Sub(side, ops.Int(1))
	shifted := n.Add(coordinates, one) // from 0 to 2
	var doubled value
	if n.flag("alignCorners") {
		doubled = n.Mul(shifted, n.Sub(length, one))
	} else {
		doubled = n.Sub(n.Mul(shifted, length), one)
	}
	at := n.Scale(doubled, 0.5)
	taps := []tap{{n.Apply(ops.Round, at), one}}
	if !n.flag("mode") {
		floor := n.Apply(ops.Floor, at)
		below := tap{floor, n.Sub(n.Add(floor, one), at)}
		above := tap{n.Add(floor, one), n.Sub(at, floor)}
		taps = []tap{below, above}
	}
	for i, t := range taps {
		index := n.Cast(t.index, tensor.Int64)
		taps[i].index = n.Op(ops.Min, n.Op(ops.Max, index, ops.Int(0)), last)
		if !n.flag("paddingMode") { // beyond the edges are zeros
			taps[i].weight = n.Where(n.Op(ops.Equal, index, taps[i].index), t.weight, ops.Like(one, 0))
		}
	}
	return taps
}
