package tensor

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/memory"
)

// lease is memory that has an owner to go back to. Views share one.
type lease struct {
	buffer   device.Buffer
	free     func()
	released atomic.Bool
}

// Release hands the memory of t and of all its views back to its allocator or
// device. They, and slices from [Data], must not be used afterwards. It does
// nothing for the collector's memory, or a second time.
func (t *Tensor) Release() {
	if t.lease != nil && !t.lease.released.Swap(true) {
		t.lease.free()
	}
}

// Released reports whether the tensor's memory has been handed back.
func (t *Tensor) Released() bool { return t.lease != nil && t.lease.released.Load() }

// Buffer returns the memory of a tensor on a device, for that device's
// kernels, or nil for a host tensor. It is valid while t is reachable.
func (t *Tensor) Buffer() device.Buffer {
	if t.lease == nil || t.Released() {
		return nil
	}
	return t.lease.buffer
}

// AllocOn returns a new tensor on a place. Off the host, its contents are
// unspecified.
func AllocOn(place device.Place, meta Meta) (*Tensor, error) {
	if place.IsHost() {
		t, err := Alloc(DefaultAllocator(), meta)
		if err == nil {
			t.place = place
		}
		return t, err
	}
	driver, err := driverOf(place)
	if err != nil {
		return nil, err
	}
	if meta.DType == String {
		return nil, fmt.Errorf("%v cannot hold strings", place)
	}
	size, err := meta.ByteSize()
	if err != nil {
		return nil, err
	}
	buffer, err := driver.Allocate(size)
	if err != nil {
		return nil, fmt.Errorf("%v on %v: %w", meta, place, err)
	}
	held := &lease{buffer: buffer}
	forgotten := runtime.AddCleanup(held, device.Buffer.Release, buffer)
	held.free = func() {
		forgotten.Stop()
		buffer.Release()
	}
	meta.LoD = meta.LoD.clone()
	return &Tensor{meta: meta, place: place, lease: held}, nil
}

// To returns t if it is on the place already, and otherwise a copy there.
// Reading from a device waits for the work that writes t, and reports its
// failure.
func (t *Tensor) To(place device.Place) (*Tensor, error) {
	if t.place == place && !t.Released() {
		return t, nil
	}
	moved, err := AllocOn(place, t.meta)
	if err != nil {
		return nil, err
	}
	if err := Copy(context.Background(), moved, t); err != nil {
		moved.Release()
		return nil, err
	}
	return moved, nil
}

// Copy overwrites dst with src. They have one type and shape, and may be on
// any places.
func Copy(ctx context.Context, dst, src *Tensor) (err error) {
	defer memory.Catch(&err)
	defer runtime.KeepAlive(dst)
	defer runtime.KeepAlive(src)
	if dst.Released() || src.Released() {
		return errors.New("the tensor was released")
	}
	if dst.meta.DType != src.meta.DType || dst.meta.Shape != src.meta.Shape {
		return fmt.Errorf("cannot copy %v into %v", src.meta, dst.meta)
	}
	switch {
	case !src.place.IsHost():
		return copyFromDevice(ctx, dst, src)
	case !dst.place.IsHost():
		return upload(dst, src.bytes)
	}
	copy(dst.bytes, src.bytes)
	copy(dst.strings, src.strings)
	return nil
}

// copyFromDevice goes through the host, unless the driver can copy within its device.
func copyFromDevice(ctx context.Context, dst, src *Tensor) error {
	driver, err := driverOf(src.place)
	if err != nil {
		return err
	}
	size, _ := src.meta.ByteSize() // checked when src was made
	if copier, ok := driver.(device.Copier); ok && dst.place == src.place {
		return copier.Copy(dst.lease.buffer, src.lease.buffer, size)
	}
	data := dst.bytes
	if !dst.place.IsHost() {
		data = memory.Raw(size)
	}
	if err := driver.Download(ctx, data, src.lease.buffer); err != nil {
		return fmt.Errorf("read from %v: %w", src.place, err)
	}
	if dst.place.IsHost() {
		return nil
	}
	return upload(dst, data)
}

func upload(dst *Tensor, data []byte) error {
	driver, err := driverOf(dst.place)
	if err != nil {
		return err
	}
	if err := driver.Upload(dst.lease.buffer, data); err != nil {
		return fmt.Errorf("write to %v: %w", dst.place, err)
	}
	return nil
}

func driverOf(place device.Place) (device.Driver, error) {
	c, err := device.Get(place)
	if err != nil {
		return nil, err
	}
	return c.Driver(), nil
}
