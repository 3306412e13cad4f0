// Package opencl drives a device through OpenCL 1.2, which it loads at run time.
package opencl

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/base/library"
)

// Count returns the number of devices on all platforms, or why there is none.
func Count() (int, error) {
	all, err := devices()
	return len(all), err
}

// Open opens one of the devices. GPUs come first.
func Open(index int) (driver.Device, error) {
	all, err := devices()
	if err != nil {
		return nil, err
	}
	if index < 0 || index >= len(all) {
		return nil, fmt.Errorf("no OpenCL device %d: found %d, numbered from 0", index, len(all))
	}
	d := &device{identity: all[index], buffers: map[driver.Memory]struct{}{}}
	if err := d.describe(); err != nil {
		return nil, err
	}
	properties := [...]uintptr{clContextPlatform, d.platform, 0}
	d.context, err = create(&cl.createContext, uintptr(unsafe.Pointer(&properties)),
		1, uintptr(unsafe.Pointer(&d.id)), 0, 0)
	if err != nil {
		return nil, err
	}
	d.queue, err = create(&cl.createCommandQueue, d.context, d.id, 0)
	if err != nil {
		return nil, errors.Join(err, call(&cl.releaseContext, d.context))
	}
	return d, nil
}

type identity struct{ platform, id uintptr }

// devices runs once, since some platforms fail if two threads start them together.
var devices = sync.OnceValues(func() ([]identity, error) {
	if err := load(); err != nil {
		return nil, err
	}
	platforms, err := listPlatforms()
	if err != nil {
		return nil, err
	}
	var gpus, others []identity
	var failures []error // One broken platform must not hide the others.
	for _, platform := range platforms {
		ids, err := listDevices(platform)
		failures = append(failures, err)
		for _, id := range ids {
			kind, err := number(&cl.getDeviceInfo, id, clDeviceType)
			switch {
			case err != nil:
				failures = append(failures, err)
			case kind&clDeviceTypeGPU != 0:
				gpus = append(gpus, identity{platform, id})
			default:
				others = append(others, identity{platform, id})
			}
		}
	}
	if len(gpus)+len(others) == 0 {
		none := errors.New("no OpenCL device: check that this user may open the GPU, and install " + vendorDriver)
		return nil, errors.Join(none, errors.Join(failures...))
	}
	return append(gpus, others...), nil
})

func listPlatforms() ([]uintptr, error) {
	var n uint32
	err := call(&cl.getPlatformIDs, 0, 0, uintptr(unsafe.Pointer(&n)))
	if err != nil && !hasStatus(err, clPlatformNotFoundKHR) {
		return nil, err
	}
	if n == 0 {
		return nil, errors.New("no OpenCL platform: install " + vendorDriver)
	}
	ids := make([]uintptr, n)
	return ids, call(&cl.getPlatformIDs, uintptr(n), uintptr(unsafe.Pointer(&ids[0])), 0)
}

func listDevices(platform uintptr) ([]uintptr, error) {
	var n uint32
	err := call(&cl.getDeviceIDs, platform, clDeviceTypeAll, 0, 0, uintptr(unsafe.Pointer(&n)))
	if err != nil && !hasStatus(err, clDeviceNotFound) {
		return nil, err
	}
	if n == 0 {
		return nil, nil
	}
	ids := make([]uintptr, n)
	err = call(&cl.getDeviceIDs, platform, clDeviceTypeAll, uintptr(n), uintptr(unsafe.Pointer(&ids[0])), 0)
	if err != nil {
		return nil, err
	}
	return ids, nil
}

type device struct {
	identity
	info    driver.Info
	options string // for the compiler

	// life is held for reading by every call, so that Close cannot pull the handles from under one.
	life           sync.RWMutex
	context, queue uintptr // zero once closed

	// mu guards the fields below, and kernels' arguments from when they are set until the launch.
	mu      sync.Mutex
	buffers map[driver.Memory]struct{}
	kernels []uintptr
	grid    struct{ threads, group uintptr }
}

func (d *device) describe() error {
	var failures []error
	size := func(what uintptr) int {
		n, err := number(&cl.getDeviceInfo, d.id, what)
		failures = append(failures, err)
		return int(min(n, math.MaxInt))
	}
	words := func(f *library.Function, object, what uintptr) string {
		s, err := text(f, object, what)
		failures = append(failures, err)
		return s
	}
	if size(clDeviceSingleFPConfig)&clFPCorrectlyRoundedDivideSqrt != 0 {
		d.options = "-cl-fp32-correctly-rounded-divide-sqrt"
	}
	name := words(&cl.getDeviceInfo, d.id, clDeviceName)
	d.info = driver.Info{
		Name: name,
		Compiler: strings.Join([]string{
			name,
			words(&cl.getPlatformInfo, d.platform, clPlatformVersion),
			words(&cl.getDeviceInfo, d.id, clDeviceVersion),
			words(&cl.getDeviceInfo, d.id, clDriverVersion),
			d.options,
		}, "; "),
		Memory:  size(clDeviceGlobalMemSize),
		Largest: size(clDeviceMaxMemAllocSize),
	}
	group := size(clDeviceMaxWorkGroupSize)
	if err := errors.Join(failures...); err != nil {
		return err
	}
	if group < driver.GroupSize {
		return fmt.Errorf("OpenCL device %q runs at most %d threads in a group, and the kernels need %d",
			name, group, driver.GroupSize)
	}
	return nil
}

func (d *device) Info() driver.Info { return d.info }

// use runs work unless the device is closed.
func (d *device) use(work func() error) error {
	d.life.RLock()
	defer d.life.RUnlock()
	if d.context == 0 {
		return errClosed
	}
	return work()
}

// enqueue is use for work that nothing waits for, which a driver may hold back until a flush.
func (d *device) enqueue(work func() error) error {
	return d.use(func() error {
		if err := work(); err != nil {
			return err
		}
		return call(&cl.flush, d.queue)
	})
}

func (d *device) Finish() error {
	return d.use(func() error { return call(&cl.finish, d.queue) })
}

func (d *device) Close() error {
	d.life.Lock()
	defer d.life.Unlock()
	if d.context == 0 {
		return nil
	}
	failures := []error{call(&cl.finish, d.queue)}
	for _, kernel := range d.kernels {
		failures = append(failures, call(&cl.releaseKernel, kernel))
	}
	for buffer := range d.buffers {
		failures = append(failures, call(&cl.releaseMemObject, uintptr(buffer)))
	}
	failures = append(failures, call(&cl.releaseCommandQueue, d.queue), call(&cl.releaseContext, d.context))
	d.context, d.queue = 0, 0
	d.kernels, d.buffers = nil, nil
	return errors.Join(failures...)
}
