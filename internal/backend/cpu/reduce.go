package cpu

import (
	"bytes"
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func reduceKernel(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	op, ok := n.Op.(ops.Reduce)
	if !ok {
		op = n.Op.(ops.CastReduce).Reduce
	}
	from, to := n.In[0].DType, n.Out[0].DType
	isExtreme := op.Fn == ops.Maximum || op.Fn == ops.Minimum
	switch {
	case !simd.Computes(from), !isExtreme && to == tensor.Bool, op.Fn == ops.Mean && !to.IsFloat():
		return nil
	case op.Fn == ops.Product && to == tensor.Float32: // which the definition keeps from overflowing on the way
		return nil
	}
	newRunner := func() backend.Runner { return &reduce{op: op, to: to} }
	return &backend.Kernel{Name: work.KernelName("reduce"), New: newRunner}
}

// A long axis is folded in chunks of a fixed length, and then the chunks' results
// are. That keeps sums accurate, and the same for any number of threads.
const (
	rowChunk    = 4096
	columnChunk = 256
)

// pass folds the middle axis of [outer, length, inner] to length chunks.
type pass struct{ outer, length, inner, chunk, chunks int }

type reduce struct {
	op     ops.Reduce
	to     tensor.DType
	passes []pass

	pass
	from         tensor.DType
	x, y         []byte
	count        int // of the terms of a mean, in its last pass, and otherwise 1
	units, parts int
	converted    work.PerWorker[byte]
}

func (r *reduce) Bind(c *ops.Call) {
	dims := slices.Clone(c.In[0].Dims)
	axes, _ := r.op.Axes(&c.Rule)
	r.passes = r.passes[:0]
	for end := len(dims); end > 0; end-- {
		start := end
		for start > 0 && (slices.Contains(axes, start-1) || dims[start-1] == 1) {
			start--
		}
		p := pass{
			outer: graph.Size(dims[:start]), length: graph.Size(dims[start:end]),
			inner: graph.Size(dims[end:]), chunk: columnChunk,
		}
		if p.inner == 1 {
			p.chunk = rowChunk
		}
		for ; p.length != 1; p.length = p.chunks {
			p.chunks = max(generic.CeilDiv(p.length, p.chunk), 1)
			r.passes = append(r.passes, p)
		}
		dims = slices.Replace(dims, start, end, 1)
		end = start
	}
}

func (r *reduce) Run(c *ops.Call) {
	if c.In[0].Size() == 0 {
		r.op.Run(c)
		return
	}
	r.x, r.from = c.In[0].Bytes, c.In[0].DType
	size := simd.Size(r.to)
	if len(r.passes) == 0 {
		block.Cast(c.Out[0].Bytes, r.to, r.x, r.from, c.In[0].Size())
	} else if r.from != r.to {
		r.converted = work.NewPerWorker[byte](c.Workspace, rowChunk*size)
	}
	for i, p := range r.passes {
		r.pass, r.count = p, 1
		r.y = c.Out[0].Bytes
		if i < len(r.passes)-1 {
			r.y = ops.Scratch[byte](c.Workspace, p.outer*p.chunks*p.inner*size)
		} else if r.op.Fn == ops.Mean {
			r.count = c.In[0].Size() / c.Out[0].Size()
		}
		r.units = p.outer * p.chunks * generic.CeilDiv(p.inner, r.band())
		r.parts = work.Split(c.Workspace, r.units, min(p.length, p.chunk)*min(p.inner, r.band()), 2*work.MinElements)
		c.Team.For(r.parts, r)
		r.x, r.from = r.y, r.to
	}
}

// inRegisters reports whether float32's own kernels serve, which keep a band of results in registers.
func (r *reduce) inRegisters() bool { return r.from == tensor.Float32 && r.to == tensor.Float32 }

// band is how many columns are folded at a time.
func (r *reduce) band() int { return generic.Pick(r.inRegisters(), 256, 2048) }

func (r *reduce) Do(worker, part int) {
	bands := generic.CeilDiv(r.inner, r.band())
	for unit, end := parallel.Share(r.units, r.parts, part); unit < end; unit++ {
		result, col := unit/bands, unit%bands*r.band()
		start := result % r.chunks * r.chunk
		length := min(r.chunk, r.length-start)
		x := r.x[((result/r.chunks*r.length+start)*r.inner+col)*simd.Size(r.from):]
		y := r.y[(result*r.inner+col)*simd.Size(r.to):]
		if r.inner > 1 {
			r.foldColumns(worker, y, x, length, min(r.band(), r.inner-col))
			continue
		}
		rows := 1
		if r.chunks == 1 {
			rows = min(end-unit, generic.Pick(r.from == r.to, work.BlockFloats, rowChunk)/length)
			unit += rows - 1
		}
		r.foldRows(worker, y, x, rows, length)
	}
}

func (r *reduce) foldRows(worker int, y, x []byte, rows, cols int) {
	if r.inRegisters() {
		k := simd.Reduce{
			Fold: block.Folds[r.op.Fn], Rows: rows, Cols: cols,
			X: memory.Cast[float32](x), XStride: cols, Scale: 1 / float32(r.count), Y: memory.Cast[float32](y),
		}
		k.Run()
		return
	}
	if r.from == tensor.Bool && r.to == tensor.Int64 && r.op.Fn == ops.Sum && cols >= 32 {
		for row := range rows {
			memory.Cast[int64](y)[row] = int64(bytes.Count(x[row*cols:][:cols], []byte{1}))
		}
		return
	}
	terms := r.terms(worker, x, rows, cols, cols)
	k := simd.Total{Fn: r.op.Fn.Step(), Type: r.to, Rows: rows, Cols: cols, X: terms.Data, XStride: cols, Y: y}
	k.Run()
	r.divide(y, rows)
}

func (r *reduce) foldColumns(worker int, y, x []byte, rows, cols int) {
	if r.inRegisters() {
		k := simd.Window{
			Fold: block.Folds[r.op.Fn], Channels: cols, Rows: 1, Cols: rows, Pixels: 1,
			X: memory.Cast[float32](x), XCol: r.inner, Scale: 1 / float32(r.count), Y: memory.Cast[float32](y),
		}
		k.Run()
		return
	}
	copy(y, r.terms(worker, x, 1, cols, 0).Data[:cols*simd.Size(r.to)])
	results := simd.Block{Data: y}
	for row, step := 1, rowChunk/cols; row < rows; row += step {
		k := simd.Blocks{Type: r.to, Rows: min(step, rows-row), Cols: cols, A: results, Y: results}
		k.B = r.terms(worker, x[row*r.inner*simd.Size(r.from):], k.Rows, cols, r.inner)
		block.Zip(r.op.Fn.Step(), &k)
	}
	r.divide(y, cols)
}

// terms returns a block of the input in the type of the result.
func (r *reduce) terms(worker int, x []byte, rows, cols, stride int) simd.Block {
	given := simd.Block{Data: x, Stride: stride}
	if r.from == r.to {
		return given
	}
	k := simd.Cast{To: r.to, Blocks: simd.Blocks{Type: r.from, Rows: rows, Cols: cols, A: given}}
	k.Y = simd.Block{Data: r.converted.Of(worker), Stride: cols}
	k.Run()
	return k.Y
}

// divide makes means of some sums.
func (r *reduce) divide(y []byte, sums int) {
	switch {
	case r.count == 1:
	case r.to == tensor.Float32:
		divideAll(memory.Cast[float32](y)[:sums], float32(r.count))
	default:
		divideAll(memory.Cast[float64](y)[:sums], float64(r.count))
	}
}

func divideAll[T float32 | float64](sums []T, count T) {
	for i := range sums {
		sums[i] /= count
	}
}
