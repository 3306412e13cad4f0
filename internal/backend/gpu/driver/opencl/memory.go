package opencl

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
)

func (d *device) Allocate(bytes int) (m driver.Memory, err error) {
	if bytes < 0 {
		return 0, fmt.Errorf("cannot allocate %d bytes", bytes)
	}
	err = d.use(func() error {
		// OpenCL has no empty buffers.
		buffer, err := create(&cl.createBuffer, d.context, clMemReadWrite, uintptr(max(bytes, 1)), 0)
		if err != nil {
			return fmt.Errorf("allocating %d bytes: %w", bytes, err)
		}
		m = driver.Memory(buffer)
		d.mu.Lock()
		defer d.mu.Unlock()
		d.buffers[m] = struct{}{}
		return nil
	})
	return m, err
}

// Free need not wait, since queued commands hold references of their own.
func (d *device) Free(m driver.Memory) error {
	return d.use(func() error {
		d.mu.Lock()
		_, live := d.buffers[m]
		delete(d.buffers, m)
		d.mu.Unlock()
		if !live {
			return fmt.Errorf("memory %#x is not allocated", m)
		}
		return call(&cl.releaseMemObject, uintptr(m))
	})
}

// Write goes through a buffer of its own, since clEnqueueWriteBuffer either waits
// for the queue or keeps src.
func (d *device) Write(dst driver.Memory, offset int, src []byte) error {
	if len(src) == 0 {
		return nil
	}
	return d.enqueue(func() error {
		size := uintptr(len(src))
		const flags = clMemReadOnly | clMemCopyHostPtr
		staging, err := create(&cl.createBuffer, d.context, flags, size, uintptr(unsafe.Pointer(&src[0])))
		if err != nil {
			return err
		}
		err = call(&cl.enqueueCopyBuffer, d.queue, staging, uintptr(dst), 0, uintptr(offset), size, 0, 0, 0)
		return errors.Join(err, call(&cl.releaseMemObject, staging))
	})
}

func (d *device) Read(dst []byte, src driver.Memory, offset int) error {
	if len(dst) == 0 {
		return nil
	}
	return d.use(func() error {
		const blocking = clTrue
		return call(&cl.enqueueReadBuffer, d.queue, uintptr(src), blocking,
			uintptr(offset), uintptr(len(dst)), uintptr(unsafe.Pointer(&dst[0])), 0, 0, 0)
	})
}

func (d *device) Copy(dst driver.Memory, dstOffset int, src driver.Memory, srcOffset, bytes int) error {
	if bytes == 0 {
		return nil
	}
	return d.enqueue(func() error {
		return call(&cl.enqueueCopyBuffer, d.queue, uintptr(src), uintptr(dst),
			uintptr(srcOffset), uintptr(dstOffset), uintptr(bytes), 0, 0, 0)
	})
}
