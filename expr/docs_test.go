package expr_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

// These are the samples of docs/expressions.md, with their errors checked.

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example_tensors() {
	folder, err := os.MkdirTemp("", "tensors")
	exitOn(err)
	defer func() { exitOn(os.RemoveAll(folder)) }()
	path := filepath.Join(folder, "t.npz")

	t := tensor.Of([]float32{1, 2, 3, 4, 5, 6}, -1, 2)
	fmt.Println(t.Shape(), tensor.Data[float32](t.Slice(1, 3)))
	sequences, err := t.WithLoD(tensor.LoD{{0, 1, 3}})
	exitOn(err)

	var pool tensor.Pool
	scratch, err := tensor.Alloc(&pool, t.Meta())
	exitOn(err)
	scratch.Release()

	exitOn(tensorfile.Write(path, &tensorfile.File{Tensors: []tensorfile.Named{{Name: "t", Tensor: t}}}))
	file, err := tensorfile.Read(path)
	exitOn(err)
	fmt.Println(sequences.LoD(), pool.Stats().InUse, file.Get("t").Meta())
	// Output:
	// 3, 2 [3 4 5 6]
	// [[0 1 3]] 0 float32[3, 2]
}

func Example_inputsAndModels() {
	ctx := context.Background()
	ex, err := expr.NewExecutor(expr.LazyFull, skiff.WithThreads(1))
	exitOn(err)
	defer ex.Close()
	x := ex.Input(tensor.Float32, -1, 2).Named("x")
	w := ex.Param(tensor.Of([]float32{1, -1}, 2, 1))
	y := expr.Relu(expr.Add(expr.MatMul(x, w), 1)).Named("y")

	exitOn(x.Set(tensor.Of([]float32{5, 2, 1, 4}, 2, 2)))
	first, err := y.Eval(ctx)
	exitOn(err)
	exitOn(x.Update(func(t *tensor.Tensor) { tensor.Data[float32](t)[0] = 9 }))
	second := tensor.Zeros(tensor.Float32, 2, 1)
	exitOn(y.EvalInto(ctx, second))

	model, err := expr.Compile([]*expr.Var{x}, []*expr.Var{y})
	exitOn(err)
	defer model.Close()
	outputs := expr.Call(model, map[string]*expr.Var{"x": expr.Ones(tensor.Float32, 3, 2)})
	third, err := expr.Sum(outputs["y"]).Eval(ctx)
	exitOn(err)
	fmt.Println(tensor.Data[float32](first), tensor.Data[float32](second), tensor.Data[float32](third))
	// Output: [4 0] [8 0] [3]
}

func Example_errors() {
	ctx := context.Background()
	fmt.Println(expr.Try(func() { expr.Add(expr.Ints(1, 2), expr.Ints(1, 2, 3)) }))
	_, err := expr.Neg(expr.Gather(expr.Ints(1, 2), expr.Ints(5), 0)).Eval(ctx)
	fmt.Println(err)

	ex, err := expr.NewExecutor(expr.Eager)
	exitOn(err)
	defer ex.Close()
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	ex.SetContext(cancelled)
	_, err = expr.Neg(ex.Const(tensor.Scalar[float32](1))).Eval(ctx)
	fmt.Println(errors.Is(err, context.Canceled))
	// Output:
	// expr.Add: shapes [2] and [3] do not broadcast
	// expr.Gather: index 5 is out of range for an axis of length 2
	// true
}
