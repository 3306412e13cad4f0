package op

import (
	"context"
	"slices"
	"sync"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// placeEngine is what the runs on one place share.
type placeEngine struct {
	config exec.Config
	idle   sync.Pool // of *exec.Eager
}

var engines sync.Map // from device.Place to *placeEngine

func engineOf(place device.Place) *placeEngine {
	e, ok := engines.Load(place)
	if !ok {
		config, err := engine.Configure([]skiff.Option{skiff.WithDevice(place)})
		graph.Check(err)
		// A run has offered its operator to the place's kernels, under its own name, before it comes here.
		unoffered := *config.Backend
		unoffered.Offloads = nil
		config.Backend = &unoffered
		e, _ = engines.LoadOrStore(place, &placeEngine{config: config})
	}
	return e.(*placeEngine)
}

func (e *placeEngine) evaluate(ctx context.Context, g *graph.Graph, in []*graph.Array) []*graph.Array {
	eager, ok := e.idle.Get().(*exec.Eager)
	if !ok {
		eager = exec.NewEager(e.config)
	}
	out, err := eager.Evaluate(ctx, g, in)
	graph.Check(err)
	e.idle.Put(eager)
	return out
}

// settle returns g with numbers for the dimensions of its outputs. It computes
// what the shape rules could not follow, such as arithmetic on a scale.
func (e *placeEngine) settle(g *graph.Graph) *graph.Graph {
	if !slices.ContainsFunc(g.Outputs, func(out graph.Output) bool { return !out.Static() }) {
		return g
	}
	var w graph.Rewriter
	w.Walk(g, func(n *graph.Node) (out []*graph.Value) {
		var in []*graph.Array
		for _, v := range w.Values(n.In) {
			if _, measures := n.Op.(ops.Measuring); measures && v.Static() {
				in = append(in, &graph.Array{DType: v.DType, Dims: ops.MustBeKnown(v.Type)})
			} else if v.Data != nil {
				in = append(in, v.Data)
			}
		}
		kept := w.Keep(n)
		small := kept[0].Static() && kept[0].Size().Int() <= graph.MaxElems
		if !small || len(in) < len(n.In) || !ops.Foldable(n.Op) {
			return kept
		}
		for _, a := range ops.Evaluate(n.Op, in, e.config.Budget) {
			out = append(out, graph.Const(a))
		}
		return out
	})
	return w.Graph(g)
}
