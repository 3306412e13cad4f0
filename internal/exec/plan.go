// Package exec runs graphs.
//
// A [Plan] is a graph with a kernel chosen for each node, and never changes. A
// [Frame] is what one run needs besides: it binds the plan to the shapes at
// hand, lays the values out in an arena, and goes through the steps.
package exec

import (
	"runtime"
	"sync"

	"github.com/skiff/skiff/device"
	_ "github.com/skiff/skiff/internal/cpu" // registers the tuned kernels
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/memory"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/parallel"
)

// Config says where and how a plan runs.
type Config struct {
	Place     device.Place
	Precision device.Precision
	Threads   int
	Budget    memory.Budget
}

// Plan is a graph made ready to run. It is safe for concurrent use.
type Plan struct {
	config Config
	steps  []step
	// slots begin with the graph's inputs and states, and end with its results.
	slots                   []slot
	inputs, outputs, states int

	mu   sync.Mutex
	idle []*Frame
}

type step struct {
	op      graph.Op
	origin  string
	kernel  *ops.Kernel // nil for a step that only moves data
	in, out []int
	frees   []int // the slots that no later step reads
	// What op is, asked once: binding finds the runtime's tables out of the cache.
	viewer                           ops.Viewer
	sizes, measures, folds, relabels bool
}

func newStep(op graph.Op) step {
	s := step{op: op, folds: ops.Foldable(op)}
	s.viewer, _ = op.(ops.Viewer)
	_, s.sizes = op.(ops.Sizing)
	_, s.measures = op.(ops.Measuring)
	_, s.relabels = op.(ops.Relabeling)
	return s
}

type slot struct {
	constant *graph.Array
	known    graph.Type // of a constant
	producer int        // a step, or -1
	access   ops.Access // the most that all readers accept
}

// NewPlan chooses kernels for g, and packs its weights.
func NewPlan(g *graph.Graph, config Config) (p *Plan, err error) {
	defer graph.Catch(&err)
	return newPlan(g, config, config.setup()), nil
}

func (c Config) setup() *ops.Setup {
	return &ops.Setup{Place: c.Place, Precision: c.Precision, Budget: c.Budget}
}

func newPlan(g *graph.Graph, config Config, setup *ops.Setup) *Plan {
	p := &Plan{config: config, inputs: len(g.Inputs), outputs: len(g.Outputs), states: len(g.States)}
	b := planner{Plan: p, setup: setup, slotOf: map[*graph.Value]int{}}
	for _, v := range g.Parameters() {
		b.slotOf[v] = b.addSlot(-1)
	}
	for _, n := range g.Nodes {
		b.addStep(n)
	}
	// Each result is a copy, which binding elides by having the producer write
	// it. Reading all sources first keeps the results' slots together.
	var sources []int
	for _, v := range g.Results() {
		sources = append(sources, b.read(v, ops.Strided))
	}
	for _, source := range sources {
		s := newStep(ops.Identity{})
		s.in, s.out = []int{source}, []int{b.addSlot(len(p.steps))}
		p.steps = append(p.steps, s)
	}
	p.findLifetimes()
	return p
}

type planner struct {
	*Plan
	setup  *ops.Setup
	slotOf map[*graph.Value]int
}

func (b *planner) addSlot(producer int) int {
	b.slots = append(b.slots, slot{producer: producer, access: ops.Strided})
	return len(b.slots) - 1
}

func (b *planner) addStep(n *graph.Node) {
	defer graph.Blame(func() string { return n.Origin })
	s := newStep(n.Op)
	s.origin, s.kernel = n.Origin, chooseKernel(n, b.config, b.setup)
	for i, v := range n.In {
		s.in = append(s.in, b.read(v, s.access(i)))
	}
	for _, v := range n.Out {
		b.slotOf[v] = b.addSlot(len(b.steps))
		s.out = append(s.out, b.slotOf[v])
	}
	b.steps = append(b.steps, s)
}

func (b *planner) read(v *graph.Value, access ops.Access) int {
	i, ok := b.slotOf[v]
	if !ok {
		if v.Constant == nil {
			graph.Failf("the value %q is not an input of the graph", v.Name)
		}
		i = b.addSlot(-1)
		b.slotOf[v] = i
		b.slots[i].known = v.Type
		b.slots[i].constant = &graph.Array{DType: v.DType, Dims: ops.MustBeKnown(v.Type)}
	}
	if v.Constant != nil && access != ops.Packed {
		b.slots[i].constant = b.setup.Load(v)
		b.slots[i].known.Data = b.slots[i].constant
	}
	b.slots[i].access = min(b.slots[i].access, access)
	return i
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

func (p *Plan) parameters() int { return p.inputs + p.states }

func (p *Plan) firstResult() int { return len(p.slots) - p.outputs - p.states }

// Acquire returns a frame that no other run is using.
func (p *Plan) Acquire() *Frame {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		f := p.idle[last]
		p.idle[last], p.idle = nil, p.idle[:last]
		return f
	}
	return p.newFrame(p.config.workspace())
}

// Release keeps a frame, with its arena and its binding, for a later run.
func (p *Plan) Release(f *Frame) {
	f.Observe = nil
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) < maxIdleFrames {
		p.idle = append(p.idle, f)
	}
}

// maxIdleFrames bounds the memory that a burst of concurrent runs leaves behind.
var maxIdleFrames = 2 * runtime.NumCPU()

func (c Config) workspace() *ops.Workspace {
	w := &ops.Workspace{Team: parallel.NewTeam(c.Threads), Budget: c.Budget}
	if newCopier := ops.Copiers[c.hostKind()]; newCopier != nil {
		w.Copier = newCopier()
	}
	return w
}

// hostKind is the kind whose kernels run where the place's own are missing.
func (c Config) hostKind() device.Kind {
	if c.Place == device.Reference {
		return c.Place.Kind
	}
	return device.CPU.Kind
}
