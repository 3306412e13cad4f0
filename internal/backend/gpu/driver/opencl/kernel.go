package opencl

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/base/library"
)

func (d *device) Compile(source string) (binary []byte, err error) {
	err = d.use(func() error {
		var pins runtime.Pinner
		defer pins.Unpin()
		start := library.CString(source)
		pins.Pin(start)
		program, err := create(&cl.createProgramWithSource, d.context, 1, uintptr(unsafe.Pointer(&start)), 0)
		if err != nil {
			return err
		}
		defer cl.releaseProgram.Call(program)
		if err := d.build(program); err != nil {
			return err
		}
		var size uintptr
		err = call(&cl.getProgramInfo, program, clProgramBinarySizes, wordSize, uintptr(unsafe.Pointer(&size)), 0)
		if err != nil {
			return err
		}
		if size == 0 {
			return errors.New("the OpenCL driver gives no binary for a program that it built")
		}
		binary = make([]byte, size)
		start = &binary[0]
		pins.Pin(start)
		return call(&cl.getProgramInfo, program, clProgramBinaries, wordSize, uintptr(unsafe.Pointer(&start)), 0)
	})
	return binary, err
}

func (d *device) build(program uintptr) error {
	options := library.CString(d.options)
	err := call(&cl.buildProgram, program, 1, uintptr(unsafe.Pointer(&d.id)), uintptr(unsafe.Pointer(options)), 0, 0)
	if err != nil {
		log, _ := text(&cl.getProgramBuildInfo, program, d.id, clProgramBuildLog)
		return fmt.Errorf("%w\n%s", err, log)
	}
	return nil
}

func (d *device) Load(binary []byte, function string) (k driver.Kernel, err error) {
	if len(binary) == 0 {
		return 0, fmt.Errorf("kernel %s: the binary is empty", function)
	}
	err = d.use(func() error {
		var pins runtime.Pinner
		defer pins.Unpin()
		start := &binary[0]
		size := uintptr(len(binary))
		pins.Pin(start)
		program, err := create(&cl.createProgramWithBinary, d.context, 1, uintptr(unsafe.Pointer(&d.id)),
			uintptr(unsafe.Pointer(&size)), uintptr(unsafe.Pointer(&start)), 0)
		if err != nil {
			return err
		}
		defer cl.releaseProgram.Call(program) // The kernel holds its own reference.
		if err := d.build(program); err != nil {
			return err
		}
		name := library.CString(function)
		kernel, err := create(&cl.createKernel, program, uintptr(unsafe.Pointer(name)))
		if err != nil {
			return err
		}
		// A kernel with many registers may allow less than its device does.
		group, err := number(&cl.getKernelWorkGroupInfo, kernel, d.id, clKernelWorkGroupSize)
		if err == nil && group < driver.GroupSize {
			err = fmt.Errorf("%s runs at most %d of its threads in a group, and it needs %d",
				d.info.Name, group, driver.GroupSize)
		}
		if err != nil {
			return errors.Join(err, call(&cl.releaseKernel, kernel))
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.kernels = append(d.kernels, kernel)
		k = driver.Kernel(kernel)
		return nil
	})
	if err != nil {
		return 0, fmt.Errorf("kernel %s: %w", function, err)
	}
	return k, nil
}

func (d *device) Launch(k driver.Kernel, groups int, buffers []driver.Memory, args []byte) error {
	if groups < 0 {
		return fmt.Errorf("cannot launch %d groups", groups)
	}
	if groups == 0 {
		return nil
	}
	return d.enqueue(func() error {
		d.mu.Lock()
		defer d.mu.Unlock()
		if err := setArguments(uintptr(k), buffers, args); err != nil {
			return err
		}
		d.grid.threads = uintptr(groups) * driver.GroupSize
		d.grid.group = driver.GroupSize
		return call(&cl.enqueueNDRangeKernel, d.queue, uintptr(k), 1, 0,
			uintptr(unsafe.Pointer(&d.grid.threads)), uintptr(unsafe.Pointer(&d.grid.group)), 0, 0, 0)
	})
}

func setArguments(kernel uintptr, buffers []driver.Memory, args []byte) error {
	for i := range buffers {
		err := call(&cl.setKernelArg, kernel, uintptr(i), wordSize, uintptr(unsafe.Pointer(&buffers[i])))
		if err != nil {
			return fmt.Errorf("buffer %d: %w", i, err)
		}
	}
	if len(args) == 0 {
		return nil
	}
	err := call(&cl.setKernelArg, kernel, uintptr(len(buffers)), uintptr(len(args)), uintptr(unsafe.Pointer(&args[0])))
	if err != nil {
		return fmt.Errorf("struct of %d bytes: %w", len(args), err)
	}
	return nil
}
