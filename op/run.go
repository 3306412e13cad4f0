package op

import (
	"context"
	"errors"
	"slices"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/spelling"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Run computes the operator on a place, or on the CPU if the place has no kernel
// for it. The inputs may be on any places, and the outputs end on this one.
//
// An output that scope or an ancestor already holds is filled if its type, shape
// and place fit, even if it is also an input, and is otherwise replaced there.
// Other outputs are set in scope. No new tensor shares memory with an input.
//
// A device's work may still be queued when Run returns. [device.Context.Wait]
// and a read of an output both wait for it, and report its failure.
func (o *Operator) Run(ctx context.Context, scope *Scope, place device.Place) (err error) {
	defer graph.Catch(&err)
	defer graph.Blame(func() string { return o.signature.Name })
	if scope == nil {
		graph.Failf("the scope is nil")
	}
	graph.Check(ctx.Err())
	r := &run{Operator: o, ctx: ctx, scope: scope, engine: engineOf(place), sources: map[*graph.Value]*tensor.Tensor{}}
	defer r.releaseLoans()
	r.build()
	if !r.launch() {
		r.evaluate()
	}
	return nil
}

// run is one call of Run.
type run struct {
	*Operator
	ctx    context.Context
	scope  *Scope
	engine *placeEngine

	graph   *graph.Graph // its outputs are named for their variables
	values  map[string][]*graph.Value
	sources map[*graph.Value]*tensor.Tensor
	labels  []ops.Label      // of the outputs
	loans   []*tensor.Tensor // memory that the run took, and has not handed on
}

// build looks the inputs up, and makes the operator's graph for them.
func (r *run) build() {
	var symbols graph.Scope
	var inputs []*graph.Value
	r.values = map[string][]*graph.Value{}
	for _, slot := range r.signature.Inputs {
		for _, name := range r.inputs[slot.Name] {
			var v *graph.Value
			t := r.input(slot.Name, name)
			if slot.Setting {
				t = r.onHost(t)
				a := graph.FromTensor(t)
				v = graph.Const(&a)
			} else {
				v = symbols.Input(name, graph.TensorType(t.DType(), graph.Dims(t.Shape().Dims())...))
				inputs = append(inputs, v)
			}
			r.values[slot.Name] = append(r.values[slot.Name], v)
			r.sources[v] = t
		}
	}
	results, labels := r.apply()
	var outputs []graph.Output
	for _, slot := range r.signature.Outputs {
		names, values := r.outputs[slot.Name], results[slot.Name]
		if len(names) > 0 && len(names) != len(values) {
			graph.Failf("the output slot %q has %d variables for %d results", slot.Name, len(names), len(values))
		}
		for i, name := range names {
			outputs = append(outputs, graph.Output{Name: name, Value: values[i]})
			r.labels = append(r.labels, labels[slot.Name][i])
		}
	}
	r.graph = graph.New(inputs, outputs)
}

// apply returns the results in each slot, and their labels.
func (r *run) apply() (map[string][]*graph.Value, map[string][]ops.Label) {
	if r.user == nil {
		result := r.entry.build(&ops.Builder{}, r.values, r.attrs)
		labels := map[string][]ops.Label{}
		for slot, values := range result.Outputs {
			labels[slot] = slices.Repeat([]ops.Label{{LoD: r.joinLoDs(result.Sequences[slot])}}, len(values))
		}
		return result.Outputs, labels
	}
	in := inOrder(r.signature.Inputs, r.values)
	labels := make([]ops.Label, len(in))
	for i, v := range in {
		labels[i] = ops.Label{Layout: r.sources[v].Layout(), LoD: r.sources[v].LoD()}
	}
	out, labels := r.user.BuildLabelled(&ops.Builder{}, in, labels, r.attrs)
	return bySlot(r.signature.Outputs, out), bySlot(r.signature.Outputs, labels)
}

func (r *run) input(slot, name string) *tensor.Tensor {
	t, ok := r.scope.Get(name)
	if !ok {
		var known []string
		for s := r.scope; s != nil; s = s.parent {
			known = append(known, s.Names()...)
		}
		graph.Failf("input %s: the scope has no variable %q%s", slot, name, spelling.Hint(name, known))
	}
	if t.Released() {
		graph.Failf("input %s: the variable %q was released", slot, name)
	}
	return t
}

// joinLoDs returns the sequences of some inputs one after another, or nil if
// their levels differ.
func (r *run) joinLoDs(inputs []*graph.Value) (joined tensor.LoD) {
	for i, v := range inputs {
		lod := r.sources[v].LoD()
		if i == 0 {
			joined = lod
			continue
		}
		if len(lod) != len(joined) {
			return nil
		}
		for level, offsets := range lod {
			start := joined[level][len(joined[level])-1]
			for _, offset := range offsets[1:] {
				joined[level] = append(joined[level], start+offset)
			}
		}
	}
	return joined
}

func (r *run) allocate(place device.Place, meta tensor.Meta) *tensor.Tensor {
	graph.ByteSize(meta.DType, meta.Shape.Dims(), r.engine.config.Budget)
	t, err := tensor.AllocOn(place, meta)
	graph.Check(err)
	r.loans = append(r.loans, t)
	return t
}

// moved returns t, or a copy of it on a place that can use it.
func (r *run) moved(t *tensor.Tensor, place device.Place) *tensor.Tensor {
	if t.Place() == place || t.Place().IsHost() && place.IsHost() {
		return t
	}
	copied := r.allocate(place, t.Meta())
	graph.Check(tensor.Copy(r.ctx, copied, t))
	return copied
}

func (r *run) onHost(t *tensor.Tensor) *tensor.Tensor { return r.moved(t, device.CPU) }

// releaseLoans leaves host memory to the collector, since a kernel's queued
// work may still read it.
func (r *run) releaseLoans() {
	for _, t := range r.loans {
		if !t.Place().IsHost() {
			t.Release()
		}
	}
}

// launch hands the operator to a kernel that was added for the place, and
// reports whether there is one that takes it.
func (r *run) launch() bool {
	place := r.engine.config.Backend.Place
	first := slices.Concat(r.graph.Inputs, r.graph.Results())[0]
	kernel := backend.Named(r.signature.Name, place.Kind, first.DType)
	if kernel == nil {
		return false
	}
	in := map[string][]*tensor.Tensor{}
	out := map[string][]*tensor.Tensor{}
	for slot, values := range r.values {
		for _, v := range values {
			t := r.sources[v]
			if v.Constant == nil {
				t = r.moved(t, place)
			}
			in[slot] = append(in[slot], t)
		}
	}
	results, works := r.destinations(), false
	for _, t := range results {
		works = works || t.Shape().Size() > 0
	}
	rest := slices.Clone(results)
	for _, slot := range r.signature.Outputs {
		if count := len(r.outputs[slot.Name]); count > 0 {
			out[slot.Name], rest = rest[:count:count], rest[count:]
		}
	}
	if works {
		err := kernel(r.ctx, place, in, out, r.attrs)
		if r.user == nil && errors.Is(err, errors.ErrUnsupported) {
			return false
		}
		graph.Check(err)
	}
	r.deliver(results)
	return true
}

// evaluate computes the graph with the engine's kernels.
func (r *run) evaluate() {
	var arrays []*graph.Array
	taken := viewedConstants(r.graph) // memory that a result must not share
	for _, v := range r.graph.Inputs {
		a := r.array(r.sources[v])
		arrays = append(arrays, &a)
		taken = append(taken, a.Tensor())
	}
	results := make([]*tensor.Tensor, len(r.graph.Outputs))
	for i, a := range r.engine.evaluate(r.ctx, r.graph, arrays) {
		results[i] = a.Tensor()
		if a.Remote != nil {
			r.loans = append(r.loans, results[i])
			continue
		}
		copiedAnyway := r.engine.config.Backend.Place != device.CPU || r.held(i, results[i].Meta()) != nil
		if overlapsAny(results[i], taken) && (len(results) > 1 || !copiedAnyway) {
			results[i] = results[i].Clone()
		}
		taken = append(taken, results[i])
	}
	r.deliver(results)
}

// array returns an input where the engine can read it.
func (r *run) array(t *tensor.Tensor) graph.Array {
	b := r.engine.config.Backend
	if t.Place() == b.Place && b.KeepsValues() && graph.CanBeRemote(graph.Tensor, t.DType()) {
		return graph.FromRemote(t)
	}
	return graph.FromTensor(r.onHost(t))
}

// viewedConstants returns those that a result may be a view of.
func viewedConstants(g *graph.Graph) (constants []*tensor.Tensor) {
	values := g.Results()
	for _, n := range g.Nodes {
		if _, ok := n.Op.(ops.Viewer); ok {
			values = append(values, n.In[0])
		}
	}
	for _, v := range values {
		if v.Data != nil {
			constants = append(constants, v.Data.Tensor())
		}
	}
	return constants
}
