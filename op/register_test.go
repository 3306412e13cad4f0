package op_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/op"
	"github.com/skiff/skiff/tensor"
)

func likeFirst(in []tensor.Meta, _ op.Attrs) ([]tensor.Meta, error) { return in[:1], nil }

// axpy is a·x + y, with a kernel for the CPU and a decomposition.
func axpy() op.Definition {
	return op.Definition{
		Name: unique("test.Axpy"), Inputs: []string{"X", "Y"}, Outputs: []string{"Out"}, Attrs: op.Attrs{"a": 1.0},
		Shape: likeFirst,
		Kernels: []op.Kernel{{Kind: "cpu", DType: tensor.Float32, Run: func(_ context.Context, call *op.Call) error {
			out, y := tensor.Data[float32](call.Out["Out"][0]), tensor.Data[float32](call.In["Y"][0])
			for i, x := range tensor.Data[float32](call.In["X"][0]) {
				out[i] = float32(call.Attrs["a"].(float64))*x + y[i]
			}
			return nil
		}}},
		Decompose: func(in []*expr.Var, attrs op.Attrs) []*expr.Var {
			return []*expr.Var{expr.Add(expr.Mul(in[0], attrs["a"].(float64)), in[1])}
		},
	}
}

// throughEachDoor applies an operator like axpy, with a = 3, to [1 2] and [10 20].
func throughEachDoor(t *testing.T, name string, place device.Place, visit func(y *tensor.Tensor, err error)) {
	in, attrs := variables{"x": floats(1, 2), "y": floats(10, 20)}, op.Attrs{"a": 3}

	scope := scopeOf(in)
	err := run(t.Context(), scope, place, name+" X=x Y=y -> Out=z", attrs)
	z, _ := scope.Get("z")
	visit(z, err)

	for _, mode := range []expr.Mode{expr.Eager, expr.LazyContent, expr.LazyFull} {
		ex, err := expr.NewExecutor(mode, skiff.WithDevice(place))
		check(t, err)
		var result *expr.Var
		err = expr.Try(func() { result = expr.Apply(name, attrs, ex.Param(in["x"]), ex.Param(in["y"]))[0] })
		if err == nil {
			z, err = result.Eval(t.Context())
		}
		visit(z, err)
	}

	var outputs variables
	model, err := skiff.LoadBytes(onnxtest.Model(20, onnxtest.Opset("test", 1),
		onnxtest.Input("x", tensor.Float32, "n"), onnxtest.Input("y", tensor.Float32, "n"), onnxtest.OutputOf("z", nil),
		onnxtest.Node("test."+strings.TrimPrefix(name, "test."), "x y", "z", onnxtest.Attr("a", 3.0)),
	), skiff.WithDevice(place))
	if err == nil {
		defer model.Close()
		outputs, err = model.Run(t.Context(), in)
	}
	visit(outputs["z"], err)
}

func TestAUsersOperatorWorksEverywhere(t *testing.T) {
	_, board := newBoard(t)
	for form, change := range map[string]func(*op.Definition){
		"both":                  func(*op.Definition) {},
		"kernel":                func(d *op.Definition) { d.Decompose = nil },
		"decomposition":         func(d *op.Definition) { d.Shape, d.Kernels = nil, nil },
		"checked decomposition": func(d *op.Definition) { d.Kernels = nil },
		"in any domain":         func(d *op.Definition) { d.Name = unique("Axpy") },
	} {
		t.Run(form, func(t *testing.T) {
			d := axpy()
			change(&d)
			check(t, op.Register(d))
			for _, place := range []device.Place{device.CPU, device.Reference, board} {
				throughEachDoor(t, d.Name, place, func(z *tensor.Tensor, err error) {
					check(t, err)
					holds(t, z, 13, 26)
				})
			}
			matches := func(s op.Signature) bool { return s.Name == d.Name && s.Attrs["a"] == 1.0 }
			if !slices.ContainsFunc(op.List(), matches) {
				t.Error("it is not listed")
			}
		})
	}
}

func TestAPlacePrefersItsOwnKernel(t *testing.T) {
	_, place := newBoard(t)
	d := axpy()
	check(t, op.Register(d))
	check(t, op.AddKernel(d.Name, op.Kernel{Kind: place.Kind, Run: func(_ context.Context, call *op.Call) error {
		copy(bytesOf(call.Out["Out"][0].Buffer()), bytesOf(call.In["Y"][0].Buffer()))
		return nil
	}}))
	throughEachDoor(t, d.Name, place, func(z *tensor.Tensor, err error) {
		check(t, err)
		holds(t, z, 10, 20)
	})
}

func TestFaultsInAUsersOperator(t *testing.T) {
	kernel := func(run func() error) func(*op.Definition) {
		return func(d *op.Definition) { d.Kernels[0].Run = func(context.Context, *op.Call) error { return run() } }
	}
	shape := func(out []tensor.Meta, err error) func(*op.Definition) {
		return func(d *op.Definition) {
			d.Kernels, d.Shape = nil, func([]tensor.Meta, op.Attrs) ([]tensor.Meta, error) { return out, err }
		}
	}
	for want, change := range map[string]func(*op.Definition){
		"panic: on fire":                   kernel(func() error { panic("on fire") }),
		"too cold":                         kernel(func() error { return errors.New("too cold") }),
		"too wide":                         shape(nil, errors.New("too wide")),
		"0 outputs from the shape rule":    shape(nil, nil),
		"output 0 of the shape rule":       shape([]tensor.Meta{{}}, nil),
		"but float32[3] by the shape rule": shape([]tensor.Meta{ramp(3).Meta()}, nil),
		"has no kernel for float32": func(d *op.Definition) {
			d.Decompose = nil
			d.Kernels[0].DType = tensor.Int8
		},
		`unknown attribute "a"`:        func(d *op.Definition) { d.Attrs = nil },
		`the attribute "b" is missing`: func(d *op.Definition) { d.Attrs["b"] = nil },
		"2 outputs from the decomposition": func(d *op.Definition) {
			d.Kernels, d.Decompose = nil, func(in []*expr.Var, _ op.Attrs) []*expr.Var { return in }
		},
	} {
		t.Run(want, func(t *testing.T) {
			d := axpy()
			change(&d)
			check(t, op.Register(d))
			throughEachDoor(t, d.Name, device.CPU, func(_ *tensor.Tensor, err error) { refused(t, err, want) })
		})
	}
}

func TestListsOfTensorsAndLentConstants(t *testing.T) {
	lent, name := floats(7), unique("Rotate")
	check(t, op.Register(op.Definition{
		Name: name, Inputs: []string{"First", "Rest*"}, Outputs: []string{"Constant", "Out*"},
		Decompose: func(in []*expr.Var, _ op.Attrs) []*expr.Var {
			return slices.Concat([]*expr.Var{expr.Const(lent)}, in[1:], in[:1])
		},
	}))
	scope := scopeOf(variables{"a": floats(1), "b": floats(2), "c": floats(3)})
	check(t, run(t.Context(), scope, device.CPU, name+" First=a Rest=b,c -> Constant=k Out=a,b,c", nil))
	for variable, want := range map[string]float32{"k": 7, "a": 2, "b": 3, "c": 1} {
		holds(t, get(t, scope, variable), want)
	}
	clear(get(t, scope, "k").Bytes())
	holds(t, lent, 7)
	refused(t, expr.Try(func() { expr.Apply(name, nil, expr.Const(lent)) }), "got 1 inputs, want [First Rest*]")
}

func TestAttributesFromAnONNXFile(t *testing.T) {
	var got op.Attrs
	name := unique("Spy")
	check(t, op.Register(op.Definition{
		Name: name, Inputs: []string{"X"}, Outputs: []string{"Out"},
		Attrs: op.Attrs{
			"n": 0, "on": false, "text": "", "ints": []int{}, "floats": []float64{}, "words": []string{}, "table": nil,
		},
		Decompose: func(in []*expr.Var, attrs op.Attrs) []*expr.Var { got = attrs; return in },
	}))
	load := func(op string) error {
		node := onnxtest.Node(op, "x", "y",
			onnxtest.Attr("n", 4), onnxtest.Attr("on", 1), onnxtest.Attr("text", "a"),
			onnxtest.Attr("ints", []int{1, 2}), onnxtest.Attr("floats", []float32{0.5}),
			onnxtest.Attr("words", []string{"b"}), onnxtest.Attr("table", floats(5, 6)))
		model := onnxtest.Model(20, onnxtest.Input("x", tensor.Float32, 1), onnxtest.OutputOf("y", nil), node)
		_, err := skiff.LoadBytes(model)
		return err
	}
	refused(t, load(name), name) // ONNX's own domain is not for users
	check(t, load("vendor."+name))
	holds(t, got["table"].(*tensor.Tensor), 5, 6)
	scalarsMatch := got["n"] == 4 && got["on"] == true && got["text"] == "a"
	listsMatch := slices.Equal(got["ints"].([]int), []int{1, 2}) &&
		slices.Equal(got["floats"].([]float64), []float64{0.5}) &&
		slices.Equal(got["words"].([]string), []string{"b"})
	if !scalarsMatch || !listsMatch {
		t.Errorf("got %v", got)
	}
}

func TestRegisterRefuses(t *testing.T) {
	for want, change := range map[string]func(*op.Definition){
		"it needs a name":          func(d *op.Definition) { d.Name = "" },
		"or a decomposition":       func(d *op.Definition) { d.Shape, d.Decompose = nil, nil },
		"the name is taken":        func(d *op.Definition) { d.Name = "relu" },
		"needs a shape rule":       func(d *op.Definition) { d.Shape = nil },
		"needs a Kind and a Run":   func(d *op.Definition) { d.Kernels[0].Run = nil },
		`the kind "CPU"`:           func(d *op.Definition) { d.Kernels[0].Kind = "CPU" },
		`the kind "cuda:1"`:        func(d *op.Definition) { d.Kernels[0].Kind = "cuda:1" },
		"already has that kernel":  func(d *op.Definition) { d.Kernels = slices.Repeat(d.Kernels, 2) },
		`slot "X*"`:                func(d *op.Definition) { d.Inputs[0] = "X*" },
		`slot "X": want a name of`: func(d *op.Definition) { d.Inputs[1] = "X" },
	} {
		d := axpy()
		change(&d)
		refused(t, op.Register(d), want)
	}
	refused(t, op.AddKernel("relu", axpy().Kernels[0]), "it is built in")
	refused(t, op.AddKernel("rellu", axpy().Kernels[0]), `did you mean "relu"`)
}
