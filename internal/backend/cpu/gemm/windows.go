package gemm

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Windows makes the windows of a convolution the rows of a product. Once the input is padded,
// a tap is at the sum of its window's offset and its own, so no table of all taps of all
// windows is needed. An element is four bytes: a float, or a quad.
type Windows struct {
	// Segments are the offsets of the runs of taps within a window.
	Segments []int32

	sweeps []ops.Sweep
	// dims and strides are those of the padded input.
	dims, strides []int
	pads          bool

	x, padded []float32
	fill      uint32
	pitch     int
	parts     int
}

// IsPointwise reports whether the windows are the input's pixels, in order.
func IsPointwise(sweeps []ops.Sweep) bool {
	moves := func(s ops.Sweep) bool { return s.Kernel != 1 || s.Stride != 1 && s.In > 1 || s.Before+s.After != 0 }
	return !slices.ContainsFunc(sweeps, moves)
}

// Bind takes the input's shape and pitch, and the number of channels that each window reads.
func (w *Windows) Bind(workspace *ops.Workspace, dims []int, pitch int, sweeps []ops.Sweep, depth int) {
	w.sweeps, w.pitch = sweeps, pitch
	w.dims = slices.Clone(dims)
	w.pads = false
	for i, s := range sweeps {
		reached := (s.Out-1)*s.Stride + (s.Kernel-1)*s.Dilation + 1
		w.dims[i+1] = max(s.Before+s.In, reached)
		w.pads = w.pads || w.dims[i+1] != s.In
	}
	last := len(w.dims) - 1
	if !w.pads {
		w.dims[last] = w.pitch
	}
	if size := tensor.ShapeOf(w.dims...).Size(); size < 0 || size > math.MaxInt32 {
		graph.Failf("the padded input %s has over 2³¹ elements", graph.FormatDims(w.dims))
	}
	w.strides = ops.DenseStrides(w.dims)
	w.findSegments(w.dims[last] == depth)
	w.parts = work.Split(workspace, graph.Size(w.dims[:last-1]), w.strides[last-2], work.MinElements)
}

func (w *Windows) findSegments(readsWholePixels bool) {
	w.Segments = append(w.Segments[:0], 0)
	for i, s := range w.sweeps {
		if i == len(w.sweeps)-1 && s.Dilation == 1 && readsWholePixels {
			break // the taps along a row are one run
		}
		outer := slices.Clone(w.Segments)
		w.Segments = w.Segments[:0]
		for _, start := range outer {
			for tap := range s.Kernel {
				w.Segments = append(w.Segments, start+int32(tap*s.Dilation*w.strides[i+1]))
			}
		}
	}
}

// Locate fills table with the offsets of the windows from one on.
func (w *Windows) Locate(table []int32, window int) {
	inner := len(w.sweeps) - 1
	width := w.sweeps[inner].Out
	step := w.sweeps[inner].Stride * w.strides[inner+1]
	for len(table) > 0 {
		offset, rest := 0, window
		for i, s := range slices.Backward(w.sweeps) {
			offset += rest % s.Out * s.Stride * w.strides[i+1]
			rest /= s.Out
		}
		offset += rest * w.strides[0]
		n := min(width-window%width, len(table))
		for i := range n {
			table[i] = int32(offset + i*step)
		}
		table = table[n:]
		window += n
	}
}

// Input returns the memory that the offsets are into: x, padded with zeros.
func (w *Windows) Input(workspace *ops.Workspace, x []float32) []float32 {
	return w.padWith(workspace, x, 0)
}

// quadInput is Input for bytes, which are padded with their zero point. Copies keep every bit.
func (w *Windows) quadInput(workspace *ops.Workspace, x []simd.Quad, zero byte) []simd.Quad {
	return memory.Cast[simd.Quad](w.padWith(workspace, memory.Cast[float32](x), uint32(zero)*0x01010101))
}

func (w *Windows) padWith(workspace *ops.Workspace, x []float32, fill uint32) []float32 {
	if !w.pads {
		return x
	}
	w.x, w.fill = x, fill
	w.padded = ops.Scratch[float32](workspace, graph.Size(w.dims))
	workspace.Team.For(w.parts, w)
	return w.padded
}

func (w *Windows) pad(dst []float32) {
	if w.fill == 0 {
		clear(dst)
		return
	}
	words := memory.Cast[uint32](dst)
	for i := range words {
		words[i] = w.fill
	}
}

// Do pads some rows.
func (w *Windows) Do(_, part int) {
	inner := len(w.sweeps) - 1
	across := w.sweeps[inner]
	length := w.strides[inner]
	channels := w.dims[inner+2]
	for row, end := parallel.Share(len(w.padded)/length, w.parts, part); row < end; row++ {
		dst := w.padded[row*length:][:length]
		source, inside := w.sourceOf(row)
		if !inside || across.In == 0 {
			w.pad(dst)
			continue
		}
		w.pad(dst[:across.Before*channels])
		block.Copy(dst[across.Before*channels:], channels, w.x[source*across.In*w.pitch:], w.pitch, across.In, channels)
		w.pad(dst[(across.Before+across.In)*channels:])
	}
}

// sourceOf returns the row of the input that a padded row holds, if it holds one.
func (w *Windows) sourceOf(row int) (source int, inside bool) {
	scale := 1
	for i, s := range slices.Backward(w.sweeps[:len(w.sweeps)-1]) {
		at := row%w.dims[i+1] - s.Before
		if at < 0 || at >= s.In {
			return 0, false
		}
		source += at * scale
		scale *= s.In
		row /= w.dims[i+1]
	}
	return source + row*scale, true
}
