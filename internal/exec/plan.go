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
	_ "github.com/skiff/skiff/internal/backend/cpu" // registers the tuned kernels
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Config says where and how a plan runs.
type Config struct {
	Place     device.Place
	Precision device.Precision
	Threads   int
	Budget    memory.Budget
	// Resident lets the inputs be on an accelerated place, and leaves there the
	// outputs that it computes. States always stay there.
	Resident bool
}

// Plan is a graph made ready to run. It is safe for concurrent use.
type Plan struct {
	config Config
	steps  []step
	// slots begin with the graph's inputs and states, and end with its results.
	slots                   []slot
	inputs, outputs, states int
	setup                   *ops.Setup // holds the weights that are on the device

	mu      sync.Mutex
	idle    []*Frame
	running int
	closed  bool
}

type step struct {
	op      graph.Op
	origin  string
	kernel  *ops.Kernel // nil for a step that only moves data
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
	// eitherSide marks a parameter that each run may give on the host or on the device.
	remote, eitherSide bool
}

// NewPlan chooses kernels for g, and packs its weights.
func NewPlan(g *graph.Graph, config Config) (p *Plan, err error) {
	setup := config.setup()
	defer func() {
		if setup.Finish(); err != nil {
			setup.Release()
		}
	}()
	defer graph.Catch(&err)
	p = newPlan(g, config, setup)
	p.setup = setup
	return p, nil
}

func (c Config) setup() *ops.Setup {
	return &ops.Setup{Place: c.Place, Precision: c.Precision, Budget: c.Budget}
}

func (p *Plan) parameters() int { return p.inputs + p.states }

func (p *Plan) firstResult() int { return len(p.slots) - p.outputs - p.states }

// Acquire returns a frame that no other run is using.
func (p *Plan) Acquire() *Frame {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running++
	if last := len(p.idle) - 1; last >= 0 {
		f := p.idle[last]
		p.idle[last], p.idle = nil, p.idle[:last]
		return f
	}
	f := p.newFrame(p.config.workspace())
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
	if p.closed && p.running == 0 {
		p.setup.Release()
	}
}

// Close hands back the plan's device memory, once the runs under way have ended.
func (p *Plan) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, f := range p.idle {
		f.spare.Forget()
		f.Close()
	}
	if p.idle, p.closed = nil, true; p.running == 0 {
		p.setup.Release()
	}
}

// maxIdleFrames bounds the memory that a burst of concurrent runs leaves behind.
var maxIdleFrames = 2 * runtime.NumCPU()

func (c Config) workspace() *ops.Workspace {
	w := &ops.Workspace{Team: parallel.NewTeam(c.Threads), Budget: c.Budget}
	if newCopier := ops.Copiers[c.hostKind()]; newCopier != nil {
		w.Copier = newCopier()
	}
	if newQueue := ops.Queues[c.Place.Kind]; newQueue != nil {
		w.Queue = newQueue(c.Place)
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
