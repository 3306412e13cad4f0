package compile

import (
	"fmt"
	"hash/maphash"
	"reflect"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

const (
	// smallBytes is the size up to which a constant is held in memory.
	smallBytes = 64 << 10
	// A constant may be folded into one this many times larger, or of up to
	// growthFloor bytes.
	maxGrowth   = 16
	growthFloor = 1 << 20
	// maxCost bounds the recipe of a deferred constant.
	maxCost = 16
	// flopsPerByte of the budget bounds the products that one compilation folds, which cannot be cancelled.
	flopsPerByte = 16
)

// fold computes what depends on constants alone, turns arithmetic on shapes into
// formulas, applies the simplifications and merges nodes that are the same.
func (c *compiler) fold(g *graph.Graph) *graph.Graph {
	seen := twins{seed: maphash.MakeSeed(), nodes: map[uint64][]*graph.Node{}}
	absorbed := absorbedTransposes(g)
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, old *graph.Node) []value {
		if absorbed[old] {
			return nil
		}
		in := w.Values(old.In)
		for i, v := range in {
			in[i] = c.canonical(v)
		}
		n := old
		if !slices.Equal(in, old.In) {
			n = graph.NewNode(old.Origin, old.Op, in...)
		}
		for _, try := range []func(*ops.Builder, *graph.Node) []value{c.foldConstants, foldShapes, foldBranch, simplify} {
			if out := try(b, n); out != nil {
				return out
			}
		}
		return seen.first(n).Out
	})
}

// absorbedTransposes finds those of weights that only products read. Folding one
// would copy the weights, where each product can take them as they are.
func absorbedTransposes(g *graph.Graph) map[*graph.Node]bool {
	absorbed := map[*graph.Node]bool{}
	for _, n := range g.Nodes {
		for i, v := range n.In {
			if swapsLastAxes(v) && v.Node.In[0].Constant != nil {
				_, multiplies := n.Op.(ops.MatMul)
				so, seen := absorbed[v.Node]
				absorbed[v.Node] = multiplies && i == 1 && (so || !seen)
			}
		}
	}
	return absorbed
}

type constantKey struct {
	dtype      tensor.DType
	dims, data string
}

// canonical brings a small constant into memory, and makes equal ones one value.
func (c *compiler) canonical(v value) value {
	if v.Constant == nil {
		return v
	}
	if known, ok := c.loaded[v]; ok {
		return known
	}
	held := v
	if v.Data == nil && c.bytes(v) <= smallBytes {
		held = graph.Const(v.Constant.Load(c.budget))
	}
	if a := held.Data; a != nil && a.DType != tensor.String && a.Size() <= graph.MaxElems {
		key := constantKey{a.DType, fmt.Sprint(a.Dims), string(a.Bytes)}
		if c.constants[key] == nil {
			c.constants[key] = held
		}
		held = c.constants[key]
	}
	c.loaded[v] = held
	return held
}

func (c *compiler) bytes(v value) int {
	return graph.ByteSize(v.DType, ops.MustBeKnown(v.Type), c.budget)
}

func (c *compiler) foldConstants(_ *ops.Builder, n *graph.Node) (out []value) {
	if !ops.Foldable(n.Op) || slices.ContainsFunc(n.In, func(v value) bool { return v.Constant == nil }) {
		return nil
	}
	graph.Succeeds(func() { out = c.evaluate(n) })
	return out
}

func (c *compiler) evaluate(n *graph.Node) (out []value) {
	read, written, cost := 0, 0, 1
	for _, v := range n.In {
		read, cost = read+c.bytes(v), cost+v.Constant.Cost
	}
	for _, v := range n.Out {
		written += c.bytes(v)
	}
	if written > growthFloor && written/maxGrowth > read || !c.afford(n, read, written) {
		return nil
	}
	compute := func() []*graph.Array {
		in := make([]*graph.Array, len(n.In))
		for i, v := range n.In {
			in[i] = v.Constant.Load(c.budget)
		}
		return ops.Evaluate(n.Op, in, c.budget)
	}
	if written <= smallBytes || cost > maxCost || len(n.Out) > maxCost || n.Out[0].DType == tensor.String {
		for _, a := range compute() {
			out = append(out, graph.Const(a))
		}
		return out
	}
	_, relabels := n.Op.(ops.Relabeling)
	for i, v := range n.Out {
		out = append(out, graph.Deferred(v.DType, ops.MustBeKnown(v.Type), cost, func(dst []byte) error {
			if relabels {
				n.In[0].Constant.ReadInto(dst)
			} else {
				copy(dst, compute()[i].Bytes)
			}
			return nil
		}))
	}
	return out
}

// afford counts the work and the growth of a fold, unless all of them together would be too much.
func (c *compiler) afford(n *graph.Node, read, written int) bool {
	shapes := func(values []value) (arrays []*graph.Array) {
		for _, v := range values {
			arrays = append(arrays, &graph.Array{Dims: ops.MustBeKnown(v.Type)})
		}
		return arrays
	}
	flops, grown := c.flops+ops.Flops(n.Op, &ops.Call{In: shapes(n.In), Out: shapes(n.Out)}), c.grown
	if written > smallBytes {
		grown += max(written-read, 0)
	}
	if flops > flopsPerByte*float64(c.budget) || grown > int(c.budget) {
		return false
	}
	c.flops, c.grown = flops, grown
	return true
}

// foldShapes replaces a list whose elements are all known by a formula for it.
func foldShapes(b *ops.Builder, n *graph.Node) []value {
	v := n.Out[0]
	if len(n.Out) > 1 || v.Elems == nil || slices.Contains(v.Elems, graph.Unknown) {
		return nil
	}
	_, numeric := graph.Numbers(v.Elems)
	if _, folded := n.Op.(ops.Formula); folded && !numeric {
		return nil
	}
	return one(formula(b, v.DType, v.Rank() == 0, v.Elems))
}

// formula returns a value that holds elems.
func formula(b *ops.Builder, dtype tensor.DType, scalar bool, elems []graph.Dim) value {
	op := ops.Formula{DType: dtype, Scalar: scalar, Elems: elems}
	numbers := make([]int64, len(elems))
	for i, d := range elems {
		numbers[i] = d.Int64()
		d.Substitute(func(s graph.Source) graph.Dim {
			if !slices.Contains(op.Sources, s.Value) {
				op.Sources = append(op.Sources, s.Value)
			}
			return graph.Unknown
		})
	}
	switch {
	case op.Sources != nil:
		return b.Op(op, op.Sources...)
	case scalar:
		return ops.Filled(dtype, numbers)
	}
	return ops.Filled(dtype, numbers, len(numbers))
}

// foldBranch inlines the branch that an If is known to take.
func foldBranch(_ *ops.Builder, n *graph.Node) []value {
	op, ok := n.Op.(ops.If)
	if !ok {
		return nil
	}
	condition, known := n.In[0].Ints()
	switch {
	case !known:
		return nil
	case condition[0] != 0:
		return graph.Inline(op.Then, n.In[1:])
	}
	return graph.Inline(op.Else, n.In[1:])
}

// twins finds nodes that apply one operator to the same values.
type twins struct {
	seed  maphash.Seed
	nodes map[uint64][]*graph.Node
}

// maxTwins bounds the search among nodes that differ in their attributes alone.
const maxTwins = 16

func (t twins) first(n *graph.Node) *graph.Node {
	switch n.Op.(type) {
	case ops.Opaque, ops.Nested:
		return n
	}
	var h maphash.Hash
	h.SetSeed(t.seed)
	h.WriteString(graph.OpName(n.Op))
	for _, v := range n.In {
		maphash.WriteComparable(&h, v)
	}
	if op, ok := n.Op.(ops.Formula); ok {
		h.WriteString(graph.FormatDims(op.Elems))
	}
	others := t.nodes[h.Sum64()]
	for _, other := range others {
		if slices.Equal(other.In, n.In) && sameOp(other.Op, n.Op) {
			return other
		}
	}
	if len(others) < maxTwins {
		t.nodes[h.Sum64()] = append(others, n)
	}
	return n
}

func sameOp(a, b graph.Op) bool {
	x, isFormula := a.(ops.Formula)
	if y, ok := b.(ops.Formula); isFormula && ok {
		return x.DType == y.DType && x.Scalar == y.Scalar && graph.EqualDims(x.Elems, y.Elems) && slices.Equal(x.Sources, y.Sources)
	}
	return reflect.DeepEqual(a, b)
}
