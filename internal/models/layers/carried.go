package layers

import (
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// A carrier is a [Batch] along whose texts a layer can carry a recurrent state.
type carrier interface {
	// sequences returns the offsets between the texts, once their tokens are in one list.
	sequences(m Module) Value
	// carry gives step the texts' states so far, each of some dimensions, and takes from it the next.
	carry(m Module, dims []int, step func(states Value) (next Value))
}

// stateName ends the names of the inputs and outputs of [Cached] that are recurrent states.
const stateName = "recurrent_state"

// IsState reports whether an output of [Cached] is recurrent states, and not pages.
func IsState(name string) bool { return strings.HasSuffix(name, stateName) }

func (b Packed) sequences(Module) Value { return b.offsets }

func (b Packed) carry(m Module, dims []int, step func(Value) Value) {
	step(zeroStates(m, m.Sub(m.Dim(b.offsets, 0), ops.Ints(1)), dims))
}

func (b Padded) sequences(m Module) Value {
	return m.Mul(m.UpTo(m.Add(m.Dim(b.ids, 0), ops.Ints(1))), m.Dim(b.ids, 1))
}

func (b Padded) carry(m Module, dims []int, step func(Value) Value) {
	step(zeroStates(m, m.Dim(b.ids, 0), dims))
}

func (Cached) carry(m Module, dims []int, step func(Value) Value) {
	name := m.In(stateName).Origin
	before := m.Input(name, tensor.Float32, slices.Insert(graph.Dims(dims), 0, graph.Named("texts"))...)
	m.Output(name, step(before))
}

func zeroStates(m Module, texts Value, dims []int) Value {
	return m.Op(ops.Expand{}, ops.Scalar(tensor.Float32, 0), m.Concat(0, texts, ops.Ints(dims...)))
}

// ZeroPadding gives zeros to the tokens that are padding, so that they add nothing to a recurrent state.
func (m Module) ZeroPadding(b Batch, x Value) Value {
	padded, isPadded := b.(Padded)
	if !isPadded {
		return x
	}
	mask := m.Unsqueeze(m.Squeeze(padded.mask, 1, 2), -1)
	return m.Where(m.Op(ops.Equal, mask, ops.Like(mask, 0)), x, ops.Like(x, 0))
}

// recur applies an operator that carries a state of some dimensions. Its result has the shape of like.
func (m Module) recur(b Batch, op graph.Op, dims []int, like Value, in ...Value) (y Value) {
	texts := b.(carrier)
	texts.carry(m, dims, func(states Value) Value {
		out := m.Node(op, append(in, states, texts.sequences(m))...)
		y = out[0]
		return out[1]
	})
	if y.Rank() == like.Rank() {
		return y
	}
	return m.ReshapeTo(y, m.Shape(like))
}

// inOneList joins the axes that count tokens, before some last ones.
func (m Module) inOneList(x Value, last int) Value {
	if x.Rank() == last+1 {
		return x
	}
	dims, _ := graph.Numbers(x.Dims[x.Rank()-last:])
	return m.Reshape(x, slices.Insert(dims, 0, -1)...)
}

// CausalConv is PyTorch's Conv1d with a group for each channel, over each token and those before it in its text.
func (m Module) CausalConv(b Batch, x Value, taps int, biased bool) Value {
	channels := Width(x)
	weights := m.Transpose(m.Reshape(m.Weight("weight", channels, 1, taps), channels, taps), 1, 0)
	y := m.recur(b, ops.SequenceConv{}, []int{taps - 1, channels}, x, m.inOneList(x, 1), weights)
	if !biased {
		return y
	}
	return m.Add(y, m.Weight("bias", channels))
}

// DeltaRule is [ops.DeltaRule]. It takes heads, and gives them.
func (m Module) DeltaRule(b Batch, q, k, v, decays, rates Value) Value {
	matrices := []int{headsOf(v), Width(k), Width(v)}
	return m.recur(b, ops.DeltaRule{}, matrices, v,
		m.inOneList(q, 2), m.inOneList(k, 2), m.inOneList(v, 2), m.inOneList(decays, 1), m.inOneList(rates, 1))
}
