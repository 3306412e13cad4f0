package ops

import (
	"context"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
)

// Foldable reports whether [Evaluate] can compute op ahead of a run.
func Foldable(op graph.Op) bool {
	switch op.(type) {
	case Opaque, Sizing, Updater:
		return false
	case Pool, RoiAlign, RoiPool, SequenceAttention:
		return false // their sizes do not bound their work, and only a run can be cancelled
	case Plain, Viewer:
		return true
	}
	return false
}

// Evaluate computes a foldable operator on dense arrays, with its plain kernel.
func Evaluate(op graph.Op, in []*graph.Array, budget memory.Budget) []*graph.Array {
	c := &Call{In: in, Workspace: &Workspace{Context: context.Background(), Team: parallel.NewTeam(1), Budget: budget}}
	for _, a := range in {
		t := a.Type()
		t.Data = a
		c.Rule.In = append(c.Rule.In, t)
	}
	c.Rule.Apply(op)
	for _, t := range c.Rule.Out {
		a := graph.NewArray(t.DType, MustBeKnown(t), budget)
		c.Out = append(c.Out, &a)
	}
	if !slices.ContainsFunc(c.Out, func(a *graph.Array) bool { return a.Size() > 0 }) {
		return c.Out
	}
	if _, ok := op.(Updater); ok {
		copy(c.Out[0].Bytes, in[0].Bytes)
	}
	if viewer, ok := op.(Viewer); ok {
		for i, v := range viewer.Views(&c.Rule, ViewOf(in[0])) {
			c.Copy(v.Into(View{Strides: DenseStrides(v.Dims)}), c.Out[i], in[0])
		}
	} else {
		op.(Plain).Run(c)
	}
	return c.Out
}

// MustBeKnown returns the dimensions that a shape rule gave for inputs that are
// all at hand. Only an overflow leaves one unknown then.
func MustBeKnown(t graph.Type) []int {
	dims, ok := graph.Numbers(t.Dims)
	if !ok || !t.Ranked {
		graph.Failf("the dimensions of the result %v overflow", t)
	}
	return dims
}
