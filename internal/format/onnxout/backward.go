package onnxout

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	define((*node).filterGradient)
	define((*node).unpool)
}

// filterGradient convolves the images with the gradient. The batch and the
// channels are swapped, and so are the strides and the dilations.
func (n *node) filterGradient(op ops.FilterGradient) []value {
	x := n.in[0]
	g := n.in[1]
	rank := rankOf(n.in[0])
	window := op.Conv.Window
	window.Strides, window.Dilations = window.Dilations, window.Strides
	groups := ops.Ints(op.Conv.Groups)
	pixels := n.Dims(x, 1, -1)
	depth := n.Div(n.Dim(x, -1), groups)
	grouped := n.ReshapeTo(x, n.Dim(x, 0), pixels, groups, depth)
	perm := slices.Concat([]int{rank, rank - 1, 0}, ops.Sequence(rank - 1)[1:])
	images := n.Transpose(grouped, perm...)
	images = n.ReshapeTo(images, depth, n.Mul(groups, n.Dim(x, 0)), pixels)
	kernel := n.Slice(n.int64s(n.in[2]), 0, 2, rank)
	if window.Padding != ops.Explicit {
		images = n.padded(images, op.Conv.Window, kernel)
		window.Padding = ops.Explicit
		window.Pads = nil
	}
	conv := planar{ops.Conv{Window: window, Groups: op.Conv.Groups}}
	y := n.Op(conv, images, n.MoveAxis(g, rank, -1, 0))
	y = n.crop(y, 2, kernel, rank-2)
	return just(n.MoveAxis(y, rank, 1, 0))
}

func (n *node) unpool(op ops.Unpool) []value {
	g := n.in[0]
	x := n.in[1]
	pool := op.Pool
	rank := rankOf(n.in[1])
	pixels := n.Dims(x, 1, -1)
	ones := n.Op(ops.Expand{}, ops.Like(x, 1), n.Concat(0, ops.Ints(1), pixels, ops.Ints(1)))
	if pool.Fn == ops.Maximum {
		return just(n.unpoolMaxima(pool, g, x, ones))
	}
	if pool.Fn == ops.Mean { // the mean of ones over their sum is one over the count
		sum := pool
		sum.Fn = ops.Sum
		means := n.Op(pool, ones)
		sums := n.Op(ops.Max, n.Op(sum, ones), ops.Like(x, 1))
		g = n.Mul(g, n.Div(means, sums))
	}
	// Each channel is spread over its windows as an image of its own.
	window := ops.WindowOf(pool.Plan(x.Dims, n.in[0].Dims, graph.Dims(pool.Kernel)))
	before := ops.Ints(window.Pads[:rank-2]...)
	planes := n.Concat(0, n.Dim(x, 0), n.Dim(x, -1))
	g = n.ReshapeTo(n.MoveAxis(g, rank, -1, 1), n.ProductOf(planes), ops.Ints(1), n.Dims(g, 1, -1))
	taps := slices.Repeat([]float64{1}, graph.Size(pool.Kernel))
	filter := ops.Filled(x.DType, taps, slices.Concat([]int{1, 1}, pool.Kernel)...)
	window.Pads = nil
	spread := n.Op(planar{ops.ConvTranspose{Window: window, Groups: 1}}, g, filter)
	spread = n.cutOut(spread, before, pixels, rank)
	return just(n.MoveAxis(n.ReshapeTo(spread, planes, pixels), rank, 1, -1))
}

// unpoolMaxima adds each window's gradient to its greatest pixel. Ones is an image with the sides of x.
func (n *node) unpoolMaxima(pool ops.Pool, g, x, ones value) value {
	if pool.Pads != nil || pool.Dilations != nil { // a window that is all padding passes nothing back
		hasPixels := n.Op(ops.Equal, n.Op(pool, ones), ops.Like(x, 1))
		g = n.Where(hasPixels, g, ops.Like(g, 0))
	}
	pool.Indices = true
	flat := func(v value) value {
		return n.ReshapeTo(v, n.Dim(v, 0), n.ProductOf(n.Dims(v, 1, -1)), n.Dim(v, -1))
	}
	zeros := n.filled(x, 0, n.Shape(flat(x)))
	indices := n.Node(pool, x)[1]
	add := ops.ScatterElements{Axis: 1, Scattering: ops.Scattering{Combine: true, By: ops.Add}}
	sums := n.Op(add, zeros, flat(indices), flat(g))
	return n.Op(ops.Reshape{}, sums, n.Shape(x))
}
