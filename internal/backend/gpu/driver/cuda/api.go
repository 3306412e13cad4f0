package cuda

import (
	"errors"
	"fmt"
	"path/filepath"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/base/library"
)

// These have the names that cuda.h gives them, by which a test checks them.
const (
	cuDeviceAttributeComputeCapabilityMajor = 75
	cuDeviceAttributeComputeCapabilityMinor = 76
	cuStreamNonBlocking                     = 1
	cuStreamCaptureModeRelaxed              = 2
	cuEventDisableTiming                    = 2
	cudaErrorOutOfMemory                    = 2
	cudaErrorNoDevice                       = 100
	cudaErrorUnsupportedPTXVersion          = 222
)

// api is NVIDIA's driver.
type api struct {
	initialize, driverVersion, errorName                              library.Function
	deviceCount, deviceGet, deviceName, deviceMemory, deviceAttribute library.Function
	retainContext, releaseContext, pushContext, popContext            library.Function
	streamCreate, streamDestroy, streamWait                           library.Function
	eventCreate, eventDestroy, eventRecord, eventWait                 library.Function
	allocate, free, allocateHost, freeHost                            library.Function
	copyIn, copyOut, copyWithin                                       library.Function
	moduleLoad, moduleUnload, moduleFunction, launch                  library.Function
	beginCapture, endCapture, graphInstantiate, graphLaunch           library.Function
	graphDestroy, readyGraphDestroy                                   library.Function
}

func loadDriver() (*api, error) {
	var paths []string
	for _, folder := range folders() {
		paths = append(paths, filepath.Join(folder, fileName("libcuda.so.1", "nvcuda.dll")))
	}
	lib, err := library.Open(paths...)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, fmt.Errorf("no CUDA: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("no CUDA driver: install NVIDIA's driver for the GPU: %w", err)
	}
	a := new(api)
	// A name without its _v2 is also there, but takes sizes and addresses of 32 bits.
	err = lib.Bind(map[string]*library.Function{
		"cuInit":                       &a.initialize,
		"cuDriverGetVersion":           &a.driverVersion,
		"cuGetErrorName":               &a.errorName,
		"cuDeviceGetCount":             &a.deviceCount,
		"cuDeviceGet":                  &a.deviceGet,
		"cuDeviceGetName":              &a.deviceName,
		"cuDeviceTotalMem_v2":          &a.deviceMemory,
		"cuDeviceGetAttribute":         &a.deviceAttribute,
		"cuDevicePrimaryCtxRetain":     &a.retainContext,
		"cuDevicePrimaryCtxRelease_v2": &a.releaseContext,
		"cuCtxPushCurrent_v2":          &a.pushContext,
		"cuCtxPopCurrent_v2":           &a.popContext,
		"cuStreamCreate":               &a.streamCreate,
		"cuStreamDestroy_v2":           &a.streamDestroy,
		"cuStreamSynchronize":          &a.streamWait,
		"cuEventCreate":                &a.eventCreate,
		"cuEventDestroy_v2":            &a.eventDestroy,
		"cuEventRecord":                &a.eventRecord,
		"cuEventSynchronize":           &a.eventWait,
		"cuMemAlloc_v2":                &a.allocate,
		"cuMemFree_v2":                 &a.free,
		"cuMemAllocHost_v2":            &a.allocateHost,
		"cuMemFreeHost":                &a.freeHost,
		"cuMemcpyHtoDAsync_v2":         &a.copyIn,
		"cuMemcpyDtoHAsync_v2":         &a.copyOut,
		"cuMemcpyDtoDAsync_v2":         &a.copyWithin,
		"cuModuleLoadData":             &a.moduleLoad,
		"cuModuleUnload":               &a.moduleUnload,
		"cuModuleGetFunction":          &a.moduleFunction,
		"cuLaunchKernel":               &a.launch,
		"cuStreamBeginCapture_v2":      &a.beginCapture,
		"cuStreamEndCapture":           &a.endCapture,
		"cuGraphInstantiateWithFlags":  &a.graphInstantiate,
		"cuGraphLaunch":                &a.graphLaunch,
		"cuGraphDestroy":               &a.graphDestroy,
		"cuGraphExecDestroy":           &a.readyGraphDestroy,
	})
	if err != nil {
		return nil, fmt.Errorf("the CUDA driver is too old: install one for CUDA 11.4 or later: %w", err)
	}
	return a, nil
}

//go:uintptrescapes
func (a *api) call(f *library.Function, args ...uintptr) error {
	status := int32(f.Call(args...))
	if status == 0 {
		return nil
	}
	var text uintptr
	a.errorName.Call(uintptr(status), uintptr(unsafe.Pointer(&text)))
	return callError{f.Name, library.TextAt(text), status, status == cudaErrorOutOfMemory}
}

type callError struct {
	function, name string
	status         int32
	noMemory       bool
}

func (e callError) Error() string {
	if e.name == "" {
		return fmt.Sprintf("%s: error %d", e.function, e.status)
	}
	return e.function + ": " + e.name
}

func (e callError) Is(target error) bool { return e.noMemory && target == driver.ErrNoMemory }

func hasStatus(err error, status int32) bool {
	e, ok := errors.AsType[callError](err)
	return ok && e.status == status
}
