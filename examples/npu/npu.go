// Package npu shows how a vendor adds a kind of place, using only Skiff's public
// packages. Importing it is enough.
//
// The device is simulated: its memory is byte slices, and its command queue is a
// goroutine. It has kernels for "expand" and "matmul_v2", and the CPU runs the rest.
package npu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/op"
	"github.com/skiff/skiff/tensor"
)

// Place is the one device of the kind.
var Place = device.Place{Kind: "npu"}

// capacity is the device's memory, in bytes.
const capacity = 64 << 20

func init() {
	err := errors.Join(
		device.Register(Place.Kind, provider{}),
		op.AddKernel("expand", op.Kernel{Kind: Place.Kind, Run: expand}),
		op.AddKernel("matmul_v2", op.Kernel{Kind: Place.Kind, DType: tensor.Float32, Run: matMul}),
	)
	if err != nil {
		panic(err)
	}
}

type provider struct{}

func (provider) Count() (int, error) { return 1, nil }

func (provider) Open(int) (device.Driver, error) {
	d := &driver{queue: make(chan func(), 64)}
	go func() {
		for command := range d.queue {
			command()
		}
	}()
	return d, nil
}

type driver struct {
	queue chan func()
	used  atomic.Int64
	// fault is the first failure since the last Wait. Only commands touch it.
	fault error
}

// buffer is device memory. Only commands touch its bytes and its fault.
type buffer struct {
	driver *driver
	size   int64
	bytes  []byte
	fault  error // of the command that last wrote it
}

func (d *driver) Allocate(size int) (device.Buffer, error) {
	if used := d.used.Add(int64(size)); used > capacity {
		d.used.Add(-int64(size))
		return nil, fmt.Errorf("out of memory: the device has %d MiB", capacity>>20)
	}
	return &buffer{driver: d, size: int64(size), bytes: make([]byte, size)}, nil
}

// Release can give the space back at once, since queued commands keep the bytes alive.
func (b *buffer) Release() { b.driver.used.Add(-b.size) }

// launch queues work that writes dst from sources. A failure stays with dst, and
// with whatever is later made from it.
func (d *driver) launch(work func() error, dst *buffer, sources ...*buffer) {
	d.queue <- func() {
		var err error
		for _, source := range sources {
			err = cmp.Or(err, source.fault)
		}
		if err == nil {
			err = work()
		}
		dst.fault, d.fault = err, cmp.Or(d.fault, err)
	}
}

// await queues a command, and returns its result.
func (d *driver) await(ctx context.Context, command func() error) error {
	done := make(chan error, 1)
	select {
	case d.queue <- func() { done <- command() }:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (d *driver) Upload(dst device.Buffer, src []byte) error {
	b, staged := dst.(*buffer), slices.Clone(src)
	d.launch(func() error { copy(b.bytes, staged); return nil }, b)
	return nil
}

// Download stages the bytes, so that a cancelled read never writes dst later.
func (d *driver) Download(ctx context.Context, dst []byte, src device.Buffer) error {
	b, staged := src.(*buffer), make([]byte, len(dst))
	if err := d.await(ctx, func() error { copy(staged, b.bytes); return b.fault }); err != nil {
		return err
	}
	copy(dst, staged)
	return nil
}

func (d *driver) Wait(ctx context.Context) error {
	return d.await(ctx, func() (fault error) {
		if ctx.Err() != nil {
			return ctx.Err() // and the fault is kept for a caller who will hear of it
		}
		fault, d.fault = d.fault, nil
		return fault
	})
}
