// Package gonum_test shows gonum solving and factoring in a tensor's own memory. It is a
// module of its own, so that Skiff does not depend on gonum.
package gonum_test

import (
	"context"
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

// view is a float64 matrix as gonum's. Both are row-major, so nothing is copied.
func view(t *tensor.Tensor) *mat.Dense {
	return mat.NewDense(t.Shape().At(0), t.Shape().At(1), tensor.Data[float64](t))
}

// This fits the line y = 1 + 2x by least squares.
func Example() {
	points := expr.Const(tensor.Of([]float64{1, 0, 1, 1, 1, 2}, 3, 2))
	heights := expr.Const(tensor.Of([]float64{1, 3, 5}, 3, 1))
	across := expr.Transpose(points)
	equations, err := expr.Eval(context.Background(), expr.MatMul(across, points), expr.MatMul(across, heights))
	if err != nil {
		log.Fatal(err)
	}

	// Gonum only reads the results of Eval, and writes into a tensor of our own.
	line := tensor.Zeros(tensor.Float64, 2, 1)
	if err := view(line).Solve(view(equations[0]), view(equations[1])); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", tensor.Data[float64](line))
	// Output: [1.0 2.0]
}
