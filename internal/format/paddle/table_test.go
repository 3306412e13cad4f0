package paddle

import (
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/backend/cpu"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Package op compares the operators' results with Paddle's.

type (
	slots = map[string][]value
	attrs = map[string]any
)

// build returns the values in an operator's first output slot.
func build(name string, in slots, given attrs) (out []value, err error) {
	defer graph.Catch(&err)
	o := Lookup(name)
	all, err := o.Complete(given)
	graph.Check(err)
	return o.Build(&ops.Builder{}, in, all).Outputs[o.Outputs[0].Name], nil
}

func TestSymbolsSurvive(t *testing.T) {
	var scope graph.Scope
	var b ops.Builder
	images := graph.TensorType(tensor.Float32, graph.Named("n"), graph.Int(1), graph.Named("h"), graph.Named("w"))
	x := scope.Input("x", images)
	batch := b.Cast(b.Dim(x, 0), tensor.Int32)
	n, one, h, w, two := x.Dims[0], x.Dims[1], x.Dims[2], x.Dims[3], graph.Int(2)
	type dims = []graph.Dim
	for _, c := range []struct {
		name  string
		in    slots
		attrs attrs
		want  dims
	}{
		{"reshape2", slots{"X": {x}, "ShapeTensor": {batch, ops.Ints(-1)}}, nil, dims{n, h.Mul(w)}},
		{"flatten_contiguous_range", slots{"X": {x}}, attrs{"stop_axis": -1}, dims{n, h.Mul(w)}},
		{
			"expand_v2", slots{"X": {x}, "expand_shapes_tensor": {ops.Ints(-1), batch, ops.Ints(-1, -1)}}, nil,
			dims{n, n, h, w},
		},
		{"tile", slots{"X": {x}}, attrs{"repeat_times": b.Concat(0, batch, batch)}, dims{n, one, n.Mul(h), n.Mul(w)}},
		{
			"nearest_interp_v2", slots{"X": {x}}, attrs{"scale": []int{2}, "align_corners": false},
			dims{n, one, two.Mul(h), two.Mul(w)},
		},
		{
			"pool2d", slots{"X": {x}}, attrs{"pooling_type": "avg", "adaptive": true, "ksize": ops.Ints(2, 3)},
			dims{n, one, two, graph.Int(3)},
		},
		{"squeeze2", slots{"X": {x}}, attrs{"axes": []int{1}}, dims{n, h, w}},
	} {
		out, err := build(c.name, c.in, c.attrs)
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if got := out[0].Dims; !graph.EqualDims(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
	axis := scope.Input("axis", graph.TensorType(tensor.Int32))
	_, err := build("concat", slots{"X": {x}, "AxisTensor": {axis}}, nil)
	if err == nil || !strings.Contains(err.Error(), "must be known") {
		t.Errorf("got %v", err)
	}
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func some[T any](count int, one func() T) []T {
	return generic.Map(make([]T, count), func(T) T { return one() })
}

func randomNumber(r *rand.Rand) int {
	return oneOf(r, -2, -1, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 5, math.MaxInt, math.MinInt)
}

func randomTensor(r *rand.Rand, slot Slot) value {
	rank := generic.Pick(slot.Setting, r.IntN(2), oneOf(r, 0, 1, 2, 4, 4, 4, 5))
	dims := some(rank, func() int { return oneOf(r, 0, 1, 2, 2, 2, 2, 2, 2, 3) })
	unusual := r.IntN(5) == 0
	dtype := generic.Pick(slot.Setting != unusual, tensor.Int64, tensor.Float32)
	elements := some(graph.Size(dims), func() int64 { return int64(randomNumber(r)) })
	return ops.Filled(dtype, elements, dims...)
}

func randomAttr(r *rand.Rand, a Attr) any {
	switch a.Default.(type) {
	case bool:
		return r.IntN(2) == 0
	case int, float64:
		return randomNumber(r)
	case string:
		usual := r.IntN(2) == 0
		return generic.Pick(usual, a.Default, oneOf[any](r, "SAME", "NHWC", "avg", "channel", "element", "reflect"))
	}
	return some(oneOf(r, 0, 1, 2, 2, 2, 4, 6), func() int { return randomNumber(r) })
}

// A call with random tensors and attributes gives a result or an error, never a panic.
func TestRandomCalls(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	eager := exec.NewEager(exec.Config{Backend: cpu.Backend(), Threads: 1, Budget: 1 << 20})
	for _, name := range slices.Sorted(maps.Keys(table)) {
		o := Lookup(name)
		for range 100 * (1 + len(o.Attrs)) {
			in, given := slots{}, attrs{}
			for _, slot := range o.Inputs {
				if slot.Optional && r.IntN(4) > 0 {
					continue
				}
				count := generic.Pick(slot.List, 1+r.IntN(3), 1)
				in[slot.Name] = some(count, func() value { return randomTensor(r, slot) })
			}
			for _, a := range o.Attrs {
				if a.Required || r.IntN(3) == 0 {
					given[a.Name] = randomAttr(r, a)
				}
			}
			out, err := build(name, in, given)
			if err == nil {
				outputs := generic.Map(out, func(v value) graph.Output { return graph.Output{Value: v} })
				_, err = eager.Evaluate(t.Context(), graph.New(nil, outputs), nil)
			}
			if fault := (*graph.PanicError)(nil); errors.As(err, &fault) {
				t.Fatalf("%s of %v with %v: %v\n%s", name, in, given, err, fault.Stack)
			}
		}
	}
}
