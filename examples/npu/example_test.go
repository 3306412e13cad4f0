package npu_test

import (
	"context"
	"fmt"
	"log"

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
