package compile

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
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
		j := expertJoiner{Builder: b, compiler: c, choices: b.Reshape(choices, -1), joined: map[value]joining{}}
		inputs := generic.Map(mixture.Experts, func(e *graph.Graph) value { return e.Inputs[0] })
		j.note(inputs, b.Op(ops.Flatten{Axis: 2}, repeated))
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
	joined   map[value]joining // by the first expert's values
}

// joining is a value of each expert, and what stands for them, or nil.
type joining struct {
	alike []value
	joint value
}

func (j *expertJoiner) note(alike []value, joint value) { j.joined[alike[0]] = joining{alike, joint} }

// join returns what stands for a value that each expert has, or nil if they are not alike.
func (j *expertJoiner) join(alike []value) value {
	first := alike[0]
	if first.Constant != nil {
		return generic.Pick(areOneConstant(alike), first, nil)
	}
	if _, isKnown := j.joined[first]; !isKnown && haveOneOperator(alike) {
		j.joinNodes(alike)
	}
	known := j.joined[first]
	return generic.Pick(slices.Equal(known.alike, alike), known.joint, nil)
}

// joinNodes notes what stands for the outputs of the nodes that make some values, if anything can.
func (j *expertJoiner) joinNodes(alike []value) {
	first := alike[0].Node
	j.note(alike, nil)
	if product, ok := first.Op.(ops.MatMul); ok && product.TransposeB {
		if x := j.join(inputOfEach(alike, 0)); x != nil && x.Rank() == 2 {
			j.note(alike, j.multiply(x, inputOfEach(alike, 1)))
		}
		return
	}
	var in []value
	for i := range first.In {
		in = append(in, j.join(inputOfEach(alike, i)))
	}
	if slices.Contains(in, nil) {
		return
	}
	for i, joint := range j.Node(first.Op, in...) {
		j.note(generic.Map(alike, func(v value) value { return v.Node.Out[i] }), joint)
	}
}

func areOneConstant(values []value) bool {
	first := values[0]
	differs := func(v value) bool {
		return v.Data == nil || !haveOneType(v, first) || !bytes.Equal(v.Data.Bytes, first.Data.Bytes)
	}
	return !slices.ContainsFunc(values, differs)
}

func haveOneType(a, b value) bool { return a.DType == b.DType && graph.EqualDims(a.Dims, b.Dims) }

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
			if op.To != tensor.Float32 { // which may round
				return nil
			}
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
	differs := func(v value) bool { return v.Constant == nil || v.Rank() != 2 || !haveOneType(v, first) }
	hasKernel := encoding.Format != 0 ||
		slices.Contains([]tensor.DType{tensor.Float32, tensor.Float16, tensor.BFloat16}, first.DType)
	if !hasKernel || slices.ContainsFunc(matrices, differs) {
		return nil
	}
	encoding.DType = first.DType
	op := ops.ChosenProduct{Experts: len(matrices), Weights: encoding}
	return j.Op(op, x, graph.Stacked(matrices, j.compiler.budget), j.choices)
}
