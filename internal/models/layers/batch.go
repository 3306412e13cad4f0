package layers

import (
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Batch is how the tokens of a graph are laid out. An architecture that asks it for all that
// depends on that gives a graph for each layout: [Padded], [Packed] and [Cached].
type Batch interface {
	// IDs returns the tokens. States have the same axes, and then the width.
	IDs() Value
	// TypeIDs adds the input that says which text of a pair each token is of.
	TypeIDs() Value
	// Positions returns a list that broadcasts to the tokens: the position of each in its text.
	Positions() Value
	// InLongerText returns booleans that broadcast to the tokens: whether each one's text has more than some length.
	InLongerText(m Module, length int) Value
	// Attend gives each query's weighted values. It takes heads, and joins them again.
	Attend(m Module, a Attention, q, k, v Value) Value
	// Wanted drops the states that no output needs. It is for when no layer is left to attend to them.
	Wanted(m Module, x Value) Value
}

// WholeTexts is a batch that holds every token of its texts, as an encoder needs.
type WholeTexts interface {
	Batch
	// First returns the state of each text's first token, which stands for them all.
	First(m Module, x Value) Value
	// Mean returns that of the states of each text's tokens.
	Mean(m Module, x Value) Value
	// Lengths returns a list that broadcasts to the tokens: the length of each one's text, with any padding.
	Lengths(m Module) Value
	// WantingLast returns the same batch, with one state wanted of each text. That is of the last token whose id
	// is not that of the padding, or else of the first.
	WantingLast(padding int) Batch
	// RunningSums adds up a number for each token, from the start of its text to the token itself.
	RunningSums(m Module, x Value) Value
}

// Attention is what architectures vary in it.
type Attention struct {
	// Scale multiplies the scores.
	Scale float64
	// Causal hides from a token those that follow it.
	Causal bool
	// Window, unless it is 0, hides the tokens that are so many positions away or more.
	Window int
	// SoftCap, unless it is 0, turns a scaled score s into SoftCap·tanh(s/SoftCap).
	SoftCap float64
	// Bias, if set, is [heads, 2·reach+1]. Each score gains the one at reach + key - query, or at the nearer end.
	Bias Value
	// Dropout is that of the weights, in a graph that has dropout.
	Dropout float64
}

// amongSequences applies the attention to the inputs of an [ops.SequenceAttention], which lack only the bias.
func (a Attention) amongSequences(m Module, paged bool, in ...Value) Value {
	op := ops.SequenceAttention{
		Scale: a.Scale, Causal: a.Causal, Window: a.Window, SoftCap: a.SoftCap, Biased: a.Bias != nil, Paged: paged,
	}
	if op.Biased {
		in = append(in, a.Bias)
	}
	return m.JoinHeads(m.Op(op, in...))
}

// UsualScale returns that of attention whose heads have some depth.
func UsualScale(depth int) float64 { return 1 / math.Sqrt(float64(depth)) }

// Bidirectional is an encoder's attention, for states of some width.
func Bidirectional(width, heads int) Attention { return Attention{Scale: UsualScale(width / heads)} }

// SplitHeads turns [..., heads·depth] into [..., heads, depth].
func (m Module) SplitHeads(x Value, heads int) Value {
	if Width(x)%heads != 0 {
		graph.Failf("a width of %d does not divide into %d heads", Width(x), heads)
	}
	return m.reshapeLast(x, 1, heads, Width(x)/heads)
}

// JoinHeads undoes [Module.SplitHeads].
func (m Module) JoinHeads(x Value) Value { return m.reshapeLast(x, 2, headsOf(x)*Width(x)) }

func headsOf(x Value) int { return x.Dims[x.Rank()-2].Int() }
