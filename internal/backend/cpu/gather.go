package cpu

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// gather finds the windows of a convolution. Once the input is padded, a tap is
// at the sum of its window's offset and its own, so no table of all taps of all
// windows is needed.
type gather struct {
	sweeps []ops.Sweep
	// dims and strides are those of the padded input.
	dims, strides []int
	pads          bool
	segments      []int32

	x, padded []float32
	fill      uint32
	pitch     int
	parts     int
}

// isPointwise reports whether the windows are the input's pixels, in order.
func isPointwise(sweeps []ops.Sweep) bool {
	return !slices.ContainsFunc(sweeps, func(s ops.Sweep) bool { return s.Kernel != 1 || s.Stride != 1 && s.In > 1 || s.Before+s.After != 0 })
}

// bind takes the input's shape and pitch, and the number of channels that each window reads.
func (g *gather) bind(w *ops.Workspace, dims []int, pitch int, sweeps []ops.Sweep, depth int) {
	g.sweeps, g.dims, g.pitch, g.pads = sweeps, slices.Clone(dims), pitch, false
	for i, s := range sweeps {
		g.dims[i+1] = max(s.Before+s.In, (s.Out-1)*s.Stride+(s.Kernel-1)*s.Dilation+1)
		g.pads = g.pads || g.dims[i+1] != s.In
	}
	last := len(g.dims) - 1
	if !g.pads {
		g.dims[last] = g.pitch
	}
	if size := tensor.ShapeOf(g.dims...).Size(); size < 0 || size > math.MaxInt32 {
		graph.Failf("the padded input %s has over 2³¹ elements", graph.FormatDims(g.dims))
	}
	g.strides = ops.DenseStrides(g.dims)
	g.segments = append(g.segments[:0], 0)
	for i, s := range sweeps {
		if i == len(sweeps)-1 && s.Dilation == 1 && g.dims[last] == depth {
			break // the taps along a row are one run
		}
		outer := slices.Clone(g.segments)
		g.segments = g.segments[:0]
		for _, start := range outer {
			for tap := range s.Kernel {
				g.segments = append(g.segments, start+int32(tap*s.Dilation*g.strides[i+1]))
			}
		}
	}
	g.parts = split(w, graph.Size(g.dims[:last-1]), g.strides[last-2], minPartElements)
}

// place fills table with the offsets of the windows from one on.
func (g *gather) place(table []int32, window int) {
	inner := len(g.sweeps) - 1
	width, step := g.sweeps[inner].Out, g.sweeps[inner].Stride*g.strides[inner+1]
	for len(table) > 0 {
		offset, rest := 0, window
		for i, s := range slices.Backward(g.sweeps) {
			offset, rest = offset+rest%s.Out*s.Stride*g.strides[i+1], rest/s.Out
		}
		offset += rest * g.strides[0]
		n := min(width-window%width, len(table))
		for i := range n {
			table[i] = int32(offset + i*step)
		}
		table, window = table[n:], window+n
	}
}

// input returns the memory that the offsets are into: x, padded with the bits of fill.
func (g *gather) input(w *ops.Workspace, x []float32, fill uint32) []float32 {
	if g.x, g.fill = x, fill; !g.pads {
		return x
	}
	g.padded = ops.Scratch[float32](w, graph.Size(g.dims))
	w.Team.For(g.parts, g)
	return g.padded
}

func (g *gather) pad(dst []float32) {
	if g.fill == 0 {
		clear(dst)
		return
	}
	words := memory.Cast[uint32](dst)
	for i := range words {
		words[i] = g.fill
	}
}

// Do pads some rows.
func (g *gather) Do(_, part int) {
	inner := len(g.sweeps) - 1
	across, length, channels := g.sweeps[inner], g.strides[inner], g.dims[inner+2]
	for row, end := parallel.Share(len(g.padded)/length, g.parts, part); row < end; row++ {
		dst := g.padded[row*length:][:length]
		source, scale, rest, inside := 0, 1, row, across.In > 0
		for i, s := range slices.Backward(g.sweeps[:inner]) {
			at := rest%g.dims[i+1] - s.Before
			source, scale, rest, inside = source+at*scale, scale*s.In, rest/g.dims[i+1], inside && at >= 0 && at < s.In
		}
		if !inside {
			g.pad(dst)
			continue
		}
		g.pad(dst[:across.Before*channels])
		copyRows(dst[across.Before*channels:], channels, g.x[(source+rest*scale)*across.In*g.pitch:], g.pitch, across.In, channels)
		g.pad(dst[(across.Before+across.In)*channels:])
	}
}
