package exec

import (
	"context"
	"slices"

	"github.com/skiff/skiff/internal/graph"
)

// wantsDevice reports whether work on some inputs belongs on the place. Work on a
// few integers that the host has is shape arithmetic.
func (e *Eager) wantsDevice(in []*graph.Array) bool {
	return e.config.Backend.KeepsValues() && (len(in) == 0 || slices.ContainsFunc(in, func(a *graph.Array) bool {
		return a.Remote != nil || a.DType.IsFloat() || a.Size() > graph.MaxElems
	}))
}

// runRemote is Run on a device, where a plan finds the kernels and the copies.
func (e *Eager) runRemote(ctx context.Context, op graph.Op) []graph.Array {
	defer clear(e.call.In)
	in := make([]*graph.Value, len(e.call.In))
	for i, a := range e.call.In {
		in[i] = (&graph.Value{Type: a.Type()})
		if a.Remote == nil && a.Kind == graph.Tensor {
			in[i].Data = a
		}
	}
	var outputs []graph.Output
	for _, v := range graph.NewNode("", op, in...).Out {
		outputs = append(outputs, graph.Output{Value: v})
	}
	return e.evaluateRemote(ctx, graph.New(in, outputs), e.call.In)
}

// evaluateRemote queues a graph. Its working memory goes back at once, for the work
// that is queued next.
func (e *Eager) evaluateRemote(ctx context.Context, g *graph.Graph, in []*graph.Array) []graph.Array {
	setup := e.config.newSetup()
	setup.Hold()
	defer setup.Release()
	f := newPlan(g, e.config, setup).newFrame(e.call.Workspace)
	defer f.Close()
	for i, a := range in {
		f.In[i] = *a
	}
	graph.Check(f.Run(ctx))
	return f.Out
}

// Hold returns an array where the place's kernels read it.
func (e *Eager) Hold(a *graph.Array) graph.Array {
	if a.Remote != nil || !e.config.Backend.KeepsValues() || !a.DType.IsFloat() || !graph.CanBeRemote(a.Kind, a.DType) {
		return *a
	}
	return a.To(e.config.Backend.Place)
}
