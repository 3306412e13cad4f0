package opencl

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/skiff/skiff/internal/base/library"
)

// These have the names that CL/cl.h gives them, by which a test checks them.
const (
	clTrue                         = 1
	clPlatformVersion              = 0x0901
	clDeviceTypeGPU                = 1 << 2
	clDeviceTypeAll                = 0xFFFFFFFF
	clDeviceType                   = 0x1000
	clDeviceMaxWorkGroupSize       = 0x1004
	clDeviceMaxMemAllocSize        = 0x1010
	clDeviceSingleFPConfig         = 0x101B
	clDeviceGlobalMemSize          = 0x101F
	clDeviceName                   = 0x102B
	clDriverVersion                = 0x102D
	clDeviceVersion                = 0x102F
	clFPCorrectlyRoundedDivideSqrt = 1 << 7
	clContextPlatform              = 0x1084
	clMemReadWrite                 = 1 << 0
	clMemReadOnly                  = 1 << 2
	clMemCopyHostPtr               = 1 << 5
	clProgramBinarySizes           = 0x1165
	clProgramBinaries              = 0x1166
	clProgramBuildLog              = 0x1183
	clKernelWorkGroupSize          = 0x11B0
	clDeviceNotFound               = -1
	clMemObjectAllocationFailure   = -4
	clOutOfResources               = -5
	clOutOfHostMemory              = -6
	clInvalidBufferSize            = -61
	clPlatformNotFoundKHR          = -1001
)

// wordSize is that of a handle and of size_t, since libraries load only in 64-bit programs.
const wordSize = 8

var cl struct {
	getPlatformIDs, getPlatformInfo, getDeviceIDs, getDeviceInfo         library.Function
	createContext, releaseContext                                        library.Function
	createCommandQueue, releaseCommandQueue, flush, finish               library.Function
	createBuffer, releaseMemObject, enqueueCopyBuffer, enqueueReadBuffer library.Function
	createProgramWithSource, createProgramWithBinary, releaseProgram     library.Function
	buildProgram, getProgramBuildInfo, getProgramInfo                    library.Function
	createKernel, releaseKernel, getKernelWorkGroupInfo                  library.Function
	setKernelArg, enqueueNDRangeKernel                                   library.Function
}

var functions = map[string]*library.Function{
	"clGetPlatformIDs":          &cl.getPlatformIDs,
	"clGetPlatformInfo":         &cl.getPlatformInfo,
	"clGetDeviceIDs":            &cl.getDeviceIDs,
	"clGetDeviceInfo":           &cl.getDeviceInfo,
	"clCreateContext":           &cl.createContext,
	"clReleaseContext":          &cl.releaseContext,
	"clCreateCommandQueue":      &cl.createCommandQueue,
	"clReleaseCommandQueue":     &cl.releaseCommandQueue,
	"clFlush":                   &cl.flush,
	"clFinish":                  &cl.finish,
	"clCreateBuffer":            &cl.createBuffer,
	"clReleaseMemObject":        &cl.releaseMemObject,
	"clEnqueueCopyBuffer":       &cl.enqueueCopyBuffer,
	"clEnqueueReadBuffer":       &cl.enqueueReadBuffer,
	"clCreateProgramWithSource": &cl.createProgramWithSource,
	"clCreateProgramWithBinary": &cl.createProgramWithBinary,
	"clReleaseProgram":          &cl.releaseProgram,
	"clBuildProgram":            &cl.buildProgram,
	"clGetProgramBuildInfo":     &cl.getProgramBuildInfo,
	"clGetProgramInfo":          &cl.getProgramInfo,
	"clCreateKernel":            &cl.createKernel,
	"clReleaseKernel":           &cl.releaseKernel,
	"clGetKernelWorkGroupInfo":  &cl.getKernelWorkGroupInfo,
	"clSetKernelArg":            &cl.setKernelArg,
	"clEnqueueNDRangeKernel":    &cl.enqueueNDRangeKernel,
}

var load = sync.OnceValue(func() error {
	name := "libOpenCL.so.1"
	switch runtime.GOOS {
	case "darwin":
		name = "/System/Library/Frameworks/OpenCL.framework/OpenCL"
	case "windows":
		name = "OpenCL.dll"
	}
	loader, err := library.Open(name)
	if errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("no OpenCL: %w", err)
	}
	if err != nil {
		return fmt.Errorf("no OpenCL loader: install it (ocl-icd-libopencl1 on Debian) and %s: %w", vendorDriver, err)
	}
	return loader.Bind(functions)
})

const vendorDriver = "the OpenCL driver of the GPU's vendor (or pocl-opencl-icd, which runs on the CPU)"

// call is for the functions that return a status.
//
//go:uintptrescapes
func call(f *library.Function, args ...uintptr) error {
	return check(f, int32(f.Call(args...)))
}

// create is for those that return an object, and their status through a last parameter.
//
//go:uintptrescapes
func create(f *library.Function, args ...uintptr) (uintptr, error) {
	status := new(int32)
	var pins runtime.Pinner
	pins.Pin(status)
	defer pins.Unpin()
	object := f.Call(append(args, uintptr(unsafe.Pointer(status)))...)
	return object, check(f, *status)
}

// number and text are for the clGet…Info functions. What selects the value comes in about.
func number(f *library.Function, about ...uintptr) (uint64, error) {
	value, err := query(f, about)
	var n uint64
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&n)), unsafe.Sizeof(n)), value)
	return n, err
}

func text(f *library.Function, about ...uintptr) (string, error) {
	value, err := query(f, about)
	return library.Text(value), err
}

func query(f *library.Function, about []uintptr) ([]byte, error) {
	var pins runtime.Pinner
	defer pins.Unpin()
	size := new(uintptr)
	pins.Pin(size)
	if err := call(f, append(about, 0, 0, uintptr(unsafe.Pointer(size)))...); err != nil || *size == 0 {
		return nil, err
	}
	value := make([]byte, *size)
	pins.Pin(&value[0])
	return value, call(f, append(about, *size, uintptr(unsafe.Pointer(&value[0])), 0)...)
}
