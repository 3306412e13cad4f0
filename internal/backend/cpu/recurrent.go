package cpu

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

func recurrentKernel(n *graph.Node, s *backend.Setup) *backend.Kernel {
	op := n.Op.(ops.Recurrent)
	if op.Peepholes || op.Coupled || op.Clip != 0 {
		return nil
	}
	w := gemm.NewWeights(s, n.In[1], gates{op.Cell.Gates()})
	return &backend.Kernel{
		Name: work.KernelName("recurrent"), Reads: []ops.Access{ops.Dense, w.Access()},
		New: func() backend.Runner { return &recurrent{op: op, weights: w} },
	}
}

// gates is the form of recurrent weights: a matrix for each gate.
type gates struct{ count int }

func (g gates) Size(dims []int) int { return g.count * gemm.PackedSize(dims[1], dims[1]) }

func (g gates) Pack(dst []float32, w *graph.Array) {
	n := w.Dims[1]
	for gate := range g.count {
		gemm.Pack(dst[gate*gemm.PackedSize(n, n):], w.Floats()[gate*n*n:], n, n, n, true)
	}
}

// unitBand is the fewest hidden units that a worker takes. It is whole panels.
const unitBand = 64

// recurrent shares the hidden units of each step between the team, so each worker
// keeps its part of the weights in its own cache.
type recurrent struct {
	op      ops.Recurrent
	weights gemm.Weights

	hidden, wide, rows, parts int
	w, bias                   []float32
	// For the step in hand:
	x, h, next, cell, sums []float32
	backwards              bool
	// resetting is the first half of a step of a GRU that resets before its product.
	resetting bool
}

func (*recurrent) Bind(*ops.Call) {}

func (r *recurrent) Run(c *ops.Call) {
	steps := c.Out[0].Dims[0]
	batch := c.Out[0].Dims[1]
	y := c.Out[0].Floats()
	r.hidden = block.Width(c.Out[0])
	r.wide = block.Width(c.In[0])
	r.w = r.weights.Get(c)
	r.bias = c.In[2].Floats()
	r.sums = ops.Scratch[float32](c.Workspace, batch*r.wide)
	cells := ops.Scratch[float32](c.Workspace, batch*r.hidden)
	if r.op.Cell == ops.LSTM {
		cells = c.Out[2].Floats()
		copy(cells, c.In[4].Floats())
	}
	lengths := ops.Scratch[int64](c.Workspace, batch)
	if given := c.In[len(c.In)-1]; r.op.Lengths {
		graph.Widen(lengths, given.DType, given.Bytes)
		clear(y)
	}
	// Neighbours of one length go together.
	for row := 0; row < batch; row += r.rows {
		length := steps
		r.rows = batch - row
		if r.op.Lengths {
			length = ops.SequenceLength(lengths, row, steps)
			for r.rows = 1; row+r.rows < batch && lengths[row+r.rows] == lengths[row]; {
				r.rows++
			}
		}
		r.rows = min(r.rows, gemm.MaxRows)
		bands := generic.CeilDiv(r.hidden, unitBand)
		r.parts = min(work.Split(c.Workspace, bands, unitBand*r.wide*max(r.rows, 4), work.MinProducts), c.Team.Size())
		r.h = c.In[3].Floats()[row*r.hidden:]
		r.cell = cells[row*r.hidden:]
		for i := range length {
			at := i
			if r.op.Reverse {
				at = length - 1 - i
			}
			r.x = c.In[0].Floats()[(at*batch+row)*r.wide:]
			r.next = y[(at*batch+row)*r.hidden:]
			r.backwards = i%2 == 1
			r.resetting = r.op.Cell == ops.GRU && !r.op.ResetAfter
			if r.resetting {
				c.Team.For(r.parts, r)
			}
			r.resetting = false
			c.Team.For(r.parts, r)
			r.h = r.next
		}
		copy(c.Out[1].Floats()[row*r.hidden:], r.h[:r.rows*r.hidden])
	}
}

func (r *recurrent) Do(_, part int) {
	first, end := parallel.Share(generic.CeilDiv(r.hidden, unitBand), r.parts, part)
	first, end = first*unitBand, min(end*unitBand, r.hidden)
	u := units{r, first, end - first}
	gates := r.op.Cell.Gates()
	for i := range gates {
		// The weights used last are still in the cache.
		u.recur(generic.Pick(r.backwards, gates-1-i, i))
	}
	u.update()
}

// units is one worker's hidden units in the step in hand.
type units struct {
	*recurrent
	first, count int
}

func (u units) state(s []float32) simd.Operand {
	return simd.Operand{Data: s[u.first:], Stride: u.hidden}
}

func (u units) gate(s []float32, gate int) simd.Operand {
	return simd.Operand{Data: s[gate*u.hidden+u.first:], Stride: u.wide}
}

// The gates of a GRU, in the order of its weights.
const (
	updateGate = iota
	resetGate
	candidateGate
)

// recur sets a gate's sums to its product with the state, plus its input.
func (u units) recur(gate int) {
	isGRU := u.op.Cell == ops.GRU
	if isGRU && !u.op.ResetAfter && u.resetting != (gate == resetGate) {
		return // it belongs to the step's other half
	}
	p := gemm.Product{A: u.h, AStride: u.hidden, C: u.sums[gate*u.hidden:], CStride: u.wide}
	p.B = gemm.Packed(u.w[gate*gemm.PackedSize(u.hidden, u.hidden):], u.hidden, u.hidden)
	p.Epilogue.Bias = u.bias[gate*u.hidden:]
	p.Epilogue.Residual = u.x[gate*u.hidden:]
	p.Epilogue.ResidualPitch = u.wide
	if isGRU && gate == candidateGate {
		if u.op.ResetAfter {
			p.Epilogue.Residual = nil // the input is added after the reset
		} else {
			p.A = u.cell
		}
	}
	p.Run(u.rows, u.first, u.first+u.count)
}

func (u units) activate(which int, y, x simd.Operand) simd.Operand {
	block.Unary(u.op.Activations[which], y.Data, y.Stride, x.Data, x.Stride, u.rows, u.count)
	return y
}

// open returns a gate, activated.
func (u units) open(gate, activation int) simd.Operand {
	sums := u.gate(u.sums, gate)
	return u.activate(activation, sums, sums)
}

func (u units) set(y simd.Operand, fn simd.BinaryFn, a, b simd.Operand) simd.Operand {
	block.Binary(fn, y, a, b, u.rows, u.count)
	return y
}

// update takes the gates' sums to the next state.
func (u units) update() {
	h := u.state(u.h)
	next := u.state(u.next)
	cell := u.state(u.cell)
	switch {
	case u.op.Cell == ops.RNN:
		u.activate(0, next, u.gate(u.sums, 0))
	case u.op.Cell == ops.LSTM:
		input := u.open(0, 0)
		output := u.open(1, 0)
		forget := u.open(2, 0)
		candidate := u.open(3, 1)
		u.set(cell, simd.Add, u.set(cell, simd.Mul, cell, forget), u.set(input, simd.Mul, input, candidate))
		u.set(next, simd.Mul, output, u.activate(2, next, cell))
	case u.resetting:
		u.set(cell, simd.Mul, u.open(resetGate, 0), h) // a GRU has no other use for cell
	default:
		if u.op.ResetAfter {
			sums := u.gate(u.sums, candidateGate)
			remembered := u.set(sums, simd.Mul, u.open(resetGate, 0), sums)
			u.set(sums, simd.Add, remembered, u.gate(u.x, candidateGate))
		}
		update := u.open(updateGate, 0)
		candidate := u.open(candidateGate, 1)
		u.set(next, simd.Add, candidate, u.set(next, simd.Mul, update, u.set(next, simd.Sub, h, candidate)))
	}
}
