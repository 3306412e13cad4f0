package parity

import "github.com/skiff/skiff/internal/ops"

// CarriedKernels are [Kernels] for the operators that carry a state along sequences.
var CarriedKernels = map[string]func(*Case){"SequenceConv": (*Case).sequenceConv, "DeltaRule": (*Case).deltaRule}

// someOffsets returns those of a few sequences, and their numbers of sequences and tokens.
func (c *Case) someOffsets() (offsets value, sequences, tokens int) {
	ends := []int{0}
	for _, length := range listOf(c, 1+c.IntN(3), 0, 1, 1, 2, 3, 20) {
		tokens += length
		ends = append(ends, tokens)
	}
	return ops.Ints(ends...), len(ends) - 1, tokens
}

func (c *Case) sequenceConv() {
	offsets, sequences, tokens := c.someOffsets()
	taps, channels := oneOf(c, 1, 3, 4), oneOf(c, 1, 8, 45)
	before := c.Input(sequences, taps-1, channels)
	c.Output(c.Node(ops.SequenceConv{}, c.Input(tokens, channels), c.Weights(taps, channels), before, offsets)...)
}

func (c *Case) deltaRule() {
	offsets, sequences, tokens := c.someOffsets()
	groups, depth, width := oneOf(c, 1, 2), oneOf(c, 1, 8, 64), oneOf(c, 1, 8, 45, 128)
	heads := groups * oneOf(c, 1, 3)
	unit := func() value { return c.Scale(c.Input(tokens, groups, depth), 1/float64(depth)) }
	share := func() value { return c.Apply(ops.Sigmoid, c.Input(tokens, heads)) }
	matrices := c.Input(sequences, heads, depth, width)
	values := c.Input(tokens, heads, width)
	c.Output(c.Node(ops.DeltaRule{}, unit(), unit(), values, share(), share(), matrices, offsets)...)
}
