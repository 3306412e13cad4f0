// Package exec runs graphs.
//
// A [Plan] is a graph with a kernel chosen for each node, and never changes. A
// [Frame] is what one run needs besides: it binds the plan to the shapes at
// hand, lays the values out in an arena, and goes through the steps.
package exec

import (
	"runtime"
	"slices"
	"sync"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Config says where and how a plan runs.
type Config struct {
	Backend   *backend.Backend
	Precision device.Precision
	Threads   int
	Budget    memory.Budget
	// Resident lets the inputs be on a place that keeps values, and leaves there the
	// outputs that it computes.
	Resident bool
}

func (c Config) newSetup() *backend.Setup {
	return &backend.Setup{
		Place: c.Backend.Place, Budget: c.Budget, Threads: c.Threads, Shortcuts: backend.ShortcutsAt(c.Precision),
	}
}

func (c Config) newWorkspace() *ops.Workspace { return c.Backend.NewWorkspace(c.Threads, c.Budget) }

// Plan is a graph made ready to run. It is safe for concurrent use.
type Plan struct {
	config Config
	steps  []step
	// slots begin with the graph's inputs, and end with its outputs.
	slots           []slot
	inputs, outputs int
	setup           *backend.Setup // holds the weights that are on the device

	mu      sync.Mutex
	idle    []*Frame
	running int
	closed  bool
}

type step struct {
	op      graph.Op
	origin  string
	kernel  *backend.Kernel // nil for a step that only moves data
	in, out []int
	frees   []int // the slots that no later step reads
	// remote says that the outputs are on the device, crosses that the input may be
	// on the other side, and fallsBack that the host works for want of a kernel.
	remote, crosses, fallsBack bool
	// For reports: the graph's node that the step is or is part of, and its first output.
	node   *graph.Node
	output *graph.Value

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
	// eitherSide marks an input that each run may give on the host or on the device.
	remote, eitherSide bool
}

// NewPlan chooses kernels for g, and packs its weights.
func NewPlan(g *graph.Graph, config Config) (*Plan, error) {
	plans, err := NewPlans([]*graph.Graph{g}, config)
	if err != nil {
		return nil, err
	}
	return plans[0], nil
}

// NewPlans is [NewPlan] for graphs that have constants in common, and packs each of those once.
func NewPlans(graphs []*graph.Graph, config Config) (_ []*Plan, err error) {
	setup := config.newSetup()
	setup.Hold()
	defer setup.Release()
	defer setup.Finish()
	defer graph.Catch(&err)
	plans := generic.Map(graphs, func(g *graph.Graph) *Plan { return newPlan(g, config, setup) })
	for _, p := range plans {
		p.setup = setup
		setup.Hold()
	}
	return plans, nil
}

func (p *Plan) firstResult() int { return len(p.slots) - p.outputs }

// maxIdleFrames bounds the memory that a burst of concurrent runs leaves behind.
var maxIdleFrames = 2 * runtime.NumCPU()

// Acquire returns a frame that no other run is using.
func (p *Plan) Acquire() *Frame {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running++
	if last := len(p.idle) - 1; last >= 0 {
		f := p.idle[last]
		p.idle = slices.Delete(p.idle, last, last+1)
		return f
	}
	f := p.newFrame(p.config.newWorkspace())
	f.evict = func() { p.evict(f) }
	return f
}

// evict lets go of a frame, unless a run has taken it meanwhile.
func (p *Plan) evict(f *Frame) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.idle, f); i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
		f.Close()
	}
}

// Release keeps a frame, with its arena and its binding, for a later run.
func (p *Plan) Release(f *Frame) {
	f.Observe = nil
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running--
	f.endAccount()
	if len(p.idle) < maxIdleFrames && !p.closed {
		p.idle = append(p.idle, f)
		return
	}
	f.spare.Forget()
	f.Close()
	p.releaseWeights()
}

// DropIdle lets go of the frames that no run is using, and so of the inputs that they last had.
func (p *Plan) DropIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropIdle()
}

func (p *Plan) dropIdle() {
	for _, f := range p.idle {
		f.spare.Forget()
		f.Close()
	}
	p.idle = nil
}

// Close hands back the plan's device memory, once the runs under way have ended.
func (p *Plan) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropIdle()
	p.closed = true
	p.releaseWeights()
}

// releaseWeights does so once, when the plan is closed and its last run has ended.
func (p *Plan) releaseWeights() {
	if p.closed && p.running == 0 && p.setup != nil {
		p.setup.Release()
		p.setup = nil
	}
}
