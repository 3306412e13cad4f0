package gpu

import (
	"context"
	"fmt"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
)

// unit is an open device. It is the [device.Driver] of its place.
type unit struct {
	backend  *backend.Backend
	device   *stream
	library  driver.Multiplier // or nil
	pool     pool
	records  pool // of faults, which must not keep the other from being trimmed
	programs programs
	faults   faultLog
}

func newUnit(d driver.Device, dialect Dialect) *unit {
	s := newStream(d)
	u := &unit{
		device: s, pool: pool{device: s, info: d.Info()}, records: pool{device: s, info: d.Info(), keeps: true},
		programs: programs{device: d, dialect: dialect},
	}
	u.library, _ = d.(driver.Multiplier)
	return u
}

// Backend makes the unit a [backend.Provider].
func (u *unit) Backend() *backend.Backend { return u.backend }

func (u *unit) String() string {
	return fmt.Sprintf("%s (%s)", u.pool.info.Name, memory.Format(u.pool.info.Memory))
}

func (u *unit) Allocate(bytes int) (device.Buffer, error) {
	b, err := u.pool.allocate(bytes)
	if err != nil {
		return nil, err
	}
	return b, nil
}

func (u *unit) Upload(dst device.Buffer, src []byte) (err error) {
	defer graph.Catch(&err)
	b := dst.(*buffer)
	b.faults.Store(nil)
	u.write(b, 0, src)
	return nil
}

func (u *unit) Download(ctx context.Context, dst []byte, src device.Buffer) (err error) {
	defer graph.Catch(&err)
	b := src.(*buffer)
	u.wait(ctx)
	graph.Check(b.failures().first())
	return u.device.Read(dst, b.span(0, len(dst)), 0)
}

func (u *unit) Copy(dst, src device.Buffer, bytes int) (err error) {
	defer graph.Catch(&err)
	to, from := dst.(*buffer), src.(*buffer)
	if to == from {
		return nil
	}
	to.faults.Store(from.faults.Load())
	u.perform(u.copying(to, 0, from, 0, bytes))
	return nil
}

func (u *unit) Wait(ctx context.Context) (err error) {
	defer graph.Catch(&err)
	u.wait(ctx)
	return u.faults.drain()
}

func (u *unit) write(to *buffer, offset int, src []byte) {
	graph.CheckDevice(u.pool.retrying(func() error { return u.device.Write(to.span(offset, len(src)), offset, src) }))
}

func (u *unit) copying(to *buffer, toOffset int, from *buffer, fromOffset, bytes int) command {
	dst, src := to.span(toOffset, bytes), from.span(fromOffset, bytes)
	return command{call: func() error { return u.device.Copy(dst, toOffset, src, fromOffset, bytes) }}
}

// wait gives up when ctx ends, though the work that is queued goes on.
func (u *unit) wait(ctx context.Context) {
	graph.Check(ctx.Err())
	if ctx.Done() == nil {
		graph.CheckDevice(u.device.Finish())
		return
	}
	finished := make(chan error, 1)
	go func() { finished <- u.device.Finish() }()
	select {
	case err := <-finished:
		graph.CheckDevice(err)
	case <-ctx.Done():
		graph.Check(ctx.Err())
	}
}
