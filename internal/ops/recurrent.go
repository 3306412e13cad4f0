package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Cell is a kind of recurrent cell.
type Cell uint8

// The cells, with the order of their gates.
const (
	RNN  Cell = iota
	GRU       // update, reset, candidate
	LSTM      // input, output, forget, candidate
)

// Gates returns how many gates the cell has.
func (c Cell) Gates() int { return [...]int{1, 3, 4}[c] }

// Recurrent runs a cell over time, in one direction. The products of the inputs
// come ready made, so that one MatMul can do them for all steps. Its inputs are
//
//	those products, with their bias  [steps, batch, gates·hidden]
//	the recurrent weights            [gates·hidden, hidden]
//	the recurrent bias               [gates·hidden]
//	the first hidden state           [batch, hidden]
//	for an LSTM, the first cell      [batch, hidden]
//	if Peepholes, their weights      [3·hidden]
//	if Lengths, those of the batch   [batch]
//
// Its outputs are every hidden state (zero past a sequence's length), the last
// hidden state and, for an LSTM, the last cell.
type Recurrent struct {
	Cell Cell
	// Activations are those of the gates, the candidate and an LSTM's output.
	// An RNN has only the first.
	Activations [3]Unary
	// Clip bounds the inputs of the gates' and the candidate's activations, unless it is 0.
	Clip    float64
	Reverse bool
	// ResetAfter applies a GRU's reset gate after the recurrent product.
	ResetAfter bool
	// Coupled makes an LSTM's forget gate one minus its input gate.
	Coupled            bool
	Peepholes, Lengths bool
}

func (o Recurrent) Name() string { return [...]string{"RNN", "GRU", "LSTM"}[o.Cell] }

func (o Recurrent) Infer(r *graph.Rule) {
	states := generic.Pick(o.Cell == LSTM, 2, 1)
	inputs := 3 + states + generic.Pick(o.Peepholes, 1, 0) + generic.Pick(o.Lengths, 1, 0)
	r.Tensors(inputs, inputs)
	dtype := needFloat(r.In[0].DType)
	r.Declare(slices.Repeat([]tensor.DType{dtype}, 1+states)...)
	if !r.Ranked(0, 1) {
		return
	}
	x, w := r.Dims(0), r.Dims(1)
	if len(x) != 3 || len(w) != 2 {
		graph.Failf("the input is %v and the weights are %v, want ranks 3 and 2", r.In[0], r.In[1])
	}
	batch, hidden := x[1], w[1]
	wide := hidden.Mul(graph.Int(o.Cell.Gates()))
	state := []graph.Dim{batch, hidden}
	want := [][]graph.Dim{{x[0], batch, wide}, {wide, hidden}, {wide}, state, state}[:3+states]
	if o.Peepholes {
		want = append(want, []graph.Dim{hidden.Mul(graph.Int(3))})
	}
	if o.Lengths {
		want = append(want, []graph.Dim{batch})
	}
	r.Shape(0, []graph.Dim{x[0], batch, hidden})
	for i := range states {
		r.Shape(1+i, state)
	}
	if !r.Ranked() {
		return
	}
	for i, dims := range want {
		typed := generic.Pick(o.Lengths && i == inputs-1, r.In[i].DType.IsInteger(), r.In[i].DType == dtype)
		if !typed || !graph.MayEqual(r.Dims(i), dims) {
			graph.Failf("operand %d is %v, want the shape %s", i, r.In[i], graph.FormatDims(dims))
		}
	}
}

func (o Recurrent) Run(c *Call) {
	steps := c.Out[0].Dims[0]
	batch := c.Out[0].Dims[1]
	hidden := c.Out[0].Dims[2]
	wide := o.Cell.Gates() * hidden
	x := load[float64](c, c.In[0])
	s := cellState{
		Recurrent: o, weights: load[float64](c, c.In[1]), bias: load[float64](c, c.In[2]),
		peepholes: make([]float64, 3*hidden), sums: make([]float64, wide),
	}
	h := slices.Clone(load[float64](c, c.In[3]))
	cell := make([]float64, batch*hidden)
	if o.Cell == LSTM {
		copy(cell, load[float64](c, c.In[4]))
	}
	if o.Peepholes {
		s.peepholes = load[float64](c, c.In[generic.Pick(o.Cell == LSTM, 5, 4)])
	}
	produce(c, c.Out[0], func(y []float64) {
		clear(y)
		for row := range batch {
			length := steps
			if o.Lengths {
				length = SequenceLength(load[int64](c, c.In[len(c.In)-1]), row, steps)
			}
			for i := range length {
				at := generic.Pick(o.Reverse, length-1-i, i)*batch + row
				s.step(x[at*wide:][:wide], h[row*hidden:][:hidden], cell[row*hidden:][:hidden])
				copy(y[at*hidden:], h[row*hidden:][:hidden])
			}
		}
	})
	for i, state := range [][]float64{h, cell}[:len(c.Out)-1] {
		graph.Narrow(c.Out[1+i].Bytes, c.Out[0].DType, state)
	}
}

// SequenceLength returns one of the lengths of a batch, or fails if it is out of range.
func SequenceLength(lengths []int64, row, steps int) int {
	if lengths[row] < 0 || lengths[row] > int64(steps) {
		graph.Failf("sequence %d has length %d, but there are %d steps", row, lengths[row], steps)
	}
	return int(lengths[row])
}

type cellState struct {
	Recurrent
	weights, bias, peepholes, sums []float64
}

func (s *cellState) activate(which int, x float64) float64 {
	if s.Clip != 0 {
		x = min(max(x, -s.Clip), s.Clip)
	}
	return s.Activations[which].At(x)
}

// recur sets the sums from one on to the recurrent products with h.
func (s *cellState) recur(from int, h []float64) {
	for i := from; i < len(s.sums); i++ {
		s.sums[i] = s.bias[i] + dot(h, s.weights[i*len(h):])
	}
}

func (s *cellState) step(x, h, cell []float64) {
	n := len(h)
	s.recur(0, h)
	gate := func(which, i int) float64 { return x[which*n+i] + s.sums[which*n+i] }
	if s.Cell == GRU && !s.ResetAfter {
		for i := range h {
			cell[i] = s.activate(0, gate(1, i)) * h[i] // a GRU has no other use for cell
		}
		s.recur(2*n, cell)
	}
	for i := range h {
		switch s.Cell {
		case RNN:
			h[i] = s.activate(0, gate(0, i))
		case GRU:
			update := s.activate(0, gate(0, i))
			reset := generic.Pick(s.ResetAfter, s.activate(0, gate(1, i)), 1)
			h[i] = (1-update)*s.activate(1, x[2*n+i]+reset*s.sums[2*n+i]) + update*h[i]
		case LSTM:
			input := s.activate(0, gate(0, i)+s.peepholes[i]*cell[i])
			forget := generic.Pick(s.Coupled, 1-input, s.activate(0, gate(2, i)+s.peepholes[2*n+i]*cell[i]))
			cell[i] = forget*cell[i] + input*s.activate(1, gate(3, i))
			h[i] = s.activate(0, gate(1, i)+s.peepholes[n+i]*cell[i]) * s.Activations[2].At(cell[i])
		}
	}
}
