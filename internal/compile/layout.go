package compile

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// sinkTransposes moves each transpose past the operators that can work in either
// order, until it meets another and they cancel. Importers wrap each convolution
// in a pair, so this leaves a whole network channels-last.
func sinkTransposes(g *graph.Graph) *graph.Graph {
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, old *graph.Node) []value {
		out := w.Keep(old)
		n := out[0].Node
		if len(n.In) == 0 || !out[0].Ranked {
			return out
		}
		if op, ok := n.Op.(ops.Transpose); ok {
			if _, perm := peel(n.In[0]); perm != nil {
				return one(transpose(b, n.In[0], op.Order(len(perm))))
			}
		} else if sunk := sink(b, n); sunk != nil {
			return sunk
		}
		return out
	})
}

// costly returns what v is a transpose of and how, if that moves the last axis.
// Other transposes are views, and best left where they are.
func costly(v value) (value, []int) {
	if source, perm := peel(v); perm != nil && perm[len(perm)-1] != len(perm)-1 {
		return source, perm
	}
	return nil, nil
}

func sink(b *ops.Builder, n *graph.Node) []value {
	switch n.Op.(type) {
	case ops.Elementwise, ops.Concat:
		return sinkAll(b, n)
	}
	source, perm := costly(n.In[0])
	if perm == nil {
		return nil
	}
	if _, relabels := n.Op.(ops.Relabeling); relabels {
		return one(sinkReshape(b, source, perm, n.Out[0].Dims))
	}
	in := slices.Concat([]value{source}, n.In[1:])
	op, dropped := relabelAxes(n, in, perm)
	if op == nil {
		return nil
	}
	if _, pads := op.(ops.Pad); pads && len(in) == 3 {
		in = append(in, ops.Ints(perm...))
	}
	out := b.Node(op, in...)
	for i, v := range out {
		out[i] = b.Transpose(v, without(perm, dropped)...)
	}
	return out
}

// relabelAxes returns the operator of n for an input that perm has yet to be
// applied to, and the axes of that input that it drops. It updates the lists of
// axes among in. The operator is nil if n needs the transpose first.
func relabelAxes(n *graph.Node, in []value, perm []int) (_ graph.Op, dropped []int) {
	rank := len(perm)
	moved := func(axis int) int { return perm[graph.Axis(axis, rank)] }
	relist := func(i int) bool {
		axes, known := in[i].Ints()
		dropped = ops.Permute(perm, graph.Axes(axes, rank))
		in[i] = ops.Ints(dropped...)
		return known
	}
	switch op := n.Op.(type) {
	case ops.Split:
		op.Axis = moved(op.Axis)
		return op, nil
	case ops.Gather:
		op.Axis = moved(op.Axis)
		if in[1].Rank() == 0 {
			return op, []int{op.Axis}
		} else if in[1].Rank() == 1 && op.Axis < rank-1 {
			return op, nil
		}
	case ops.Softmax:
		op.Axis = moved(op.Axis)
		if op.Axis == rank-1 {
			return op, nil
		}
	case ops.ArgMax:
		op.Axis = moved(op.Axis)
		if op.Keep {
			return op, nil
		}
		return op, []int{op.Axis}
	case ops.Resize:
		if op.Axes == nil {
			op.Axes = ops.Sequence(rank)
		}
		op.Axes = ops.Permute(perm, graph.Axes(op.Axes, rank))
		return op, nil
	case ops.Slice:
		if relist(3) {
			return op, nil
		}
	case ops.Pad:
		if len(in) == 3 || relist(3) {
			return op, nil
		}
	case ops.Reduce:
		if len(in) == 1 || !relist(1) {
			break
		}
		if op.Keep {
			return op, nil
		}
		return op, dropped
	}
	return nil, nil
}

// without returns what is left of a permutation when some source axes are gone.
func without(perm, dropped []int) []int {
	left := slices.DeleteFunc(slices.Clone(perm), func(axis int) bool { return slices.Contains(dropped, axis) })
	sorted := slices.Sorted(slices.Values(left))
	for i, axis := range left {
		left[i] = slices.Index(sorted, axis)
	}
	return left
}

// sinkAll handles an operator whose inputs must all be in one order. It goes
// ahead if that removes no fewer transposes than it adds.
func sinkAll(b *ops.Builder, n *graph.Node) []value {
	rank := n.Out[0].Rank()
	var perm []int
	for _, v := range n.In {
		// The input with most axes to reorder decides, and not a per-channel one.
		if _, order := costly(v); len(order) == rank && (perm == nil || !isThin(v)) {
			perm = order
			if !isThin(v) {
				break
			}
		}
	}
	gain := 0
	for _, v := range n.In {
		if _, order := peel(v); !v.Ranked || perm == nil {
			return nil
		} else if slices.Equal(order, perm) && (!isThin(v) || isThin(n.Out[0])) {
			gain++
		} else if v.Constant == nil && order == nil && !isThin(v) {
			gain--
		}
	}
	if gain < 0 {
		return nil
	}
	op, in := n.Op, slices.Clone(n.In)
	if concat, ok := op.(ops.Concat); ok {
		op = ops.Concat{Axis: perm[graph.Axis(concat.Axis, rank)]}
	}
	for i, v := range in {
		if v.Size() != graph.Int(1) || v.Rank() == rank {
			in[i] = transpose(b, b.Unsqueeze(v, ops.Sequence(rank-v.Rank())...), ops.Invert(perm))
		}
	}
	return one(b.Transpose(b.Op(op, in...), perm...))
}

// isThin reports whether v has at most one axis besides the first that is not 1.
func isThin(v value) bool {
	return v.Rank() < 2 || len(slices.DeleteFunc(slices.Clone(v.Dims[1:]), graph.Int(1).Equal)) < 2
}

// axisGroup is neighbouring axes that a reshape makes into other neighbours.
type axisGroup struct {
	from []int // axes of the untransposed source
	to   []int // axes of the result
}

// sinkReshape reshapes source so that a transpose of the result has the given
// dimensions, as the reshape of its transpose by perm has. It returns nil unless
// the reshape only splits and merges axes that are neighbours in source too.
func sinkReshape(b *ops.Builder, source value, perm []int, dims []graph.Dim) value {
	groups := groupAxes(ops.Permute(source.Dims, perm), dims, perm)
	byPosition := func(a, b axisGroup) int { return slices.Min(a.from) - slices.Min(b.from) }
	if groups == nil || slices.IsSortedFunc(groups, byPosition) {
		return nil
	}
	slices.SortFunc(groups, byPosition)
	var inner, outer []int
	for _, g := range groups {
		if slices.Max(g.from)-slices.Min(g.from) >= len(g.from) {
			return nil
		}
		inner = append(inner, g.from...)
		outer = append(outer, g.to...)
	}
	shape := formula(b, tensor.Int64, false, ops.Permute(dims, outer))
	reshaped := b.Op(ops.Reshape{}, b.Transpose(source, inner...), shape)
	if !graph.EqualDims(reshaped.Dims, ops.Permute(dims, outer)) {
		return nil
	}
	return b.Transpose(reshaped, ops.Invert(outer)...)
}

// groupAxes cuts two shapes into runs of axes with provably equal products, or
// returns nil. Axes of length 1 that are left over join the last run.
func groupAxes(from, to []graph.Dim, perm []int) (groups []axisGroup) {
	i, j := 0, 0
next:
	for i < len(from) && j < len(to) {
		for total := 2; total <= len(from)-i+len(to)-j; total++ {
			for m := max(1, total-(len(to)-j)); m < total && i+m <= len(from); m++ {
				if n := total - m; graph.Product(from[i : i+m]).Equal(graph.Product(to[j : j+n])) {
					groups = append(groups, axisGroup{slices.Clone(perm[i : i+m]), ops.Sequence(j + n)[j:]})
					i, j = i+m, j+n
					continue next
				}
			}
		}
		return nil
	}
	if groups == nil || graph.Product(from[i:]) != graph.Int(1) || graph.Product(to[j:]) != graph.Int(1) {
		return nil
	}
	last := &groups[len(groups)-1]
	last.from = append(last.from, perm[i:]...)
	last.to = append(last.to, ops.Sequence(len(to))[j:]...)
	return groups
}
