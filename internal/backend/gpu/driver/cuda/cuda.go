// Package cuda drives an NVIDIA GPU through the driver API, NVRTC and, where it is
// installed, cuBLAS. It loads them at run time, and looks first in the folders that
// SKIFF_CUDA_PATH lists.
package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/base/library"
)

var errClosed = errors.New("the CUDA device is closed")

// Count returns the number of devices, or why there is none.
func Count() (int, error) {
	_, count, err := start()
	return count, err
}

func start() (*api, int, error) {
	a, err := loadDriver()
	if err != nil {
		return nil, 0, err
	}
	var count int32
	err = a.call(&a.initialize, 0)
	if err == nil {
		err = a.call(&a.deviceCount, uintptr(unsafe.Pointer(&count)))
	}
	if err != nil && !hasStatus(err, cudaErrorNoDevice) {
		return nil, 0, fmt.Errorf("the CUDA driver does not start (does nvidia-smi work?): %w", err)
	}
	if count == 0 {
		return nil, 0, errors.New("no CUDA device: check that nvidia-smi lists a GPU, " +
			"and that CUDA_VISIBLE_DEVICES does not hide it")
	}
	return a, int(count), nil
}

// Open opens one of the devices. It is also a driver.Multiplier if cuBLAS loads.
func Open(index int) (driver.Device, error) {
	a, count, err := start()
	if err != nil {
		return nil, err
	}
	if index < 0 || index >= count {
		return nil, fmt.Errorf("no CUDA device %d: found %d, numbered from 0", index, count)
	}
	d := &device{api: a, buffers: map[driver.Memory]struct{}{}, graphs: map[driver.Graph]struct{}{}}
	if err := d.describe(index); err != nil {
		return nil, err
	}
	if err := d.call(&d.retainContext, uintptr(unsafe.Pointer(&d.context)), uintptr(d.id)); err != nil {
		return nil, err
	}
	err = d.use(func() error {
		if err := d.call(&d.streamCreate, uintptr(unsafe.Pointer(&d.stream)), cuStreamNonBlocking); err != nil {
			return err
		}
		d.blas = findBLAS(d.release, d.stream)
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, d.call(&d.releaseContext, uintptr(d.id)))
	}
	if d.blas != nil {
		return multiplier{d}, nil
	}
	return d, nil
}

type device struct {
	*api
	id       int32
	info     driver.Info
	release  int // the newest major version of CUDA that the driver runs
	compiler *compiler
	blas     *blas // may be nil

	// life is held for reading by every call, so that Close cannot pull the handles from under one.
	life            sync.RWMutex
	context, stream uintptr // zero once closed
	staging         staging

	mu      sync.Mutex // guards the fields below
	buffers map[driver.Memory]struct{}
	graphs  map[driver.Graph]struct{}
	modules []uintptr
}

func (d *device) describe(index int) error {
	if err := d.call(&d.deviceGet, uintptr(unsafe.Pointer(&d.id)), uintptr(index)); err != nil {
		return err
	}
	var (
		name                  [256]byte
		memory                uint64
		major, minor, version int32
	)
	id := uintptr(d.id)
	err := errors.Join(
		d.call(&d.deviceName, uintptr(unsafe.Pointer(&name)), uintptr(len(name)), id),
		d.call(&d.deviceMemory, uintptr(unsafe.Pointer(&memory)), id),
		d.call(&d.deviceAttribute, uintptr(unsafe.Pointer(&major)), cuDeviceAttributeComputeCapabilityMajor, id),
		d.call(&d.deviceAttribute, uintptr(unsafe.Pointer(&minor)), cuDeviceAttributeComputeCapabilityMinor, id),
		d.call(&d.driverVersion, uintptr(unsafe.Pointer(&version))),
	)
	if err != nil {
		return err
	}
	d.release = int(version / 1000)
	d.compiler, err = findCompiler(d.release, int(10*major+minor))
	if err != nil {
		return err
	}
	size := int(min(memory, math.MaxInt))
	d.info = driver.Info{Name: library.Text(name[:]), Compiler: d.compiler.String(), Memory: size, Largest: size}
	return nil
}

func (d *device) Info() driver.Info { return d.info }

// use runs work in the device's context, unless the device is closed.
func (d *device) use(work func() error) error {
	d.life.RLock()
	defer d.life.RUnlock()
	if d.context == 0 {
		return errClosed
	}
	return d.inContext(work)
}

// inContext leaves the thread's context as it was, since other users of CUDA may run on it next.
func (d *device) inContext(work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := d.call(&d.pushContext, d.context); err != nil {
		return err
	}
	err := work()
	var popped uintptr
	return cmp.Or(err, d.call(&d.popContext, uintptr(unsafe.Pointer(&popped))))
}

func (d *device) Finish() error {
	return d.use(func() error { return d.call(&d.streamWait, d.stream) })
}

// Close frees each thing itself, since the primary context may have other users.
func (d *device) Close() error {
	d.life.Lock()
	defer d.life.Unlock()
	if d.context == 0 {
		return nil
	}
	err := d.inContext(func() error {
		failures := []error{d.call(&d.streamWait, d.stream), d.closeStaging()}
		if d.blas != nil {
			failures = append(failures, d.blas.close())
		}
		for graph := range d.graphs {
			failures = append(failures, d.call(&d.readyGraphDestroy, uintptr(graph)))
		}
		for buffer := range d.buffers {
			failures = append(failures, d.call(&d.free, uintptr(buffer)))
		}
		for _, module := range d.modules {
			failures = append(failures, d.call(&d.moduleUnload, module))
		}
		failures = append(failures, d.call(&d.streamDestroy, d.stream))
		// After a kernel's fault every call repeats it, so the first failure says it all.
		return cmp.Or(failures...)
	})
	d.context, d.stream = 0, 0
	d.buffers, d.graphs, d.modules = nil, nil, nil
	return cmp.Or(err, d.call(&d.releaseContext, uintptr(d.id)))
}
