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

// chainBlock is how many elements go through a chain at a time, so that its
// inner values stay in the first-level cache.
const chainBlock = 1024

var chainName = work.KernelName("element-wise")

func chainKernel(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	op, ok := n.Op.(ops.Chain)
	if !ok {
		if !ops.CanLink(n) {
			return nil
		}
		op.Links = []ops.Link{{Op: n.Op, Args: ops.Sequence(len(n.In))}}
	}
	p := compileChain(op, n.In)
	return &backend.Kernel{
		Name: chainName, Reads: block.AllStrided, Writes: ops.Pitched, Aliases: backend.AnyInput,
		New: func() backend.Runner { return &chain{program: p} },
	}
}

// program is a chain as instructions on blocks. The operands are the inputs, the
// output, and then temporaries.
type program struct {
	instructions     []instruction
	inputs, operands int
}

type instruction struct {
	op        graph.Op // a Unary, a conversion, a Binary with no kernel, or nil for fn
	fn        simd.BinaryFn
	dst, a, b int
	scale     int // of a quantisation, whose zero point is b
}

func compileChain(op ops.Chain, in []*graph.Value) program {
	inputs := len(in)
	p := program{inputs: inputs, operands: inputs + 1}
	var free []int
	temporary := func() (operand int) {
		if len(free) == 0 {
			p.operands++
			return p.operands - 1
		}
		operand = free[len(free)-1]
		free = free[:len(free)-1]
		return operand
	}
	operandOf := ops.Sequence(inputs)
	for i, link := range op.Links {
		args, dst := ops.Permute(operandOf, link.Args), inputs
		if i < len(op.Links)-1 {
			dst = temporary()
		}
		next := instruction{op: link.Op, dst: dst, a: args[0], b: args[len(args)-1], scale: args[len(args)/2]}
		if fn, ok := binaryKernels[link.Op]; ok {
			next.op, next.fn = nil, fn
		} else if link.Op == (ops.Where{}) {
			yes, no := temporary(), temporary()
			p.instructions = append(p.instructions,
				instruction{fn: simd.Keep, dst: yes, a: args[1], b: args[0]},
				instruction{fn: simd.Drop, dst: no, a: args[2], b: args[0]})
			next = instruction{fn: simd.Add, dst: dst, a: yes, b: no}
			free = append(free, yes, no)
		} else if widens(link.Op) && (next.a > inputs || in[next.a].DType == tensor.Bool) {
			next.op = ops.Unary{}
		}
		p.instructions = append(p.instructions, next)
		operandOf = append(operandOf, dst)
		for _, arg := range link.Args {
			reads := func(later ops.Link) bool { return slices.Contains(later.Args, arg) }
			needed := slices.ContainsFunc(op.Links[i+1:], reads)
			if arg >= inputs && !needed && !slices.Contains(free, operandOf[arg]) {
				free = append(free, operandOf[arg])
			}
		}
	}
	return p
}

// operand is a block of floats, or else of another type's bytes.
type operand struct {
	simd.Operand
	dtype tensor.DType
	bytes []byte
}

// chain runs a program over blocks of the two innermost loops of its result.
type chain struct {
	program
	// sizes are the loops, with at least two; strides has a row of as many for
	// each input, and one for the output.
	sizes, strides       []int
	blockRows, blockCols int
	blocks, parts        int
	views                []operand // the operands, for each worker
	booleans             bool      // some input is

	call        *ops.Call
	temporaries work.PerWorker[float32]
}

func (r *chain) Bind(c *ops.Call) {
	r.mergeLoops(c)
	rows, cols := r.sizes[len(r.sizes)-2], r.sizes[len(r.sizes)-1]
	r.blockCols = min(generic.RoundUp(work.Evenly(cols, chainBlock), 16), cols)
	r.blockRows = min(chainBlock/r.blockCols, rows)
	perPlane := generic.CeilDiv(rows, r.blockRows) * generic.CeilDiv(cols, r.blockCols)
	r.blocks = graph.Size(r.sizes[:len(r.sizes)-2]) * perPlane
	r.parts = work.Split(c.Workspace, r.blocks, r.blockRows*r.blockCols*len(r.instructions), work.MinElements)
	r.booleans = slices.ContainsFunc(c.In, func(a *graph.Array) bool { return a.DType == tensor.Bool })
	if n := min(r.parts, 2); len(r.views) < n*r.operands {
		// The gap keeps workers off each other's cache lines.
		r.views = make([]operand, r.operands+(n-1)*c.Team.Size()*(r.operands+viewGap))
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
	if r.booleans || r.operands > r.inputs+1 {
		r.temporaries = work.NewPerWorker[float32](c.Workspace, r.operands*chainBlock)
	}
	c.Team.For(r.parts, r)
}

func (r *chain) Do(worker, part int) {
	loops := len(r.sizes)
	height, width := r.sizes[loops-2], r.sizes[loops-1]
	down := generic.CeilDiv(height, r.blockRows)
	across := generic.CeilDiv(width, r.blockCols)
	views := r.views[worker*(r.operands+viewGap):][:r.operands]
	for unit, end := parallel.Share(r.blocks, r.parts, part); unit < end; unit++ {
		row := unit / across % down * r.blockRows
		col := unit % across * r.blockCols
		rows := min(r.blockRows, height-row)
		cols := min(r.blockCols, width-col)
		for i := range views {
			if i > r.inputs {
				views[i].Operand = simd.Operand{Data: r.temporaries.Of(worker)[i*chainBlock:], Stride: cols}
				continue
			}
			strides := r.strides[i*loops:][:loops]
			plane := block.BatchOffset(unit/across/down, r.sizes[:loops-2], strides)
			at := plane + row*strides[loops-2] + col*strides[loops-1]
			a, view := r.call.Out[0], &views[i]
			if i < r.inputs {
				a = r.call.In[i]
			}
			view.Stride = strides[loops-2]
			view.Scalar = strides[loops-1] == 0 && cols > 1
			view.dtype = a.DType
			switch a.DType {
			case tensor.Float32:
				view.Data = a.Floats()[at:]
			case tensor.Bool:
				widenBooleans(&view.Operand, r.temporaries.Of(worker)[i*chainBlock:], a.Bytes[at:], rows, cols)
			default:
				view.bytes = a.Bytes[at*a.DType.Bits()/8:]
			}
		}
		r.compute(views, rows, cols)
	}
}

// widenBooleans points an operand, which has the strides of src, at a copy as floats.
func widenBooleans(o *simd.Operand, dst []float32, src []byte, rows, cols int) {
	if o.Scalar {
		cols = 1
	}
	for row := range rows {
		for i, truth := range src[row*o.Stride:][:cols] {
			dst[row*cols+i] = float32(truth)
		}
	}
	o.Data, o.Stride = dst, cols
}

func (p *program) compute(views []operand, rows, cols int) {
	for _, next := range p.instructions {
		y := views[next.dst].Operand
		a := views[next.a].Operand
		b := views[next.b].Operand
		switch op := next.op.(type) {
		case ops.Unary:
			if a.Scalar {
				a = block.Spread(y, a, rows, cols)
			}
			block.Unary(op, y.Data, y.Stride, a.Data, a.Stride, rows, cols)
		case ops.Binary:
			slowBinary(op, y, a, b, rows, cols)
		case nil:
			block.Binary(next.fn, y, a, b, rows, cols)
		case ops.Cast:
			convert(&views[next.dst], &views[next.a], 1, 0, rows, cols)
		default:
			zero := float32(views[next.b].bytes[0])
			if views[next.b].dtype == tensor.Int8 {
				zero = float32(int8(views[next.b].bytes[0]))
			}
			convert(&views[next.dst], &views[next.a], views[next.scale].Data[0], zero, rows, cols)
		}
	}
}

// binaryKernels takes booleans to be 0 and 1.
var binaryKernels = map[graph.Op]simd.BinaryFn{
	ops.Add: simd.Add, ops.Sub: simd.Sub, ops.Mul: simd.Mul, ops.Div: simd.Div,
	ops.Max: simd.Max, ops.Min: simd.Min, ops.PRelu: simd.PRelu,
	ops.And: simd.Mul, ops.Or: simd.Max, ops.Xor: simd.NotEqual,
	ops.Equal: simd.Equal, ops.NotEqual: simd.NotEqual, ops.Less: simd.Less, ops.LessOrEqual: simd.LessOrEqual,
}

// slowBinary applies an operator that has no kernel.
func slowBinary(op ops.Binary, y, a, b simd.Operand, rows, cols int) {
	at := func(o simd.Operand, row, col int) float64 {
		if o.Scalar {
			col = 0
		}
		return float64(o.Data[row*o.Stride+col])
	}
	for row := range rows {
		for col := range cols {
			y.Data[row*y.Stride+col] = float32(op.At(at(a, row, col), at(b, row, col)))
		}
	}
}

func widens(op graph.Op) bool {
	cast, ok := op.(ops.Cast)
	return ok && cast.To == tensor.Float32
}
