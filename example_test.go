package skiff_test

import (
	"context"
	"fmt"
	"log"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/tensor"
)

func Example() {
	model, err := skiff.Load("testdata/xor.onnx")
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
