package nn_test

import (
	"fmt"
	"log"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/tensor"
)

func Example() {
	ex, err := expr.NewExecutor(expr.LazyFull)
	if err != nil {
		log.Fatal(err)
	}
	defer ex.Close()

	m := nn.NewModule(ex, 1)
	net := nn.Sequential(
		nn.Conv(m.Sub("conv"), 1, 8, []int{3, 3}, nn.ConvOptions{NoBias: true}), expr.Relu,
		nn.MaxPool([]int{2}, expr.Window{}), nn.Flatten, nn.Dropout(m, 0.1),
		nn.Linear(m.Sub("scores"), 8*13*13, 10),
	)
	for _, param := range m.Params() {
		fmt.Printf("%s [%v]\n", param.Name(), param.Shape())
	}
	fmt.Println(net(ex.Input(tensor.Float32, 32, 1, 28, 28)))
	// Output:
	// conv.weight [8, 1, 3, 3]
	// scores.weight [10, 1352]
	// scores.bias [10]
	// float32[32, 10]
}
