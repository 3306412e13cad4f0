package endtoend_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/op"
	"github.com/skiff/skiff/tensor"
)

var registerFaulty = op.Register(op.Definition{
	Name: "test.Faulty", Inputs: []string{"X"}, Outputs: []string{"Out"},
	Shape: func(in []tensor.Meta, _ op.Attrs) ([]tensor.Meta, error) { return in, nil },
	Kernels: []op.Kernel{{Kind: "cpu", Run: func(_ context.Context, call *op.Call) error {
		faults := []error{errors.New("too hot"), fmt.Errorf("%w: too large", skiff.ErrBadInput)}
		return faults[int(tensor.Data[float32](call.In["X"][0])[0])]
	}}},
})

func TestErrorsHaveOneClass(t *testing.T) {
	check(t, registerFaulty)
	picking := modelOf("y", input("x", "n"), onnxtest.Input("at", tensor.Int64, "n"), node("Gather", "x at", "y"))
	model, closed := load(t, picking), load(t, picking)
	faulty := load(t, modelOf("y", onnxtest.Opset("test", 1), input("x", 1), node("test.Faulty", "x", "y")))
	check(t, closed.Close())
	ex, err := expr.NewExecutor(expr.Eager)
	check(t, err)
	check(t, ex.Close())
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, unsupported := skiff.LoadFS(files, "exotic.onnx")
	try := func(m *skiff.Model, in tensors) error { return m.RunInto(t.Context(), in, nil) }
	good := tensors{"x": floats(1), "at": ints(0)}
	for class, failures := range map[error][]error{
		skiff.ErrBadInput: {
			try(model, nil), try(model, tensors{"x": ints(1), "at": ints(0)}),
			try(model, tensors{"x": floats(1), "at": ints(5)}),
			try(model, tensors{"x": floats(1, 2), "at": ints(5)}), try(faulty, tensors{"x": floats(1)}),
			model.RunInto(t.Context(), good, tensors{"z": floats(0)}),
			model.RunInto(t.Context(), good, tensors{"y": ints(0)}),
		},
		skiff.ErrClosed:       {try(closed, good), ex.Input(tensor.Float32, 1).Set(floats(1))},
		errors.ErrUnsupported: {unsupported},
		context.Canceled:      {model.RunInto(cancelled, good, nil)},
		nil: {
			try(faulty, tensors{"x": floats(0)}),
			try(faulty, tensors{"x": floats(2)}), // this one panics
		},
	} {
		for i, err := range failures {
			for _, other := range []error{skiff.ErrBadInput, skiff.ErrClosed, errors.ErrUnsupported, context.Canceled} {
				if err == nil || errors.Is(err, other) != errors.Is(class, other) {
					t.Errorf("error %d of the class %v is %v, and is misjudged as to %v", i, class, err, other)
				}
			}
		}
	}
}
