package conv

import (
	"slices"
	"sync"

	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func points(tile int) int { return (tile + 2) * (tile + 2) }

// skewed returns a stride for the points' matrices that keeps them from sharing
// cache sets.
func skewed(size int) int { return generic.RoundUp(size, 32) + 16 }

// transformed is the form of Winograd's weights: a matrix for each point.
type transformed struct{ tile int }

func (t transformed) Size(dims []int) int {
	return points(t.tile) * skewed(gemm.PackedSize(dims[1], dims[0]))
}

func (t transformed) Pack(dst []float32, w *graph.Array) { t.PackRows(dst, w.Dims, 0, w) }

func (t transformed) PackRows(dst []float32, dims []int, first int, w *graph.Array) {
	outputs := w.Dims[0]
	channels := w.Dims[1]
	width := gemm.FloatTile.Columns
	held := directPanels.Get().(*[]float32)
	defer directPanels.Put(held)
	direct := slices.Grow((*held)[:0], 9*channels*width)[:9*channels*width]
	*held = direct
	for col := 0; col < outputs; col += width {
		part := graph.Array{Dims: []int{min(width, outputs-col), channels, 3, 3}, Bytes: w.Bytes[4*9*channels*col:]}
		filters{1}.Pack(direct, &part)
		t.transformPanel(dst[(first+col)*channels:], skewed(gemm.PackedSize(channels, dims[0])), direct, channels)
	}
}

// directPanels hold one panel on its way to being transformed.
var directPanels = sync.Pool{New: func() any { return new([]float32) }}

// transform makes the weights from those packed for direct convolution.
func (t transformed) transform(dst, direct []float32, channels, outputs int) {
	for col := 0; col < outputs; col += gemm.FloatTile.Columns {
		pointStride := skewed(gemm.PackedSize(channels, outputs))
		t.transformPanel(dst[col*channels:], pointStride, direct[9*channels*col:], channels)
	}
}

// transformPanel computes G·g·Gᵀ for all filters g of a panel, as one product.
func (t transformed) transformPanel(dst []float32, pointStride int, direct []float32, channels int) {
	n := channels * gemm.FloatTile.Columns
	taps := gemm.Unpacked(direct, 9, n, n)
	p := gemm.Product{A: filterTransforms[t.tile], AStride: 9, B: taps, C: dst, CStride: pointStride}
	p.Run(points(t.tile), 0, n)
}

// filterTransforms holds G⊗G for each tile.
var filterTransforms = func() (matrices [5][]float32) {
	for _, tile := range []int{2, 4} {
		g := simd.WinogradFilter(tile)
		for i := range 9 * points(tile) {
			point, tap := i/9, i%9
			matrices[tile] = append(matrices[tile], float32(g[point/len(g)][tap/3]*g[point%len(g)][tap%3]))
		}
	}
	return matrices
}()

// winograd is a 3×3 convolution in three stages: transform patches of the input,
// multiply at each point, and transform the products into tiles of the output.
//
// A large image is cut into blocks of tiles, and each worker takes a block through
// all stages in its own cache. A small one is one block, whose stages are shared.
type winograd struct {
	op      ops.Fused
	core    ops.Conv
	weights gemm.Weights
	tile    int

	down, across        ops.Sweep
	channels, outputs   int
	perRow, perImage    int // tiles
	tiles, blocks, most int // most is the tiles in the largest block
	shared              bool

	x, u, y        []float32
	xPitch, yPitch int
	epilogue       gemm.Epilogue
	buffers, edges work.PerWorker[float32]
	sharedBuffer   []float32
	stage          func(r *winograd, b tileBlock, worker, part, parts int)
	parts          int
}

// tileBlock is some tiles, and the matrices of their inputs and products.
type tileBlock struct {
	first, end     int
	v, m           []float32
	vPoint, mPoint int
}

// The tiles of a block should fit the second-level cache, but be enough to repay
// reading all the weights.
const (
	winogradFloats = 64 << 10
	minTiles       = 24
)

func (r *winograd) Bind(c *ops.Call) {
	sweeps := r.core.Sweeps(c)
	r.down = sweeps[0]
	r.across = sweeps[1]
	r.channels = block.Width(c.In[0])
	r.outputs = block.Width(c.Out[0])
	r.perRow = generic.CeilDiv(r.across.Out, r.tile)
	r.perImage = r.perRow * generic.CeilDiv(r.down.Out, r.tile)
	r.tiles = r.perImage * c.Out[0].Dims[0]
	workers := c.Team.Size()
	size := max(winogradFloats/(points(r.tile)*(r.channels+r.outputs)), minTiles)
	r.blocks = max(r.tiles/size, 1)
	if r.blocks >= workers {
		r.blocks = generic.RoundUp(r.blocks, workers)
	} else {
		r.blocks = 1
	}
	r.shared = r.blocks == 1
	r.most = generic.CeilDiv(generic.CeilDiv(r.tiles, gemm.FloatTile.Rows), r.blocks) * gemm.FloatTile.Rows
}

func (r *winograd) Run(c *ops.Call) {
	r.x = c.In[0].Floats()
	r.xPitch = ops.Pitch(c.In[0])
	r.y = c.Out[0].Floats()
	r.yPitch = ops.Pitch(c.Out[0])
	r.u = r.weights.Get(c)
	r.epilogue = gemm.NewEpilogue(r.op, c)
	r.epilogue.Bias = r.epilogue.BiasOrZeros(c.Workspace, r.outputs)
	r.edges = work.NewPerWorker[float32](c.Workspace, points(r.tile)*max(r.channels, r.outputs))
	size := points(r.tile) * (skewed(r.most*r.channels) + skewed(r.most*r.outputs))
	if !r.shared {
		r.buffers = work.NewPerWorker[float32](c.Workspace, size)
		c.Team.For(r.blocks, r)
		return
	}
	r.sharedBuffer = ops.Scratch[float32](c.Workspace, size)
	r.parts = work.Split(c.Workspace, min(r.tiles, points(r.tile)), r.tiles*r.channels*r.outputs, work.MinProducts)
	for _, r.stage = range winogradStages {
		c.Team.For(r.parts, r)
	}
}

var winogradStages = []func(r *winograd, b tileBlock, worker, part, parts int){
	(*winograd).transformInput, (*winograd).multiply, (*winograd).transformOutput,
}

func (r *winograd) Do(worker, part int) {
	if r.shared {
		r.stage(r, r.block(0, 0), worker, part, r.parts)
		return
	}
	for _, stage := range winogradStages {
		stage(r, r.block(worker, part), worker, 0, 1)
	}
}

func (r *winograd) block(worker, index int) tileBlock {
	rows := gemm.FloatTile.Rows
	first, end := parallel.Share(generic.CeilDiv(r.tiles, rows), r.blocks, index)
	b := tileBlock{
		first: first * rows, end: min(end*rows, r.tiles),
		vPoint: skewed(r.most * r.channels), mPoint: skewed(r.most * r.outputs),
	}
	b.v = r.sharedBuffer
	if !r.shared {
		b.v = r.buffers.Of(worker)
	}
	b.m = b.v[points(r.tile)*b.vPoint:]
	return b
}

// locate returns the image of a tile, and its first output's row and column.
func (r *winograd) locate(tile int) (image, row, col int) {
	return tile / r.perImage, tile % r.perImage / r.perRow * r.tile, tile % r.perRow * r.tile
}

func (r *winograd) transformInput(b tileBlock, worker, part, parts int) {
	side, height, width := r.tile+2, r.down.In, r.across.In
	k := simd.WinogradInput{Tile: r.tile, Channels: r.channels, VTile: r.channels, VPoint: b.vPoint}
	for at, end := parallel.Share(b.end-b.first, parts, part); at < end; at += k.Tiles {
		image, row, col := r.locate(b.first + at)
		top, left := row-r.down.Before, col-r.across.Before
		k.V = b.v[at*r.channels:]
		if top >= 0 && top+side <= height && left >= 0 && left+side <= width {
			k.Tiles = min((width-left-2)/r.tile, r.perRow-col/r.tile, end-at)
			k.X = r.x[((image*height+top)*width+left)*r.xPitch:]
			k.XPixel = r.xPitch
			k.XRow = width * r.xPitch
			k.Run()
			continue
		}
		k.Tiles = 1
		k.X = r.edges.Of(worker)
		k.XPixel = r.channels
		k.XRow = side * r.channels
		from := min(max(-left, 0), side)
		to := max(min(width-left, side), 0)
		for i := range side {
			line := k.X[i*k.XRow:][:k.XRow]
			if top+i < 0 || top+i >= height || from >= to {
				clear(line)
				continue
			}
			clear(line[:from*r.channels])
			pixel := (image*height+top+i)*width + left + from
			block.Copy(line[from*r.channels:], r.channels, r.x[pixel*r.xPitch:], r.xPitch, to-from, r.channels)
			clear(line[to*r.channels:])
		}
		k.Run()
	}
}

func (r *winograd) multiply(b tileBlock, _, part, parts int) {
	stride := skewed(gemm.PackedSize(r.channels, r.outputs))
	for point, end := parallel.Share(points(r.tile), parts, part); point < end; point++ {
		p := gemm.Product{A: b.v[point*b.vPoint:], AStride: r.channels, C: b.m[point*b.mPoint:], CStride: r.outputs}
		p.B = gemm.Packed(r.u[point*stride:], r.channels, r.outputs)
		p.Next = r.u[(point+1)%points(r.tile)*stride:]
		p.RunAll(b.end - b.first)
	}
}

func (r *winograd) transformOutput(b tileBlock, worker, part, parts int) {
	height, width, t := r.down.Out, r.across.Out, &r.epilogue
	for at, end := parallel.Share(b.end-b.first, parts, part); at < end; {
		image, row, col := r.locate(b.first + at)
		pixel := (image*height+row)*width + col
		rows := min(r.tile, height-row)
		cols := min(r.tile, width-col)
		k := simd.WinogradOutput{
			Tile: r.tile, Channels: r.outputs, Tiles: 1, M: b.m[at*r.outputs:],
			MTile: r.outputs, MPoint: b.mPoint, Bias: t.Bias,
		}
		if rows == r.tile && cols == r.tile {
			k.Tiles = min((width-col)/r.tile, end-at)
			k.Clamp = t.Clamp
			k.Y = r.y[pixel*r.yPitch:]
			k.YPixel = r.yPitch
			k.YRow = width * r.yPitch
			k.Residual = block.From(t.Residual, pixel*t.ResidualPitch)
			k.RPixel = t.ResidualPitch
			k.RRow = width * t.ResidualPitch
			k.Run()
			for i := range rows {
				t.Activate(k.Y[i*k.YRow:], r.yPitch, k.Tiles*r.tile, r.outputs)
			}
		} else {
			k.Y = r.edges.Of(worker)
			k.YPixel = r.outputs
			k.YRow = r.tile * r.outputs
			k.Run()
			for i := range rows {
				t.Finish(k.Y[i*k.YRow:], r.outputs, pixel+i*width, cols, r.outputs)
				block.Copy(r.y[(pixel+i*width)*r.yPitch:], r.yPitch, k.Y[i*k.YRow:], r.outputs, cols, r.outputs)
			}
		}
		at += k.Tiles
	}
}
