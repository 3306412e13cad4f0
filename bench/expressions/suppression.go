package main

import (
	"os"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

// suppression goes through the model that is the command's argument, since package expr has no such operator.
func suppression(o *operands) func() *expr.Var {
	const boxes, classes = 2000, 8
	model := must(skiff.Load(os.Args[1], skiff.WithThreads(1)))
	inputs := map[string]*expr.Var{"a": o.draw(tensor.Float32, 0, 1, boxes, 4)}
	inputs["b"] = o.draw(tensor.Float32, 0, 1, classes, boxes)
	return func() *expr.Var { return expr.Call(model, inputs)["y"] }
}
