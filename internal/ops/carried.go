package ops

import (
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// The operators here go through sequences that are packed end to end, and carry a state along each. Their last
// inputs are the sequences' states so far, and their int64 offsets. Their outputs are a row for each token,
// and the states after the last tokens. So a sequence gives the same rows however it is cut into pieces.

// SequenceConv is a causal convolution of each channel by itself. Its inputs are the
// tokens [tokens, channels], the weights [taps, channels] with the token's own last, the
// tokens before [sequences, taps-1, channels], and the offsets.
type SequenceConv struct{}

func (SequenceConv) Infer(r *graph.Rule) {
	r.Tensors(4, 4)
	dtype := needFloat(r.In[0].DType)
	r.Declare(dtype, dtype)
	if !r.Ranked() {
		return
	}
	x := operandDims(r, 0, dtype, 2, "the tokens")
	weights := operandDims(r, 1, dtype, 2, "the weights")
	states := carriedStates(r, 3)
	agree(x[1], weights[1], "the channels of the tokens and the weights")
	agree(x[1], states[2], "the channels of the tokens and the states")
	agree(weights[0], states[1].Add(graph.Int(1)), "the taps, and the tokens before plus 1")
	r.ShapeLike(0, 0)
}

// carriedStates checks the last two inputs, gives the second output its shape, and returns that.
func carriedStates(r *graph.Rule, rank int) []graph.Dim {
	last := len(r.In) - 1
	states := operandDims(r, last-1, r.In[0].DType, rank, "the states")
	offsets := operandDims(r, last, tensor.Int64, 1, "the offsets")
	agree(offsets[0], states[0].Add(graph.Int(1)), "the offsets, and the states plus 1")
	r.Shape(1, states)
	return states
}

// CarriedOffsets returns the last input of such an operator, or fails if it does not fit the tokens.
func CarriedOffsets(c *Call) []int64 {
	offsets := memory.Cast[int64](c.In[len(c.In)-1].Bytes)
	checkOffsets(offsets, int64(c.In[0].Dims[0]), "tokens")
	return offsets
}

func (SequenceConv) Run(c *Call) {
	x, weights, before := load[float64](c, c.In[0]), load[float64](c, c.In[1]), load[float64](c, c.In[2])
	earlier, channels := c.In[2].Dims[1], c.In[2].Dims[2]
	offsets := CarriedOffsets(c)
	// at counts a sequence's tokens from the first of those before.
	at := func(sequence, token, channel int) float64 {
		if token < earlier {
			return before[(sequence*earlier+token)*channels+channel]
		}
		return x[(int(offsets[sequence])+token-earlier)*channels+channel]
	}
	produce(c, c.Out[0], func(y []float64) {
		clear(y)
		for sequence, first := range offsets[:len(offsets)-1] {
			rows := y[int(first)*channels : int(offsets[sequence+1])*channels]
			for i := range rows {
				for tap := range earlier + 1 {
					rows[i] += weights[tap*channels+i%channels] * at(sequence, i/channels+tap, i%channels)
				}
			}
		}
	})
	produce(c, c.Out[1], func(after []float64) {
		for i := range after {
			sequence := i / channels / earlier
			length := int(offsets[sequence+1] - offsets[sequence])
			after[i] = at(sequence, length+i/channels%earlier, i%channels)
		}
	})
}

// DeltaRule is the linear attention of "Gated Delta Networks" (Yang et al., 2024).
// Each head has a matrix S. For each token,
//
//	S ← decay·S
//	S ← S + k ⊗ rate·(v − k·S)
//	y = q·S
//
// Its inputs are q and k [tokens, groups, depth], v [tokens, heads, width], the decays and the rates [tokens, heads],
// the matrices [sequences, heads, depth, width], and the offsets. Neighbouring heads share a group's q and k.
type DeltaRule struct{}

func (DeltaRule) Infer(r *graph.Rule) {
	r.Tensors(7, 7)
	dtype := needFloat(r.In[0].DType)
	r.Declare(dtype, dtype)
	if !r.Ranked() {
		return
	}
	q := operandDims(r, 0, dtype, 3, "the queries")
	v := operandDims(r, 2, dtype, 3, "the values")
	states := carriedStates(r, 4)
	shapes := [][]graph.Dim{1: q, 2: {q[0], v[1], v[2]}, 3: v[:2], 4: v[:2], 5: {states[0], v[1], q[2], v[2]}}
	for input, want := range shapes {
		if want != nil && (r.In[input].DType != dtype || !graph.MayEqual(r.Dims(input), want)) {
			graph.Failf("input %d is %v, want %v%s", input, r.In[input], dtype, graph.FormatDims(want))
		}
	}
	groups, heads := q[1], v[1]
	if groups == graph.Int(0) || groups.IsConst() && heads.IsConst() && heads.Int()%groups.Int() != 0 {
		graph.Failf("%v heads cannot share %v groups", heads, groups)
	}
	r.ShapeLike(0, 2)
}

func (DeltaRule) Run(c *Call) {
	q, k, v := load[float64](c, c.In[0]), load[float64](c, c.In[1]), load[float64](c, c.In[2])
	decays, rates := load[float64](c, c.In[3]), load[float64](c, c.In[4])
	dims, groups := c.In[5].Dims, c.In[0].Dims[1]
	heads, depth, width := dims[1], dims[2], dims[3]
	offsets := CarriedOffsets(c)
	step := func(y, matrix []float64, token, head int) {
		row, shared := token*heads+head, (token*groups+head/(heads/groups))*depth
		for j := range width {
			recalled := 0.0
			for i := range depth {
				matrix[i*width+j] *= decays[row]
				recalled += k[shared+i] * matrix[i*width+j]
			}
			y[row*width+j] = 0
			for i := range depth {
				matrix[i*width+j] += k[shared+i] * rates[row] * (v[row*width+j] - recalled)
				y[row*width+j] += q[shared+i] * matrix[i*width+j]
			}
		}
	}
	produce(c, c.Out[1], func(matrices []float64) {
		copy(matrices, load[float64](c, c.In[5]))
		produce(c, c.Out[0], func(y []float64) {
			for unit := range dims[0] * heads {
				graph.Check(c.Context.Err())
				for token := offsets[unit/heads]; token < offsets[unit/heads+1]; token++ {
					step(y, matrices[unit*depth*width:], int(token), unit%heads)
				}
			}
		})
	})
}
