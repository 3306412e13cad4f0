package gpu

import (
	"context"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// queue is one run's use of a unit.
type queue struct {
	unit *unit
	// faults are those of the inputs and of the run itself, which is still adding to open.
	faults faults
	open   *fault
	launch launch // reused

	// preparing is the step under way, unless that repeats, and borrowed its scratch memory.
	preparing *preparation
	borrowed  []*buffer
	// moves are the launches of the copies between steps.
	moves map[move]command
}

// move is all that a copy's launch depends on.
type move struct {
	region   ops.Region
	dst, src address
	dtype    tensor.DType
}

// mostMoves bounds those that a queue remembers.
const mostMoves = 1024

func (q *queue) Depend(input *graph.Remote) {
	if more := input.Buffer.(*buffer).failures(); len(more) > 0 {
		q.faults = q.faults.with(more...)
	}
}

func (q *queue) Publish(result *graph.Remote) {
	if q.open != nil {
		q.unit.faults.add(q.open)
		q.seal()
	}
	list := q.faults
	result.Buffer.(*buffer).faults.Store(&list)
}

// seal ends the open fault, which may then be read.
func (q *queue) seal() {
	if q.open != nil {
		q.faults = q.faults.with(q.open)
		q.open = nil
	}
}

func (q *queue) Wait(ctx context.Context) {
	q.unit.wait(ctx)
	if q.open != nil {
		_ = q.open.result() // frees its record, whichever fault is reported
		q.seal()
	}
	graph.Check(q.faults.first())
}

func (q *queue) End() {
	_ = q.unit.device.flush() // a failure stays with the stream, for the next wait
	if q.open != nil {        // the run failed, or gave nothing that could be read
		q.open.record.Release()
	}
	q.faults, q.open = nil, nil
}

func (q *queue) Copy(w *ops.Workspace, r *ops.Region, dst, src *graph.Array) {
	if inner := r.Inner(); r.Rank > 1 || inner.From != 1 || inner.To != 1 {
		q.copyRegion(r, dst, src)
		return
	}
	width := src.DType.Bits() / 8
	from := r.From * width
	to := r.To * width
	bytes := r.Size() * width
	switch {
	case src.Remote == nil:
		q.unit.write(bufferOf(dst), dst.Remote.Offset+to, src.Bytes[from:][:bytes])
	case dst.Remote == nil:
		q.Wait(w.Context)
		from += src.Remote.Offset
		graph.CheckDevice(q.unit.device.Read(dst.Bytes[to:][:bytes], bufferOf(src).span(from, bytes), from))
	default:
		q.submit(q.unit.copying(bufferOf(dst), dst.Remote.Offset+to, bufferOf(src), src.Remote.Offset+from, bytes))
	}
}

func bufferOf(a *graph.Array) *buffer { return a.Remote.Buffer.(*buffer) }

// copyRegion remembers the launch of a copy that is no part of a kernel's step.
func (q *queue) copyRegion(r *ops.Region, dst, src *graph.Array) {
	if q.preparing != nil {
		q.launchCopy(r, dst, src)
		return
	}
	key := move{*r, operandOf(dst).address, operandOf(src).address, src.DType}
	if cmd, isKnown := q.moves[key]; isKnown {
		q.unit.repeat(cmd)
		return
	}
	if q.moves == nil || len(q.moves) == mostMoves {
		q.moves = map[move]command{}
	}
	q.preparing = &preparation{}
	defer q.endStep()
	q.launchCopy(r, dst, src)
	for _, cmd := range q.preparing.commands {
		q.moves[key] = cmd
	}
}

func (q *queue) launchCopy(r *ops.Region, dst, src *graph.Array) {
	var sizes, from, to []int
	for _, loop := range slices.Backward(r.Loops[:r.Rank]) {
		sizes = append(sizes, loop.Size)
		from = append(from, loop.From)
		to = append(to, loop.To)
	}
	l := q.begin("copy")
	l.pointer("x", word(src.DType), src, r.From)
	l.pointer("y", word(dst.DType), dst, r.To)
	l.int("rank", r.Rank)
	l.ints("sizes", sizes, len(r.Loops))
	l.ints("from", from, len(r.Loops))
	l.ints("to", to, len(r.Loops))
	l.each(r.Size())
}

// scratch returns memory that lasts to the end of the step.
func (q *queue) scratch(dtype tensor.DType, dims ...int) *graph.Array {
	bytes, err := tensor.Meta{DType: dtype, Shape: tensor.ShapeOf(dims...)}.ByteSize()
	graph.Check(err)
	b := q.borrow(bytes)
	if q.preparing != nil {
		q.preparing.scratch = append(q.preparing.scratch, b)
	}
	return &graph.Array{DType: dtype, Dims: dims, Remote: &graph.Remote{Buffer: b}}
}

func (q *queue) borrow(bytes int) *buffer {
	b, err := q.unit.pool.allocate(bytes)
	graph.CheckDevice(err)
	q.borrowed = append(q.borrowed, b)
	return b
}

// endStep hands the scratch memory back, the last first, so that the same loans get the same memory again.
func (q *queue) endStep() {
	for _, b := range slices.Backward(q.borrowed) {
		b.Release()
	}
	q.borrowed, q.preparing = q.borrowed[:0], nil
}

// upload is scratch with the contents of a host array, which must not change.
func (q *queue) upload(contents *graph.Array) *graph.Array {
	a := q.scratch(contents.DType, contents.Dims...)
	device, dst := q.unit.device, bufferOf(a).memory
	q.submit(command{call: func() error { return device.Write(dst, 0, contents.Bytes) }})
	return a
}

// openFault returns the one that the run's launches are adding to.
func (q *queue) openFault() *fault {
	if q.open == nil {
		var none [3 * 8]byte
		record, err := q.unit.records.allocate(len(none))
		graph.CheckDevice(err)
		q.open = &fault{record: record}
		q.unit.write(record, 0, none[:])
	}
	return q.open
}
