// Command expressions is Skiff's and gonum's side of bench/run --expressions. It
// prints a job's median time on one thread, and a few of its results. It is a
// module of its own, so that Skiff does not depend on gonum.
//
//	expressions JOB
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"runtime"
	"slices"
	"time"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

const runs, samples = 7, 100

type outcome struct {
	Ms      float64   `json:"ms"`
	Samples []float32 `json:"samples"`
}

// operand returns the same numbers as its namesake in arrays.py.
func operand(seed, side int) *tensor.Tensor {
	t := tensor.Zeros(tensor.Float32, side, side)
	data := tensor.Data[float32](t)
	for i := range data {
		data[i] = float32(i%251*seed%251)/125 - 1
	}
	return t
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func measure(job func() []float32, repeats int) outcome {
	var times []float64
	var result []float32
	for range 2 * runs { // the first half lets the heap reach its size
		start := time.Now()
		for range repeats {
			result = job()
		}
		times = append(times, time.Since(start).Seconds()*1e3/float64(repeats))
	}
	slices.Sort(times[runs:])
	o := outcome{Ms: times[runs+runs/2]}
	for i := range samples {
		o.Samples = append(o.Samples, result[i*(len(result)-1)/(samples-1)])
	}
	return o
}

func read(vars ...*expr.Var) []float32 {
	results := must(expr.Eval(context.Background(), vars...))
	return tensor.Data[float32](results[len(vars)-1])
}

// prepare returns a job, and how often to repeat it for one timing.
func prepare(name string) (job func() []float32, repeats int) {
	mode, side := expr.LazyFull, 4096
	switch name {
	case "add":
		mode, side = expr.Eager, 2
	case "tile":
		side = 2048
	case "matmul", "gonum":
		side = 1024
	}
	ex := must(expr.NewExecutor(mode, skiff.WithThreads(1)))
	a := ex.Const(operand(3, side))
	b := ex.Const(operand(5, side))
	switch name {
	case "chain":
		c := ex.Const(operand(7, side))
		d := ex.Const(operand(11, side))
		return func() []float32 {
			sum := expr.Add(expr.Mul(a, b), expr.Mul(c, d))
			return read(expr.Tanh(sum))
		}, 1
	case "tile":
		return func() []float32 { return read(expr.Tile(a, expr.Ints(2, 2))) }, 1
	case "split":
		return func() []float32 { return read(expr.SplitEqual(a, 4, 1)...) }, 1
	case "transpose":
		return func() []float32 { return read(expr.Transpose(a)) }, 1
	case "matmul":
		return func() []float32 { return read(expr.MatMul(a, b)) }, 1
	case "add":
		sum := read(expr.Add(a, b))
		return func() []float32 {
			expr.Add(a, b)
			return sum
		}, 100_000
	}
	general := func(data []float32) blas32.General {
		return blas32.General{Rows: side, Cols: side, Stride: side, Data: data}
	}
	return func() []float32 {
		product := make([]float32, side*side)
		blas32.Gemm(blas.NoTrans, blas.NoTrans, 1, general(read(a)), general(read(b)), 0, general(product))
		return product
	}, 1
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: expressions JOB")
	}
	runtime.GOMAXPROCS(1)
	result := measure(prepare(os.Args[1]))
	if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
		log.Fatal(err)
	}
}
