package onnx_test

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/onnx"
	. "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

type tensors = map[string]*tensor.Tensor

// example is some nodes, and what they give for some inputs.
type example struct {
	name     string
	opset    int
	parts    []Part
	in, want tensors
	// needsRank says that the nodes cannot be imported for inputs of any rank.
	needsRank bool
}

func parts(list ...Part) []Part { return list }

func floats(values ...float32) *tensor.Tensor { return tensor.Of(values, len(values)) }

func ints(values ...int64) *tensor.Tensor { return tensor.Of(values, len(values)) }

// counting returns 1, 2, 3... in some shape.
func counting(dims ...int) *tensor.Tensor {
	values := make([]float32, graph.Size(dims))
	for i := range values {
		values[i] = float32(i + 1)
	}
	return tensor.Of(values, dims...)
}

// declarations are the ways to give a model its inputs, from most known to least.
var declarations = []struct {
	name    string
	declare func(name string, t *tensor.Tensor) Part
}{
	{"constant", Initializer},
	{"static", func(name string, t *tensor.Tensor) Part {
		var dims []any
		for _, d := range t.Shape().Dims() {
			dims = append(dims, d)
		}
		return Input(name, t.DType(), dims...)
	}},
	{"symbolic", func(name string, t *tensor.Tensor) Part {
		return Input(name, t.DType(), make([]any, t.Shape().Rank())...)
	}},
	{"unranked", func(name string, t *tensor.Tensor) Part { return InputOf(name, Unranked(t.DType())) }},
}

func (e example) model(declare func(string, *tensor.Tensor) Part) []byte {
	all := append([]Part{}, e.parts...)
	for name, t := range e.in {
		all = append(all, declare(name, t))
	}
	for name := range e.want {
		all = append(all, OutputOf(name, nil))
	}
	return Model(e.opset, all...)
}

func checkExamples(t *testing.T, examples []example) {
	for _, e := range examples {
		for _, d := range declarations {
			if e.needsRank && d.name == "unranked" {
				continue
			}
			t.Run(e.name+"/"+d.name, func(t *testing.T) {
				in := e.in
				if d.name == "constant" {
					in = nil
				}
				expect(t, e.model(d.declare), in, e.want)
			})
		}
	}
}

func run(t *testing.T, data []byte, in tensors, place device.Place) (tensors, error) {
	m, err := skiff.LoadBytes(data, skiff.WithDevice(place))
	if err != nil {
		return nil, err
	}
	defer m.Close()
	return m.Run(t.Context(), in)
}

func expect(t *testing.T, data []byte, in, want tensors) {
	t.Helper()
	for _, place := range []device.Place{device.Reference, device.CPU} {
		got, err := run(t, data, in, place)
		if err != nil {
			t.Fatalf("on %v: %v", place, err)
		}
		for name := range want {
			if !near(got[name], want[name]) {
				t.Errorf("on %v, %s is %v, want %v", place, name, got[name], want[name])
			}
		}
	}
}

func near(got, want *tensor.Tensor) bool {
	if got == nil || got.DType() != want.DType() || got.Shape() != want.Shape() {
		return false
	}
	a, b := graph.FromTensor(got), graph.FromTensor(want)
	if want.DType().IsInteger() {
		return slices.Equal(graph.Values[int64](&a), graph.Values[int64](&b))
	}
	wanted := graph.Values[float64](&b)
	for i, x := range graph.Values[float64](&a) {
		magnitude := min(math.Abs(x), math.Abs(wanted[i]))
		isClose := math.Abs(x-wanted[i]) <= 1e-5*max(1, magnitude)
		if cmp.Compare(x, wanted[i]) != 0 && !isClose {
			return false
		}
	}
	return true
}

const budget = 1 << 24

func importBytes(data []byte) (*format.Model, error) {
	return onnx.Import(format.InMemory(data), nil, budget)
}

func mustImport(t *testing.T, data []byte) *format.Model {
	t.Helper()
	m, err := importBytes(data)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the error is %v, want one with %q", err, want)
	}
}
