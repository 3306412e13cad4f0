package cuda

import (
	"fmt"
	"runtime"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
)

func (d *device) Allocate(bytes int) (driver.Memory, error) {
	if bytes < 0 {
		return 0, fmt.Errorf("cannot allocate %d bytes", bytes)
	}
	var m driver.Memory
	err := d.use(func() error {
		// CUDA has no empty allocations.
		if err := d.call(&d.allocate, uintptr(unsafe.Pointer(&m)), uintptr(max(bytes, 1))); err != nil {
			return fmt.Errorf("allocating %d bytes: %w", bytes, err)
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.buffers[m] = struct{}{}
		return nil
	})
	return m, err
}

// Free waits for the queue, which cuMemFree does in practice but does not promise.
func (d *device) Free(m driver.Memory) error {
	return d.use(func() error {
		if err := d.call(&d.streamWait, d.stream); err != nil {
			return err
		}
		d.mu.Lock()
		_, live := d.buffers[m]
		delete(d.buffers, m)
		d.mu.Unlock()
		if !live {
			return fmt.Errorf("memory %#x is not allocated", m)
		}
		return d.call(&d.free, uintptr(m))
	})
}

func (d *device) Write(dst driver.Memory, offset int, src []byte) error {
	if len(src) == 0 {
		return nil
	}
	return d.use(func() error { return d.stage(address(dst, offset), src) })
}

func (d *device) Read(dst []byte, src driver.Memory, offset int) error {
	if len(dst) == 0 {
		return nil
	}
	return d.use(func() error {
		var pins runtime.Pinner // The copy may last until the wait.
		defer pins.Unpin()
		pins.Pin(&dst[0])
		err := d.call(&d.copyOut, uintptr(unsafe.Pointer(&dst[0])), address(src, offset), uintptr(len(dst)), d.stream)
		if err != nil {
			return err
		}
		return d.call(&d.streamWait, d.stream)
	})
}

func (d *device) Copy(dst driver.Memory, dstOffset int, src driver.Memory, srcOffset, bytes int) error {
	if bytes == 0 {
		return nil
	}
	return d.use(func() error {
		return d.call(&d.copyWithin, address(dst, dstOffset), address(src, srcOffset), uintptr(bytes), d.stream)
	})
}

func address(m driver.Memory, offset int) uintptr { return uintptr(m) + uintptr(offset) }
