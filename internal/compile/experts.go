package compile

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// joinExperts has one graph do the work of all the experts of a mixture, with a row for each choice. A device then
// never waits for the host to learn what was chosen. It needs experts that differ only in the weights of products.
func (c *Compiler) joinExperts(g *graph.Graph) *graph.Graph {
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value {
		mixture, ok := n.Op.(ops.Mixture)
		if !ok || len(mixture.Experts) == 0 || n.In[0].Rank() != 2 {
			return nil
		}
		x, choices, shares := w.Value(n.In[0]), w.Value(n.In[1]), w.Value(n.In[2])
		perChoice := b.Concat(0, b.Shape(choices), b.Dim(x, 1))
		repeated := b.Op(ops.Expand{}, b.Unsqueeze(x, 1), perChoice)
		j := expertJoiner{Builder: b, compiler: c, choices: b.Reshape(choices, -1), joined: map[value]value{}}
		j.joined[mixture.Experts[0].Inputs[0]] = b.Op(ops.Flatten{Axis: 2}, repeated)
		results := j.join(generic.Map(mixture.Experts, func(e *graph.Graph) value { return e.Outputs[0].Value }))
		if results == nil {
			return nil
		}
		weighted := b.Mul(b.ReshapeTo(results, perChoice), b.Unsqueeze(shares, 2))
		return one(b.Squeeze(b.Reduce(ops.Sum, weighted, 1), 1))
	})
}

// expertJoiner walks back through all the experts in step.
type expertJoiner struct {
	*ops.Builder
	compiler *Compiler
	choices  value
	joined   map[value]value // by the first expert's values
}

// join returns what stands for a value that each expert has, or nil if they are not alike.
func (j *expertJoiner) join(alike []value) value {
	first := alike[0]
	switch {
	case j.joined[first] != nil:
		return j.joined[first]
	case first.Constant != nil:
		differs := func(v value) bool { return v.Data == nil || !bytes.Equal(v.Data.Bytes, first.Data.Bytes) }
		return generic.Pick(first.Data == nil || slices.ContainsFunc(alike, differs), nil, first)
	case !haveOneOperator(alike):
		return nil
	}
	if product, ok := first.Node.Op.(ops.MatMul); ok && product.TransposeB {
		if x := j.join(inputOfEach(alike, 0)); x != nil && x.Rank() == 2 {
			j.joined[first] = j.multiply(x, inputOfEach(alike, 1))
		}
		return j.joined[first]
	}
	var in []value
	for i := range first.Node.In {
		in = append(in, j.join(inputOfEach(alike, i)))
	}
	if slices.Contains(in, nil) {
		return nil
	}
	for i, v := range j.Node(first.Node.Op, in...) {
		j.joined[first.Node.Out[i]] = v
	}
	return j.joined[first]
}

func haveOneOperator(values []value) bool {
	first := values[0].Node
	differs := func(v value) bool {
		return v.Node == nil || !reflect.DeepEqual(v.Node.Op, first.Op) || len(v.Node.In) != len(first.In) ||
			slices.Index(v.Node.Out, v) != slices.Index(first.Out, values[0])
	}
	return first != nil && !slices.ContainsFunc(values, differs)
}

func inputOfEach(values []value, input int) []value {
	return generic.Map(values, func(v value) value { return v.Node.In[input] })
}

// multiply returns the product of x by each row's own of some matrices, or nil.
// They may be widened, decoded, or stacked from parts, so long as they all are.
func (j *expertJoiner) multiply(x value, matrices []value) value {
	var encoding ops.Encoding
	if haveOneOperator(matrices) {
		switch op := matrices[0].Node.Op.(type) {
		case ops.Cast:
			return j.multiply(x, inputOfEach(matrices, 0))
		case ops.Concat:
			var parts []value
			for i := range matrices[0].Node.In {
				parts = append(parts, j.multiply(x, inputOfEach(matrices, i)))
			}
			if op.Axis != 0 || slices.Contains(parts, nil) {
				return nil
			}
			return j.Concat(-1, parts...)
		case ops.DecodeBlocks:
			encoding.Format, matrices = op.Format, inputOfEach(matrices, 0)
		}
	}
	first := matrices[0]
	differs := func(v value) bool {
		return v.Constant == nil || v.Rank() != 2 || v.DType != first.DType || !graph.EqualDims(v.Dims, first.Dims)
	}
	if slices.ContainsFunc(matrices, differs) || encoding.Format == 0 && !first.DType.IsFloat() {
		return nil
	}
	encoding.DType = first.DType
	op := ops.ChosenProduct{Experts: len(matrices), Weights: encoding}
	return j.Op(op, x, graph.Stacked(matrices, j.compiler.budget), j.choices)
}
