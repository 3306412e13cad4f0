package npu_test

import (
	"context"
	"fmt"
	"log"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/examples/npu"
	"github.com/skiff/skiff/op"
	"github.com/skiff/skiff/tensor"
)

func Example() {
	scope := op.NewScope()
	scope.Set("x", tensor.Of([]float32{1, 2}, 2))
	run := func(name string, attrs op.Attrs) {
		o, err := op.Create(name, op.Slots{"X": {"x"}}, op.Slots{"Out": {"x"}}, attrs)
		if err == nil {
			err = o.Run(context.Background(), scope, npu.Place)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	run("expand", op.Attrs{"expand_times": []int{2}}) // by the device's kernel
	run("scale", op.Attrs{"scale": 10})               // by the CPU's

	x, _ := scope.Get("x")
	host, err := x.To(device.CPU)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(x.Place(), tensor.Data[float32](host))
	// Output: npu [10 20 10 20]
}

// The model is two products, with a bias and a ReLU between them. The device does the
// products, whose weights it keeps, and the CPU the rest.
func Example_model() {
	model, err := skiff.Load("../../testdata/xor.onnx", skiff.WithDevice(npu.Place))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	before := npu.Products()
	x := tensor.Of([]float32{0, 0, 0, 1, 1, 0, 1, 1}, 4, 2)
	out, err := model.Run(context.Background(), map[string]*tensor.Tensor{"x": x})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](out["y"]), "with", npu.Products()-before, "products on the device")
	// Output: [0 1 1 0] with 2 products on the device
}
