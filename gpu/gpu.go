// Package gpu adds the places of kind "opencl" and "cuda". Import it for that effect:
//
//	import _ "github.com/skiff/skiff/gpu"
//
// It needs no cgo. The vendor's library is loaded when a place is first listed or
// opened, so a program that imports this package is linked dynamically, and still
// runs on a machine with no GPU. [device.Get] says why a place cannot be used.
package gpu

import (
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend/gpu"
	"github.com/skiff/skiff/internal/backend/gpu/driver/cuda"
	"github.com/skiff/skiff/internal/backend/gpu/driver/opencl"
)

// The kinds of place that this package adds. OpenCL lists GPUs before other devices.
const (
	OpenCL device.Kind = "opencl"
	CUDA   device.Kind = "cuda"
)

func init() {
	// Either fails only if the program has given the name to a kind of its own, which then stands.
	_ = gpu.Register(OpenCL, gpu.Vendor{Count: opencl.Count, Open: opencl.Open, Dialect: gpu.OpenCL})
	_ = gpu.Register(CUDA, gpu.Vendor{Count: cuda.Count, Open: cuda.Open, Dialect: gpu.CUDA})
}
