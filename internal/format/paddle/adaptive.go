package paddle

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// An adaptive pool folds each axis into a given count of windows, of which window i runs
// from ⌊i·length/count⌋ up to ⌈(i+1)·length/count⌉. Its images are channels-last here.

func (n *node) adaptivePool(fn ops.Reduction, x value, size []int) value {
	if kernel, ok := evenWindows(x, size); ok {
		return n.Op(ops.Pool{Window: ops.Window{Strides: kernel}, Fn: fn, Kernel: kernel}, x)
	}
	for i, count := range size {
		x = n.poolAxis(fn, x, 1+i, count)
	}
	return x
}

// evenWindows returns the sides of the windows, if they are known to tile the images.
func evenWindows(x value, size []int) (kernel []int, ok bool) {
	sides, ok := graph.Numbers(x.Dims[1 : 1+len(size)])
	if !ok {
		return nil, false
	}
	for i, side := range sides {
		if side%size[i] != 0 {
			return nil, false
		}
		kernel = append(kernel, side/size[i])
	}
	return kernel, true
}

// windows has a row for each window of an axis.
type windows struct {
	first, last value
	// taps count on from the first element, for as long as the widest window needs.
	taps value
}

func (n *node) windowsAlong(x value, axis, count int) windows {
	length, parts := n.Dim(x, axis), ops.Int(count)
	scaled := n.Mul(n.Unsqueeze(n.UpTo(parts), 1), length)
	first := n.Div(scaled, parts)
	nextScaled := n.Add(scaled, length)
	last := n.Div(n.Sub(nextScaled, ops.Int(1)), parts)
	widest := n.Add(n.Div(length, parts), ops.Int(2))
	return windows{first: first, last: last, taps: n.Add(first, n.UpTo(widest))}
}

// gatherWindows gives each window one width along a new axis, by repeating its last element.
func (n *node) gatherWindows(x value, axis int, w windows) value {
	return n.Op(ops.Gather{Axis: axis}, x, n.Op(ops.Min, w.taps, w.last))
}

func (n *node) poolAxis(fn ops.Reduction, x value, axis, count int) value {
	w := n.windowsAlong(x, axis, count)
	gathered := n.gatherWindows(x, axis, w)
	if fn == ops.Maximum {
		return n.along(fn, gathered, axis+1)
	}
	isInside := n.align(n.Op(ops.LessOrEqual, w.taps, w.last), axis, gathered.Rank())
	inside := n.Where(isInside, gathered, ops.Like(x, 0))
	widths := n.Cast(n.Add(n.Sub(w.last, w.first), ops.Int(1)), x.DType)
	return n.Div(n.along(ops.Sum, inside, axis+1), n.align(widths, axis, x.Rank()))
}

// adaptiveArgMax returns the position within its image of each window's greatest pixel.
// The last axis goes first, so that of equal pixels the first in memory wins.
func (n *node) adaptiveArgMax(x value, size []int) value {
	positions := n.ReshapeTo(n.UpTo(n.ProductOf(n.sides(x))), n.sides(x), ops.Ints(1))
	positions = n.Op(ops.Expand{}, positions, n.Shape(x))
	for i, count := range slices.Backward(size) {
		axis := 1 + i
		w := n.windowsAlong(x, axis, count)
		pixels := n.gatherWindows(x, axis, w)
		best := n.Op(ops.ArgMax{Axis: axis + 1, Keep: true}, pixels)
		x = n.pick(pixels, best, axis+1, false)
		positions = n.pick(n.gatherWindows(positions, axis, w), best, axis+1, false)
	}
	return positions
}
