package op_test

import (
	"context"
	"fmt"
	"log"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/op"
	"github.com/skiff/skiff/tensor"
)

func Example() {
	scope := op.NewScope()
	scope.Set("x", tensor.Of([]float32{1, 2}, 2))
	scope.Set("times", tensor.Of([]int32{3}, 1))
	expand, err := op.Create("expand", op.Slots{"X": {"x"}, "ExpandTimes": {"times"}}, op.Slots{"Out": {"y"}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	if err := expand.Run(context.Background(), scope, device.CPU); err != nil {
		log.Fatal(err)
	}
	y, _ := scope.Get("y")
	fmt.Println(tensor.Data[float32](y))
	// Output: [1 2 1 2 1 2]
}

func ExampleOperator_Run() {
	out := make([]float32, 4)
	scope := op.NewScope()
	scope.Set("X", tensor.Of([]float32{1, 2}, 2))
	scope.Set("Out", tensor.Of(out, 4))
	attrs := op.Attrs{"expand_times": []int{2}}
	expand, err := op.Create("expand", op.Slots{"X": {"X"}}, op.Slots{"Out": {"Out"}}, attrs)
	if err != nil {
		log.Fatal(err)
	}
	if err := expand.Run(context.Background(), scope, device.CPU); err != nil {
		log.Fatal(err)
	}
	fmt.Println(out)
	// Output: [1 2 1 2]
}

func ExampleList() {
	for _, s := range op.List() {
		if s.Name == "split" {
			fmt.Println(s.Inputs, s.Outputs, s.Attrs)
		}
	}
	// Output: [X AxisTensor? SectionsTensorList*?] [Out*] map[axis:0 num:0 sections:[]]
}

func ExampleRegister() {
	name := unique("example.Magnify") // a name can be registered only once
	err := op.Register(op.Definition{
		Name: name, Inputs: []string{"X"}, Outputs: []string{"Out"}, Attrs: op.Attrs{"by": 2.0},
		Shape: func(in []tensor.Meta, _ op.Attrs) ([]tensor.Meta, error) { return in, nil },
		Kernels: []op.Kernel{{Kind: "cpu", DType: tensor.Float32, Run: func(_ context.Context, call *op.Call) error {
			out := tensor.Data[float32](call.Out["Out"][0])
			for i, x := range tensor.Data[float32](call.In["X"][0]) {
				out[i] = x * float32(call.Attrs["by"].(float64))
			}
			return nil
		}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	x := expr.Const(tensor.Of([]float32{1, 2}, 2))
	y, err := expr.Apply(name, op.Attrs{"by": 10}, x)[0].Eval(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](y))
	// Output: [10 20]
}
