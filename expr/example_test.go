package expr_test

import (
	"context"
	"fmt"
	"log"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

func Example() {
	x := expr.Const(tensor.Of([]float32{1, 2, 3, 4}, 2, 2))
	y, err := expr.Add(expr.MatMul(x, x), 0.5).Eval(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](y))
	// Output: [7.5 10.5 15.5 22.5]
}

// A lazy expression is built once, and follows its input.
func ExampleExecutor() {
	ex, err := expr.NewExecutor(expr.LazyFull)
	if err != nil {
		log.Fatal(err)
	}
	defer ex.Close()
	x := ex.Input(tensor.Float32, -1)
	length := expr.Sqrt(expr.Sum(expr.Square(x)))

	for _, vector := range [][]float32{{3, 4}, {2, 3, 6}} {
		if err := x.Set(tensor.Of(vector, -1)); err != nil {
			log.Fatal(err)
		}
		result, err := length.Eval(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(tensor.Data[float32](result))
	}
	// Output:
	// [5]
	// [7]
}

// The chain makes one pass over memory, and writes over its own operand.
func ExampleVar_EvalInto() {
	ex, err := expr.NewExecutor(expr.LazyFull)
	if err != nil {
		log.Fatal(err)
	}
	defer ex.Close()
	data := []float32{-2, -1, 1, 2}
	x := tensor.Of(data, 4)

	if err := expr.Add(expr.Relu(ex.Const(x)), 10).EvalInto(context.Background(), x); err != nil {
		log.Fatal(err)
	}
	fmt.Println(data)
	// Output: [10 10 11 12]
}

func ExampleSplit() {
	for _, part := range expr.Split(expr.Zeros(tensor.Float32, 4, 10), []int{3, -1}, 1) {
		fmt.Println(part.Shape())
	}
	// Output:
	// 4, 3
	// 4, 7
}

func ExampleTry() {
	fmt.Println(expr.Try(func() { expr.Add(expr.Ones(tensor.Int32, 3), expr.Ones(tensor.Int32, 4)) }))
	// Output: expr.Add: shapes [3] and [4] do not broadcast
}
