//go:build gpu

package main

import (
	"slices"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/gpu"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

func TestKindsAreThoseOfPackageGPU(t *testing.T) {
	if !slices.Equal(gpuKinds, []device.Kind{gpu.OpenCL, gpu.CUDA}) {
		t.Errorf("the kinds are %v", gpuKinds)
	}
}

func TestCommandsOnGPU(t *testing.T) {
	place, err := device.ParsePlace(testenv.GPU(t))
	check(t, err)
	status := statusOf(place)
	if !status.Available || status.Description == "" {
		t.Fatalf("got %+v", status)
	}
	succeed(t, "devices", status.Description)

	enterSamples(t)
	on := " --device " + place.String()
	succeed(t, "verify cases/right"+on, "1 passed, 0 failed")
	succeed(t, "inspect model.onnx --plan"+on, "ToDevice", "("+string(place.Kind)+")")

	// No GPU kernel takes float64.
	write(t, "double.onnx", onnxtest.Model(17, onnxtest.Input("x", tensor.Float64, 2),
		onnxtest.Node("Exp", "x", "y"), onnxtest.Output("y", tensor.Float64, 2)))
	succeed(t, "inspect double.onnx --plan"+on, ", on the CPU")
	succeed(t, "inspect double.onnx --plan --json"+on, `"fallback": true`)
}
