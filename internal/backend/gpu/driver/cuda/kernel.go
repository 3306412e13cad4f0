package cuda

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/base/library"
)

func (d *device) Compile(source string) ([]byte, error) { return d.compiler.compile(source) }

func (d *device) Load(binary []byte, function string) (driver.Kernel, error) {
	if len(binary) == 0 {
		return 0, fmt.Errorf("kernel %s: the binary is empty", function)
	}
	var k driver.Kernel
	err := d.use(func() error {
		// The driver takes no length, and reads PTX up to a terminator.
		image := library.CString(string(binary))
		var module uintptr
		err := d.call(&d.moduleLoad, uintptr(unsafe.Pointer(&module)), uintptr(unsafe.Pointer(image)))
		if hasStatus(err, cudaErrorUnsupportedPTXVersion) {
			return fmt.Errorf("%w: update NVIDIA's driver, which is older than %s", err, d.compiler)
		}
		if err != nil {
			return err
		}
		name := library.CString(function)
		err = d.call(&d.moduleFunction, uintptr(unsafe.Pointer(&k)), module, uintptr(unsafe.Pointer(name)))
		if err != nil {
			return errors.Join(err, d.call(&d.moduleUnload, module))
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.modules = append(d.modules, module)
		return nil
	})
	if err != nil {
		return 0, fmt.Errorf("kernel %s: %w", function, err)
	}
	return k, nil
}

func (d *device) Launch(k driver.Kernel, groups int, buffers []driver.Memory, args []byte) error {
	return d.use(func() error {
		return d.launchOn(d.stream, &driver.Launch{Kernel: k, Groups: groups, Buffers: buffers, Args: args})
	})
}

func (d *device) launchOn(stream uintptr, l *driver.Launch) error {
	if l.Groups < 0 || l.Groups > math.MaxInt32 {
		return fmt.Errorf("cannot launch %d groups", l.Groups)
	}
	if l.Groups == 0 {
		return nil
	}
	// The driver follows a pointer to each parameter, and copies them all before it returns.
	var pins runtime.Pinner
	defer pins.Unpin()
	pins.Pin(unsafe.SliceData(l.Buffers))
	pins.Pin(unsafe.SliceData(l.Args))
	parameters := make([]unsafe.Pointer, len(l.Buffers)+1)
	for i := range l.Buffers {
		parameters[i] = unsafe.Pointer(&l.Buffers[i])
	}
	parameters[len(l.Buffers)] = unsafe.Pointer(unsafe.SliceData(l.Args))
	const sharedBytes = 0
	return d.call(&d.launch, uintptr(l.Kernel),
		uintptr(l.Groups), 1, 1,
		driver.GroupSize, 1, 1,
		sharedBytes, stream, uintptr(unsafe.Pointer(&parameters[0])), 0)
}
