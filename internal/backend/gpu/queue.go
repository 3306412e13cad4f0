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
}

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
	if q.open != nil { // the run failed, or gave nothing that could be read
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
		q.unit.copy(bufferOf(dst), dst.Remote.Offset+to, bufferOf(src), src.Remote.Offset+from, bytes)
	}
}

func bufferOf(a *graph.Array) *buffer { return a.Remote.Buffer.(*buffer) }

func (q *queue) copyRegion(r *ops.Region, dst, src *graph.Array) {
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

// scratch returns memory for the launches that are queued before it is released.
func (q *queue) scratch(dtype tensor.DType, dims ...int) (a *graph.Array, release func()) {
	bytes, err := tensor.Meta{DType: dtype, Shape: tensor.ShapeOf(dims...)}.ByteSize()
	graph.Check(err)
	b, err := q.unit.pool.allocate(bytes)
	graph.CheckDevice(err)
	return &graph.Array{DType: dtype, Dims: dims, Remote: &graph.Remote{Buffer: b}}, b.Release
}

// upload is scratch with the contents of a host array.
func (q *queue) upload(contents *graph.Array) (a *graph.Array, release func()) {
	a, release = q.scratch(contents.DType, contents.Dims...)
	if err := q.unit.Upload(a.Remote.Buffer, contents.Bytes); err != nil {
		release()
		graph.CheckDevice(err)
	}
	return a, release
}
