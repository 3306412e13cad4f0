package mnn

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func (n *node) blockSide() value {
	if n.int("blockSize") < 1 {
		graph.Failf("blockSize is %d", n.int("blockSize"))
	}
	return ops.Ints(n.int("blockSize"))
}

func depthToSpace(n *node) value {
	x, side := n.image(4), n.blockSide()
	depth := n.Div(n.Dim(x, 3), n.Mul(side, side))
	var blocks value
	if n.flag("mode") { // the depth varies slowest
		blocks = n.ReshapeTo(x, n.Dims(x, 0, 3), depth, side, side)
		blocks = n.Transpose(blocks, 0, 1, 4, 2, 5, 3)
	} else {
		blocks = n.ReshapeTo(x, n.Dims(x, 0, 3), side, side, depth)
		blocks = n.Transpose(blocks, 0, 1, 3, 2, 4, 5)
	}
	y := n.ReshapeTo(blocks, n.Dim(x, 0), n.Mul(n.Dims(x, 1, 3), side), depth)
	return n.restore(y)
}

func spaceToDepth(n *node) value {
	x, side := n.image(4), n.blockSide()
	rows := n.Div(n.Dim(x, 1), side)
	columns := n.Div(n.Dim(x, 2), side)
	blocks := n.ReshapeTo(x, n.Dim(x, 0), rows, side, columns, side, n.Dim(x, 3))
	blocks = n.Transpose(blocks, 0, 1, 3, 2, 4, 5)
	batch := n.Dim(x, 0)
	depth := n.Mul(n.Dim(x, 3), n.Mul(side, side))
	return n.restore(n.ReshapeTo(blocks, batch, rows, columns, depth))
}

// blocks returns the sides of a block, and the margins before each axis and then after each.
func (n *node) blocks() (sides []int, margins value) {
	var pairs []int
	if len(n.inputs) > 2 {
		sides, pairs = n.fixed(1), n.fixed(2)
	} else {
		sides = n.child("blockShape", fields(blobFields)).ints("int32s")
		pairs = n.child("padding", fields(blobFields)).ints("int32s")
	}
	if len(sides) == 0 || len(sides) > tensor.MaxRank/2-1 || len(pairs) != 2*len(sides) || slices.Min(sides) < 1 {
		graph.Failf("it cannot have blocks of %d axes with %d margins", len(sides), len(pairs))
	}
	byAxis := n.Reshape(ops.Ints(pairs...), -1, 2)
	bySide := n.Transpose(byAxis, 1, 0)
	return sides, n.settle(n.Reshape(bySide, -1), 3)
}

// blockOrder takes [batch, rows, side, columns, side, rest] to [side, side, batch, rows, columns, rest].
func blockOrder(axes int) []int {
	var sides, others []int
	for i := range axes {
		sides = append(sides, 2*i+2)
		others = append(others, 2*i+1)
	}
	return slices.Concat(sides, []int{0}, others, []int{2*axes + 1})
}

// padSpace pads with zeros so many axes after the first. Negative margins crop.
func (n *node) padSpace(x, margins value, axes int) value {
	spatial := ops.Sequence(axes + 1)[1:]
	return n.Op(ops.Pad{}, x, margins, ops.Like(x, 0), ops.Ints(spatial...))
}

func spaceToBatch(n *node) value {
	sides, margins := n.blocks()
	x := n.image(n.in(0).KnownRank())
	axes := len(sides)
	x = n.padSpace(x, margins, axes)
	dims := []value{n.Dim(x, 0)}
	rest := n.Dims(x, axes+1, toEnd)
	for i, side := range sides {
		dims = append(dims, n.Div(n.Dim(x, i+1), ops.Int(side)), ops.Ints(side))
	}
	dims = append(dims, n.ProductOf(rest))
	y := n.Transpose(n.ReshapeTo(x, dims...), blockOrder(axes)...)
	batch := n.ProductOf(n.Dims(y, 0, axes+1))
	return n.restore(n.ReshapeTo(y, batch, n.Dims(y, axes+1, -1), rest))
}

func batchToSpace(n *node) value {
	sides, margins := n.blocks()
	x := n.image(n.in(0).KnownRank())
	axes := len(sides)
	block := ops.Ints(sides...)
	batch := n.Div(n.Dim(x, 0), n.ProductOf(block))
	image := n.Dims(x, 1, axes+1)
	rest := n.Dims(x, axes+1, toEnd)
	y := n.ReshapeTo(x, block, batch, image, n.ProductOf(rest))
	y = n.Transpose(y, ops.Invert(blockOrder(axes))...)
	y = n.ReshapeTo(y, batch, n.Mul(image, block), rest)
	y = n.padSpace(y, n.Sub(ops.Int(0), margins), axes)
	return n.restore(y)
}
