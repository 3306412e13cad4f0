package expr_test

import (
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

// affine compiles y = x·w + 1 for any batch, and then changes w.
func affine(t *testing.T) *skiff.Model {
	t.Helper()
	ex := executor(t, expr.LazyFull)
	x, w := ex.Input(tensor.Float32, -1, 2).Named("x"), ex.Param(ramp(2, 2))
	affine := expr.Add(expr.MatMul(x, expr.Transpose(w)), 1).Named("y")
	model, err := expr.Compile([]*expr.Var{x}, []*expr.Var{affine, w})
	check(t, err)
	check(t, w.Update(func(w *tensor.Tensor) { clear(floats(w)) }))
	t.Cleanup(func() { check(t, model.Close()) })
	return model
}

func TestCompile(t *testing.T) {
	model := affine(t)
	equal(t, model.Inputs()[0].String(), "x float32[x_dim0, 2]")
	equal(t, model.Outputs()[0].String(), "y float32[x_dim0, 2]")
	out, err := model.Run(t.Context(), map[string]*tensor.Tensor{"x": ramp(2, 2)})
	check(t, err)
	same(t, floats(out["y"]), 2, 4, 4, 14)
	same(t, floats(out["output1"]), 0, 1, 2, 3)

	ex := executor(t, expr.LazyFull)
	a := ex.Input(tensor.Float32).Named("a")
	b := ex.Input(tensor.Float32).Named("a")
	eager := executor(t, expr.Eager).Input(tensor.Float32)
	for want, ports := range map[string][2][]*expr.Var{
		"not among the inputs":        {{a}, {expr.Add(a, b)}},
		`two ports have the name "a"`: {{a, b}, {expr.Add(a, b)}},
		"not an Input":                {{expr.Neg(a)}, {a}},
		"use LazyFull":                {{eager}, {eager}},
	} {
		_, err := expr.Compile(ports[0], ports[1])
		says(t, err, want)
	}
}

func TestCall(t *testing.T) {
	model := affine(t)
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		x := inputOf(t, ex, ramp(1, 2))
		y := expr.Neg(expr.Call(model, map[string]*expr.Var{"x": x})["y"])
		equal(t, y.Shape(), tensor.ShapeOf(1, 2))
		holds(t, y, -2, -4)
		says(t, expr.Try(func() { expr.Call(model, map[string]*expr.Var{"z": x}) }), `no input "z"`)
		callWithScalar := func() { expr.Call(model, map[string]*expr.Var{"x": expr.Sum(x)}) }
		says(t, expr.Try(callWithScalar), "want float32[x_dim0, 2]")
		if ex.Mode() == expr.Eager {
			return
		}
		outer, err := expr.Compile([]*expr.Var{x}, []*expr.Var{y})
		check(t, err)
		out, err := outer.Run(t.Context(), map[string]*tensor.Tensor{"input0": tensor.Of([]float32{1, 0}, 1, 2)})
		check(t, err)
		same(t, floats(out["output0"]), -1, -3)
	})
}

func TestCallDoesNotTrustDimensionNames(t *testing.T) {
	model, err := skiff.LoadBytes(onnxtest.Model(17,
		onnxtest.Input("a", tensor.Float32, "n", 2), onnxtest.Input("b", tensor.Float32, "n", 2),
		onnxtest.OutputOf("y", nil),
		onnxtest.Node("Transpose", "b", "c"), onnxtest.Node("MatMul", "a c", "y")))
	check(t, err)
	defer model.Close()
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		a, open := inputOf(t, ex, ramp(1, 2)), ex.Input(tensor.Float32, -1, 2)
		call := func(b *expr.Var) *expr.Var { return expr.Call(model, map[string]*expr.Var{"a": a, "b": b})["y"] }
		equal(t, call(a).Shape(), tensor.ShapeOf(1, 1))
		equal(t, call(open).Shape(), tensor.ShapeOf(1, -1))
		y := call(inputOf(t, ex, ramp(3, 2)))
		equal(t, y.Shape(), tensor.ShapeOf(1, 3))
		holds(t, expr.Add(y, expr.FullLike(y, 1)), 2, 4, 6)
	})
}

func TestEachInputHasItsOwnDimensions(t *testing.T) {
	ex := executor(t, expr.LazyFull)
	a, b := ex.Input(tensor.Float32, -1, 2).Named("a"), ex.Input(tensor.Float32, -1, 2)
	model, err := expr.Compile([]*expr.Var{a, b}, []*expr.Var{expr.MatMul(a, expr.Transpose(b))})
	check(t, err)
	defer model.Close()
	same(t, model.Outputs()[0].DimNames, "a_dim0", "input1_dim0")
}

func TestCompileRefusesToFixAnInputsLoD(t *testing.T) {
	x := inputOf(t, executor(t, expr.LazyFull), withLoD(t, ramp(3, 1), tensor.LoD{{0, 1, 3}})).Named("x")
	y := expr.Relu(x)
	readers := []*expr.Var{expr.SequencePool(y, expr.SequenceSum), expr.SequenceSoftmax(x), expr.SequencePad(y, -1, 0)}
	for _, reader := range readers {
		_, err := expr.Compile([]*expr.Var{x}, []*expr.Var{reader})
		says(t, err, `reads the LoD of the input "x"`)
	}
	fixed := expr.SequencePool(expr.SequenceUnpad(expr.Unsqueeze(y, 0), []int{2}), expr.SequenceSum)
	model, err := expr.Compile([]*expr.Var{x}, []*expr.Var{y, fixed})
	check(t, err)
	defer model.Close()
	holds(t, expr.Call(model, map[string]*expr.Var{"x": expr.Ones(tensor.Float32, 3, 1)})["output1"], 2)
}

func TestCompileStartsFromTheExecutorsOptions(t *testing.T) {
	x := executor(t, expr.LazyFull, skiff.WithMemoryLimit(1000)).Input(tensor.Float32, -1)
	run := func(options ...skiff.Option) error {
		model, err := expr.Compile([]*expr.Var{x}, []*expr.Var{expr.Exp(x)}, options...)
		check(t, err)
		defer model.Close()
		_, err = model.Run(t.Context(), map[string]*tensor.Tensor{"input0": ramp(1000)})
		return err
	}
	says(t, run(skiff.WithThreads(1)), "over the memory limit")
	check(t, run(skiff.WithMemoryLimit(0)))
}
