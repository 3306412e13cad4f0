package cpu

import (
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// chainBytes is the size of a block of a chain's widest values, so that its inner values stay in the first-level cache.
const chainBytes = 4096

var chainName = work.KernelName("element-wise")

func chainKernel(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	op, ok := n.Op.(ops.Chain)
	if !ok {
		if !ops.CanLink(n) {
			return nil
		}
		op.Links = []ops.Link{{Op: n.Op, Args: ops.Sequence(len(n.In)), DType: n.Out[0].DType}}
	}
	p := compileChain(op, n.In)
	return &backend.Kernel{
		Name: chainName, Reads: block.AllStrided, Writes: ops.Pitched, Aliases: backend.AnyInput,
		New: func() backend.Runner { return &chain{program: p} },
	}
}

// chain runs a program over blocks of the two innermost loops of its result.
type chain struct {
	program
	// sizes are the loops, with at least two; strides has a row of as many for
	// each input, and one for the output.
	sizes, strides       []int
	blockRows, blockCols int
	blocks, parts        int
	views                []simd.Block // the operands, for each worker

	call        *ops.Call
	temporaries work.PerWorker[byte]
}

func (r *chain) Bind(c *ops.Call) {
	r.mergeLoops(c)
	rows, cols := r.sizes[len(r.sizes)-2], r.sizes[len(r.sizes)-1]
	elements := chainBytes / r.widest
	if len(r.instructions) == 1 { // which has no inner values
		elements *= 4
	}
	r.blockCols = min(generic.RoundUp(work.Evenly(cols, elements), 64), cols)
	r.blockRows = min(elements/r.blockCols, rows)
	perPlane := generic.CeilDiv(rows, r.blockRows) * generic.CeilDiv(cols, r.blockCols)
	r.blocks = graph.Size(r.sizes[:len(r.sizes)-2]) * perPlane
	r.parts = work.Split(c.Workspace, r.blocks, r.blockRows*r.blockCols*len(r.instructions), work.MinElements)
	if n := min(r.parts, 2); len(r.views) < n*r.operands {
		// The gap keeps workers off each other's cache lines.
		r.views = make([]simd.Block, r.operands+(n-1)*c.Team.Size()*(r.operands+viewGap))
	}
}

const viewGap = 4

// mergeLoops finds the fewest loops that walk all operands.
func (r *chain) mergeLoops(c *ops.Call) {
	dims, n := c.Out[0].Dims, r.inputs+1
	strideOf := func(operand, axis int) int {
		a := c.Out[0]
		if operand < r.inputs {
			a = c.In[operand]
		}
		axis += len(a.Dims) - len(dims)
		switch {
		case axis < 0 || a.Dims[axis] == 1:
			return 0
		case a.Strides != nil:
			return a.Strides[axis]
		}
		return graph.Size(a.Dims[axis+1:])
	}
	var sizes, axes [tensor.MaxRank + 2]int // of each loop, and its innermost axis
	loops := 0
	for axis, size := range dims {
		merges := loops > 0
		for operand := 0; operand < n && merges; operand++ {
			merges = strideOf(operand, axes[loops-1]) == size*strideOf(operand, axis)
		}
		switch {
		case size == 1:
		case merges:
			sizes[loops-1], axes[loops-1] = sizes[loops-1]*size, axis
		default:
			sizes[loops], axes[loops] = size, axis
			loops++
		}
	}
	// Kernels step through columns by 1 or 0. If the last axis is of length 1,
	// the innermost loop may not, and then it becomes the rows.
	trailing := 0
	for operand := 0; operand < n && loops > 0; operand++ {
		if strideOf(operand, axes[loops-1]) > 1 {
			trailing = 1
		}
	}
	leading := max(2-loops-trailing, 0)
	total := leading + loops + trailing
	both := slices.Grow(r.sizes[:0], total*(n+1))[:total*(n+1)]
	clear(both)
	r.sizes, r.strides = both[:total], both[total:]
	for i := range r.sizes {
		r.sizes[i] = 1
	}
	for i := range loops {
		r.sizes[leading+i] = sizes[i]
		for operand := range n {
			r.strides[operand*total+leading+i] = strideOf(operand, axes[i])
		}
	}
}

func (r *chain) Run(c *ops.Call) {
	r.call = c
	if temporaries := r.operands - r.inputs - 1; temporaries > 0 {
		r.temporaries = work.NewPerWorker[byte](c.Workspace, temporaries*chainBytes)
	}
	c.Team.For(r.parts, r)
}

func (r *chain) Do(worker, part int) {
	loops := len(r.sizes)
	height, width := r.sizes[loops-2], r.sizes[loops-1]
	down := generic.CeilDiv(height, r.blockRows)
	across := generic.CeilDiv(width, r.blockCols)
	views := r.views[worker*(r.operands+viewGap):][:r.operands]
	arrays, temporaries := views[:r.inputs+1], views[r.inputs+1:]
	for unit, end := parallel.Share(r.blocks, r.parts, part); unit < end; unit++ {
		row := unit / across % down * r.blockRows
		col := unit % across * r.blockCols
		rows := min(r.blockRows, height-row)
		cols := min(r.blockCols, width-col)
		for i := range arrays {
			a := r.call.Out[0]
			if i < r.inputs {
				a = r.call.In[i]
			}
			strides := r.strides[i*loops:][:loops]
			plane := block.BatchOffset(unit/across/down, r.sizes[:loops-2], strides)
			at := plane + row*strides[loops-2] + col*strides[loops-1]
			arrays[i].Data = a.Bytes[at*simd.Size(a.DType):]
			arrays[i].Stride = strides[loops-2]
			arrays[i].Scalar = strides[loops-1] == 0 && cols > 1
		}
		for i := range temporaries {
			temporaries[i] = simd.Block{Data: r.temporaries.Of(worker)[i*chainBytes:][:chainBytes], Stride: cols}
		}
		r.compute(views, rows, cols)
	}
}
