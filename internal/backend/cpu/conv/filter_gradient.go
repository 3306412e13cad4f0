package conv

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// FilterGradient is the kernel of [ops.FilterGradient].
func FilterGradient(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	op := n.Op.(ops.FilterGradient)
	newRunner := func() backend.Runner { return &filterGradient{op: op} }
	return &backend.Kernel{Name: work.KernelName("filter gradient"), New: newRunner}
}

const (
	// pixelChunk is the depth of one product. A power of two would crowd its rows
	// into few sets of the cache.
	pixelChunk = 240
	// The pixels are summed in up to mostSlabs slabs, whose sums together have up to slabFloats.
	mostSlabs, slabFloats = 8, 1 << 20
)

// filterGradient sums over pixels, so the slabs that the team shares depend on the
// shapes alone. Each is a product of the transposed gradient by the windows.
type filterGradient struct {
	op      ops.FilterGradient
	sweeps  []ops.Sweep
	windows gemm.Windows
	// The outputs and the channels are those of one group.
	pixels, groups, outputs, channels, taps int
	slabs, colParts                         int
	depthwise                               bool

	x, g, sums    []float32
	tables        work.PerWorker[int32]
	turned, panel work.PerWorker[float32]
}

func (r *filterGradient) Bind(c *ops.Call) {
	x, w := c.In[0], c.Out[0].Dims
	r.sweeps = r.op.Sweeps(c)
	r.groups = r.op.Conv.Groups
	r.pixels = c.In[1].Size() / w[0]
	r.outputs = w[0] / r.groups
	r.channels = w[1]
	r.taps = graph.Size(w[2:])
	r.slabs = max(min(r.pixels/(2*pixelChunk), mostSlabs, slabFloats/graph.Size(w)), 1)
	r.colParts = 1
	r.depthwise = r.outputs == 1 && r.channels == 1 && len(w) <= 4
	if r.depthwise {
		return
	}
	r.windows.Bind(c.Workspace, x.Dims, block.Width(x), r.sweeps, r.channels)
	panels := generic.CeilDiv(r.taps*r.channels, gemm.FloatTile.Columns)
	if units := r.groups * r.slabs; units < mostSlabs && units%c.Team.Size() != 0 {
		costOfPanel := r.pixels * r.outputs * gemm.FloatTile.Columns
		r.colParts = min(work.Split(c.Workspace, panels, costOfPanel, work.MinProducts), c.Team.Size())
	}
}

func (r *filterGradient) Run(c *ops.Call) {
	y := c.Out[0].Floats()
	r.x = c.In[0].Floats()
	r.g = c.In[1].Floats()
	r.sums = ops.Scratch[float32](c.Workspace, r.slabs*len(y))
	clear(r.sums)
	if r.depthwise {
		c.Team.For(r.slabs, r)
	} else if r.pixels > 0 {
		r.x = r.windows.Input(c.Workspace, r.x)
		r.tables = work.NewPerWorker[int32](c.Workspace, pixelChunk)
		r.turned = work.NewPerWorker[float32](c.Workspace, r.outputs*pixelChunk)
		r.panel = work.NewPerWorker[float32](c.Workspace, gemm.PackedSize(pixelChunk, 1))
		c.Team.For(r.groups*r.slabs*r.colParts, r)
	}
	for slab := 1; slab < r.slabs; slab++ {
		first := simd.Operand{Data: r.sums}
		block.Binary(simd.Add, first, first, simd.Operand{Data: r.sums[slab*len(y):]}, 1, len(y))
	}
	// The sums have the channels after the taps.
	switch size := r.taps * r.channels; {
	case r.depthwise:
		block.Transpose(y, r.taps, r.sums, r.groups, r.taps, r.groups)
	case r.taps == 1 || r.channels == 1:
		copy(y, r.sums)
	default:
		for at := 0; at < len(y); at += size {
			block.Transpose(y[at:], r.taps, r.sums[at:], r.channels, r.taps, r.channels)
		}
	}
}

func (r *filterGradient) Do(worker, part int) {
	if r.depthwise {
		r.sumEachChannel(part)
		return
	}
	slab, group := part/r.colParts%r.slabs, part/r.colParts/r.slabs
	width := gemm.FloatTile.Columns
	depth := r.taps * r.channels
	turned := r.turned.Of(worker)
	panel := r.panel.Of(worker)
	first, last := parallel.Share(generic.CeilDiv(depth, width), r.colParts, part%r.colParts)
	sums := r.sums[(slab*r.groups+group)*r.outputs*depth:]
	k := simd.Gemm{
		M: r.outputs, A: turned, AStride: pixelChunk, B: panel, BStride: width, CStride: depth, Accumulate: true,
	}
	for pixel, end := parallel.Share(r.pixels, r.slabs, slab); pixel < end; pixel += k.K {
		k.K = work.Evenly(end-pixel, pixelChunk)
		table := r.tables.Of(worker)[:k.K]
		r.windows.Locate(table, pixel)
		block.Transpose(turned, pixelChunk, r.g[(pixel*r.groups+group)*r.outputs:], r.groups*r.outputs, k.K, r.outputs)
		for col := first * width; col < min(last*width, depth); col += width {
			k.N = min(width, depth-col)
			k.C = sums[col:]
			r.packWindows(panel, r.x[group*r.channels:], table, col, k.N)
			k.Run()
		}
	}
}

// packWindows fills a panel with some columns of the windows that a table locates.
func (r *filterGradient) packWindows(panel, x []float32, table []int32, first, cols int) {
	segments, width := r.windows.Segments, gemm.FloatTile.Columns
	length := r.taps * r.channels / len(segments)
	for row := 0; row < len(table); {
		step := table[min(row+1, len(table)-1)] - table[row]
		rows := 1
		for row+rows < len(table) && table[row+rows]-table[row+rows-1] == step {
			rows++
		}
		for col := first; col < first+cols; {
			n := min(length-col%length, first+cols-col)
			tap := int(table[row]+segments[col/length]) + col%length
			block.Copy(panel[row*width+col-first:], width, x[tap:], int(step), rows, n)
			col += n
		}
		row += rows
	}
}

// sumEachChannel is for filters that have a channel each. Its slabs are of rows.
func (r *filterGradient) sumEachChannel(slab int) {
	down, across := planar(r.sweeps)
	channels := r.groups
	for row, end := parallel.Share(r.pixels/across.Out, r.slabs, slab); row < end; row++ {
		for tapRow, last := down.Taps(row % down.Out); tapRow < last; tapRow++ {
			x := r.x[(row/down.Out*down.In+down.At(row%down.Out, tapRow))*across.In*channels:]
			for tap := range across.Kernel {
				if first, end := across.Reached(tap); first < end {
					sums := r.sums[(slab*r.taps+tapRow*across.Kernel+tap)*channels:]
					k := simd.Window{
						Fold: simd.FoldDot, Channels: channels, Rows: 1,
						Cols: end - first, Pixels: 1, Bias: sums, Y: sums,
						X: x[across.At(first, tap)*channels:], XCol: across.Stride * channels,
						W: r.g[(row*across.Out+first)*channels:],
					}
					k.Run()
				}
			}
		}
	}
}
