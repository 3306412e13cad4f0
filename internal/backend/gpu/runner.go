package gpu

import (
	"bytes"
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// work queues the commands of a step. They must depend only on the call's shapes and
// addresses, and on the contents of the inputs that are in host memory.
type work func(q *queue, c *ops.Call)

// kernel returns one that reads the listed inputs in host memory.
func kernel(name string, w work, settings ...int) *backend.Kernel {
	return &backend.Kernel{Name: name, New: func() backend.Runner { return &runner{work: w} }, Settings: settings}
}

// runner prepares a step's commands once for each binding, and repeats them in later runs.
// It does so in the binding's first run, since only then do the arrays have addresses.
type runner struct {
	work     work
	prepared *preparation
}

func (r *runner) Bind(*ops.Call) { r.prepared = nil }

func (r *runner) Run(c *ops.Call) {
	q := backend.QueueOf(c.Workspace).(*queue)
	defer q.endStep()
	if p := r.prepared; p != nil && p.fits(c) && p.reclaim(q) {
		for _, cmd := range p.commands {
			q.unit.repeat(cmd)
		}
		return
	}
	q.endStep()
	r.prepared = nil
	q.preparing = &preparation{}
	for _, a := range slices.Concat(c.In, c.Out) {
		operand := operandOf(a)
		operand.contents = bytes.Clone(operand.contents)
		q.preparing.operands = append(q.preparing.operands, operand)
	}
	r.work(q, c)
	r.prepared = q.preparing
}

// command is a launch, or else another call of the driver.
type command struct {
	launch *driver.Launch
	call   func() error
}

// preparation is a step's commands, with all that they took for granted.
type preparation struct {
	commands []command
	operands []operand
	// scratch are the loans from the pool, which have been handed back.
	scratch []*buffer
	// sites are those of the launches that may fail. They followed so many others, in the fault that had this record.
	sites       []site
	sitesBefore int
	record      driver.Memory
}

// operand is where an array lies on the device, or else what it holds on the host.
type operand struct {
	address
	contents []byte
}

type address struct {
	memory driver.Memory
	offset int
}

func operandOf(a *graph.Array) operand {
	if a.Remote == nil {
		return operand{contents: a.Bytes}
	}
	return operand{address: address{bufferOf(a).span(a.Remote.Offset, 0), a.Remote.Offset}}
}

func (p *preparation) fits(c *ops.Call) bool {
	same := func(was operand, a *graph.Array) bool {
		is := operandOf(a)
		return is.address == was.address && bytes.Equal(is.contents, was.contents)
	}
	inputs := len(c.In)
	return slices.EqualFunc(p.operands[:inputs], c.In, same) && slices.EqualFunc(p.operands[inputs:], c.Out, same)
}

// reclaim borrows the scratch memory again and enters the sites, and reports whether all is where it was.
func (p *preparation) reclaim(q *queue) bool {
	for _, was := range p.scratch {
		if q.borrow(was.size).memory != was.memory {
			return false
		}
	}
	if len(p.sites) == 0 {
		return true
	}
	f := q.openFault()
	if f.record.memory != p.record || len(f.sites) != p.sitesBefore {
		return false
	}
	f.sites = append(f.sites, p.sites...)
	return true
}

// submit gives the device a new command, which is also part of any step that is being prepared.
func (q *queue) submit(cmd command) {
	q.unit.perform(cmd)
	if q.preparing != nil {
		q.preparing.commands = append(q.preparing.commands, cmd)
	}
}

func (u *unit) perform(cmd command) {
	graph.CheckDevice(u.pool.retrying(func() error {
		if l := cmd.launch; l != nil {
			return u.device.Launch(l.Kernel, l.Groups, l.Buffers, l.Args)
		}
		return u.device.after(cmd.call)
	}))
}

func (u *unit) repeat(cmd command) {
	if cmd.launch == nil || !u.device.hold(cmd.launch) {
		u.perform(cmd)
	}
}
