package compile

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/exec"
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

// folder is what folding remembers.
type folder struct {
	budget memory.Budget
	host   *backend.Backend // nil if the graph is for a device
	// small has one value for all equal short constants, and loaded what stands for each constant.
	small  map[constantKey]value
	loaded map[value]value
	// evaluated has the nodes that were folded, and results what came of each.
	evaluated twins
	results   map[*graph.Node][]value
	// flops and grown, in bytes, are what folding has cost so far.
	flops float64
	grown int
}

func newFolder(config exec.Config) folder {
	return folder{
		budget:    config.Budget,
		host:      generic.Pick(config.Backend.Place.IsHost(), config.Backend, nil),
		small:     map[constantKey]value{},
		loaded:    map[value]value{},
		evaluated: newTwins(),
		results:   map[*graph.Node][]value{},
	}
}

// fold computes what depends on constants alone, turns arithmetic on shapes into
// formulas, applies the simplifications and merges nodes that are the same.
func (c *folder) fold(g *graph.Graph) *graph.Graph {
	seen := newTwins()
	absorbed := absorbedTransposes(g)
	ways := []func(*ops.Builder, *graph.Node) []value{c.foldConstants, foldShapes, foldBranch, simplify}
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
		for _, try := range ways {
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
				soFar, seen := absorbed[v.Node]
				absorbed[v.Node] = multiplies && i == 1 && (soFar || !seen)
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
func (c *folder) canonical(v value) value {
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
		if c.small[key] == nil {
			c.small[key] = held
		}
		held = c.small[key]
	}
	c.loaded[v] = held
	return held
}

func (c *folder) bytes(v value) int {
	return graph.ByteSize(v.DType, ops.MustBeKnown(v.Type), c.budget)
}

func (c *folder) foldConstants(_ *ops.Builder, n *graph.Node) []value {
	if !allConstant(n.In) || !ops.Foldable(n.Op) && !c.foldsTuned(n) {
		return nil
	}
	n = c.evaluated.first(n)
	if c.results[n] == nil {
		graph.Succeeds(func() { c.results[n] = c.evaluate(n) })
	}
	return c.results[n]
}

func (c *folder) evaluate(n *graph.Node) (out []value) {
	read, written, cost := 0, 0, 1
	for _, v := range n.In {
		read = read + c.bytes(v)
		cost = cost + v.Constant.Cost
	}
	for _, v := range n.Out {
		written += c.bytes(v)
	}
	if written > growthFloor && written/maxGrowth > read || !c.afford(n, read, written) {
		return nil
	}
	if written <= smallBytes || cost > maxCost || len(n.Out) > maxCost || n.Out[0].DType == tensor.String {
		for _, a := range c.compute(n) {
			out = append(out, graph.Const(a))
		}
		return out
	}
	if op, joins := n.Op.(ops.Concat); joins && op.Axis == 0 && n.Out[0].Rank() == 2 && n.Out[0].DType.Bits() >= 8 {
		return one(graph.Stacked(n.In, c.budget))
	}
	_, relabels := n.Op.(ops.Relabeling)
	for i, v := range n.Out {
		out = append(out, graph.Deferred(v.DType, ops.MustBeKnown(v.Type), cost, func(dst []byte) error {
			if relabels {
				n.In[0].Constant.ReadInto(dst)
			} else {
				copy(dst, c.compute(n)[i].Bytes)
			}
			return nil
		}))
	}
	return out
}

// afford counts the work and the growth of a fold, unless all of them together would be too much.
func (c *folder) afford(n *graph.Node, read, written int) bool {
	shapes := func(values []value) (arrays []*graph.Array) {
		for _, v := range values {
			arrays = append(arrays, &graph.Array{Dims: ops.MustBeKnown(v.Type)})
		}
		return arrays
	}
	flops := c.flops + ops.Flops(n.Op, &ops.Call{In: shapes(n.In), Out: shapes(n.Out)})
	grown := c.grown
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
