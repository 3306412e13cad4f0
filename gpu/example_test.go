package gpu_test

import (
	"context"
	"fmt"
	"log"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/gpu"
	"github.com/skiff/skiff/tensor"
)

// This runs on the first NVIDIA GPU, or on the CPU of a machine that has none.
func Example() {
	place := device.Place{Kind: gpu.CUDA}
	if _, err := device.Get(place); err != nil {
		log.Print(err)
		place = device.CPU
	}
	model, err := skiff.Load("../testdata/xor.onnx", skiff.WithDevice(place))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	x := tensor.Of([]float32{0, 0, 0, 1, 1, 0, 1, 1}, 4, 2)
	outputs, err := model.Run(context.Background(), map[string]*tensor.Tensor{"x": x})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](outputs["y"]))
	// Output: [0 1 1 0]
}
