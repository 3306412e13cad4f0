package exec

import (
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// planner gives a plan its steps and slots.
type planner struct {
	*Plan
	setup  *backend.Setup
	slotOf map[*graph.Value]int

	// The rest is for a device.
	placement *placement
	// copies has the slots that hold a value on a side where it was not made.
	copies map[sided]int
	// standIns give the outputs of nodes that were decomposed.
	standIns graph.Rewriter
}

type sided struct {
	value  *graph.Value
	remote bool
}

func newPlan(g *graph.Graph, config Config, setup *backend.Setup) *Plan {
	p := &Plan{config: config, inputs: len(g.Inputs), outputs: len(g.Outputs)}
	b := planner{Plan: p, setup: setup, slotOf: map[*graph.Value]int{}, copies: map[sided]int{}}
	if config.Backend.KeepsValues() {
		b.placement = newPlacement(g, config, setup)
	}
	for i, v := range g.Inputs {
		b.slotOf[v] = b.addSlot(-1, false)
		b.slots[i].eitherSide = b.placement != nil && graph.CanBeRemote(v.Kind, v.DType) && config.Resident
	}
	for _, n := range g.Nodes {
		b.addNode(n, n)
	}
	// Each result is a copy, which binding elides by having the producer write
	// it. Reading all sources first keeps the results' slots together.
	var copies []step
	for _, v := range g.Results() {
		copies = append(copies, b.result(b.standIns.Value(v)))
	}
	for _, s := range copies {
		b.addStep(s, 1)
	}
	p.findLifetimes()
	return p
}

func (b *planner) addSlot(producer int, remote bool) int {
	b.slots = append(b.slots, slot{producer: producer, access: ops.Strided, remote: remote})
	return len(b.slots) - 1
}

func (b *planner) addStep(s step, outputs int) []int {
	for range outputs {
		s.out = append(s.out, b.addSlot(len(b.steps), s.remote))
	}
	s.folds = s.folds && !s.remote && !s.crosses
	b.steps = append(b.steps, s)
	return s.out
}

// addNode plans a node, which is whole or is a part of its decomposition.
func (b *planner) addNode(n, whole *graph.Node) {
	defer graph.Blame(func() string { return n.Origin })
	var r *route
	if b.placement != nil {
		r = b.placement.route(n)
	}
	s := newStep(n.Op)
	switch {
	case r == nil:
		s.kernel = chooseKernel(n, b.config, b.setup)
		s.fallsBack = b.fallsBack(n, s.kernel)
	case r.outputs == nil:
		s.kernel, s.remote = r.kernel, true
	default:
		for _, part := range r.parts {
			b.addNode(part, whole)
		}
		for i, v := range n.Out {
			b.standIns.Replace(v, b.standIns.Value(r.outputs[i]))
		}
		return
	}
	s.origin = n.Origin
	s.node = whole
	s.output = n.Out[0]
	for i, v := range b.standIns.Values(n.In) {
		if slot, made := b.slotOf[v]; made && s.measures {
			s.in = append(s.in, slot)
		} else {
			s.in = append(s.in, b.read(v, s.access(i), s.readsRemote(i)))
		}
	}
	for i, slot := range b.addStep(s, len(n.Out)) {
		b.slotOf[n.Out[i]] = slot
	}
}

// fallsBack reports whether the host computes a node for want of a kernel on the place.
func (b *planner) fallsBack(n *graph.Node, k *backend.Kernel) bool {
	if b.placement != nil {
		return !b.placement.shapes[n.Out[0]]
	}
	switch n.Op.(type) {
	case ops.Group, ops.Custom, ops.Nested:
		return false
	}
	return b.config.Backend.Offloads != nil && k != nil
}

// read returns the slot that has a value on one side.
func (b *planner) read(v *graph.Value, access ops.Access, remote bool) int {
	i, made := b.slotOf[v]
	if !made || b.slots[i].remote != remote || b.slots[i].eitherSide {
		i = b.copyOf(v, remote)
	}
	if v.Constant != nil && access != ops.Packed {
		if remote {
			b.slots[i].constant = b.setup.LoadRemote(v)
		} else {
			b.slots[i].constant = b.setup.Load(v)
			b.slots[i].known.Data = b.slots[i].constant
		}
	}
	b.slots[i].access = min(b.slots[i].access, access)
	return i
}

func (b *planner) copyOf(v *graph.Value, remote bool) int {
	i, known := b.copies[sided{v, remote}]
	source, made := b.slotOf[v]
	switch {
	case known:
		return i
	case made:
		i = b.addStep(b.transfer(v, source, remote), 1)[0]
	case v.Constant == nil:
		graph.Failf("the value %q is not an input of the graph", v.Name)
	default:
		i = b.addSlot(-1, remote)
		b.slots[i].known = v.Type
		b.slots[i].constant = &graph.Array{DType: v.DType, Dims: ops.MustBeKnown(v.Type)}
	}
	b.copies[sided{v, remote}] = i
	return i
}

// transfer returns a copy to one side, which is a view if the value is there already.
func (b *planner) transfer(v *graph.Value, source int, remote bool) step {
	s := newStep(ops.Identity{})
	s.in = []int{source}
	s.remote = remote
	s.crosses = true
	s.output = v
	b.slots[source].access = ops.Dense
	return s
}

// result returns the step that copies a value out of the plan.
func (b *planner) result(v *graph.Value) step {
	source, made := b.slotOf[v]
	remote := made && (b.slots[source].remote || b.slots[source].eitherSide)
	wanted := remote && b.config.Resident
	if made && (remote != wanted || b.slots[source].eitherSide) {
		return b.transfer(v, source, wanted)
	}
	s := newStep(ops.Identity{})
	s.in = []int{b.read(v, ops.Strided, wanted)}
	s.remote = wanted
	return s
}

// access returns what the step can take as one input.
func (s *step) access(input int) ops.Access {
	_, joins := s.op.(ops.Concat)
	switch {
	case s.measures || joins || s.kernel == nil && input == 0:
		return ops.Strided
	case s.kernel == nil:
		return ops.Dense
	}
	return s.kernel.Access(input)
}

// readsRemote reports whether the step takes an input from the device's memory.
func (s *step) readsRemote(input int) bool {
	if s.kernel == nil {
		return s.remote && (input == 0 || s.viewer == nil)
	}
	return s.remote && !slices.Contains(s.kernel.Settings, input)
}

func (p *Plan) findLifetimes() {
	last := make([]int, len(p.slots))
	for i, s := range p.steps {
		for _, slots := range [][]int{s.in, s.out} {
			for _, slot := range slots {
				last[slot] = i
			}
		}
	}
	for slot, i := range last[:p.firstResult()] {
		if p.slots[slot].constant == nil && i < len(p.steps) {
			p.steps[i].frees = append(p.steps[i].frees, slot)
		}
	}
}
