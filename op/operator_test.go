package op_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/op"
	"github.com/skiff/skiff/tensor"
)

func TestOperatorOnEveryPlace(t *testing.T) {
	newBoard(t)
	for _, from := range device.Places() {
		for _, place := range device.Places() {
			x := on(t, from, ramp(2, 1, 2))
			times := on(t, from, tensor.Of([]int32{1, 2, 1}, 3))
			scope := scopeOf(variables{"x": x, "times": times})
			check(t, run(t.Context(), scope, place, "tile X=x RepeatTimes=times -> Out=y", nil))
			y := get(t, scope.Child(), "y")
			if holds(t, y, 0, 1, 0, 1, 2, 3, 2, 3); y.Place() != place || y.Shape() != tensor.ShapeOf(2, 2, 2) {
				t.Errorf("from %v to %v: got %v on %v", from, place, y.Meta(), y.Place())
			}
		}
	}
}

func TestMistakes(t *testing.T) {
	_, board := newBoard(t)
	released := on(t, board, floats(1))
	released.Release()
	scope := scopeOf(variables{
		"x": ramp(2, 3), "image": ramp(1, 1, 4, 4), "weights": ramp(1, 1, 2, 2),
		"ids": tensor.Of([]int64{-1}, 1), "gone": released,
	})
	for _, c := range []struct {
		call  string
		attrs op.Attrs
		want  string
	}{
		{"sofmax X=x -> Out=y", nil, `unknown operator "sofmax" (did you mean "softmax"?)`},
		{"softmax x=x -> Out=y", nil, `softmax: unknown input slot "x" (did you mean "X"?)`},
		{"softmax X=x -> Result=y", nil, `unknown output slot "Result": the operator has ["Out"]`},
		{"softmax X=x -> Out=y", op.Attrs{"axes": 1}, `unknown attribute "axes" (did you mean "axis"?)`},
		{"softmax -> Out=y", nil, `the input slot "X" is missing`},
		{"softmax X=x ->", nil, `the output slot "Out" is missing`},
		{"softmax X=x,x -> Out=y", nil, `takes one variable, got 2`},
		{"softmax X=x -> Out=y", op.Attrs{"axis": 1.5}, `the attribute "axis" is 1.5: want int`},
		{"softmax X=x -> Out=y", op.Attrs{"axis": nil}, `want int`},
		{"softmax X=x -> Out=y", op.Attrs{"axis": 2}, `softmax: axis 2 is out of range`},
		{"softmax X=imgae -> Out=y", nil, `input X: the scope has no variable "imgae" (did you mean "image"?)`},
		{"softmax X=gone -> Out=y", nil, `"gone" was released`},
		{"transpose2 X=x -> Out=y", nil, `the attribute "axis" is missing`},
		{"cast X=x -> Out=y", op.Attrs{"out_dtype": 7}, `want a tensor.DType`},
		{"relu X=ids -> Out=y", nil, `want a floating-point type`},
		{"split X=x -> Out=y,y", op.Attrs{"num": 2}, `two outputs are the variable "y"`},
		{"split X=x -> Out=y", op.Attrs{"num": 2}, `has 1 variables for 2 results`},
		{"split X=x -> Out=y", nil, `want "num"`},
		{"split X=x -> Out=y,z", op.Attrs{"num": 2, "axis": -1}, `cannot split 3 into 2`},
		{"expand X=x -> Out=y", op.Attrs{"expand_times": []int{2}}, `1 repeat counts`},
		{"expand X=x ExpandTimes=x -> Out=y", nil, `want integers`},
		{"expand X=x -> Out=y", op.Attrs{"expand_times": []int{1 << 25, 1 << 25}}, `expand: float32[`},
		{"expand_v2 X=x -> Out=y", op.Attrs{"shape": []int{1, 3}}, `cannot expand float32[2, 3] to [1, 3]`},
		{"expand_v2 X=x -> Out=y", op.Attrs{"shape": []int{-1, 2, 3}}, `would have the shape`},
		{"elementwise_add X=image Y=x -> Out=y", op.Attrs{"axis": 3}, `from axis 3 on`},
		{"lookup_table_v2 W=x Ids=ids -> Out=y", nil, `out of range`},
		{"conv2d Input=x Filter=weights -> Output=y", nil, `want 4 dimensions`},
		{"conv2d Input=image Filter=weights -> Output=y", op.Attrs{"strides": []int{0, 1}}, `want at least 1`},
		{"conv2d Input=image Filter=weights -> Output=y", op.Attrs{"paddings": []int{1}}, `want a length among [2 4]`},
		{"conv2d Input=image Filter=weights -> Output=y", op.Attrs{"data_format": "CHWN"}, `want one of ["NCHW"`},
		{"conv2d_transpose Input=image Filter=weights -> Output=y", op.Attrs{"output_size": []int{5, 6}},
			`allow is [5 5]`},
		{"nearest_interp_v2 X=image -> Out=y", nil, `want a size or a scale`},
		{"dropout X=x -> Out=y", nil, `set "is_test"`},
		{"dropout X=x -> Out=y", op.Attrs{"dropout_prob": 2}, `want 0 to 1`},
	} {
		refused(t, run(t.Context(), scope, device.CPU, c.call, c.attrs), c.want)
		if _, found := scope.Get("y"); found {
			t.Fatalf("%s failed, but set its output", c.call)
		}
	}
	refused(t, run(t.Context(), scope, device.Place{Kind: "tpu"}, "relu X=x -> Out=y", nil), `unknown device "tpu"`)
	refused(t, run(t.Context(), nil, device.CPU, "relu X=x -> Out=y", nil), "the scope is nil")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := run(ctx, scope, device.CPU, "assign X=x -> Out=y", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAttributesTakeGoTypes(t *testing.T) {
	scope := op.NewScope()
	attrs := op.Attrs{"shape": []int64{2}, "value": int32(7), "dtype": tensor.Int16}
	check(t, run(t.Context(), scope, device.CPU, "fill_constant -> Out=y", attrs))
	if got := tensor.Data[int16](get(t, scope, "y")); !slices.Equal(got, []int16{7, 7}) {
		t.Errorf("got %v", got)
	}
}

func TestAnOperatorKeepsItsOwnArguments(t *testing.T) {
	inputs, times := slots("X=x"), []int{2}
	o, err := op.Create("expand", inputs, slots("Out=y"), op.Attrs{"expand_times": times})
	check(t, err)
	inputs["X"][0], times[0] = "other", 5
	root := scopeOf(variables{"x": floats(1, 2)})
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			scope := root.Child()
			defer scope.Drop()
			if err := o.Run(t.Context(), scope, device.CPU); err != nil {
				t.Error(err)
				return
			}
			holds(t, get(t, scope, "y"), 1, 2, 1, 2)
		})
	}
	group.Wait()
}

func TestLoD(t *testing.T) {
	lod := tensor.LoD{{0, 2}, {0, 1, 4}}
	x, err := ramp(4, 2).WithLoD(lod)
	check(t, err)
	for _, c := range []struct {
		call  string
		attrs op.Attrs
		want  tensor.LoD
	}{
		{"relu X=x -> Out=y", nil, lod},
		{"split X=x -> Out=z,y", op.Attrs{"num": 2, "axis": 1}, lod},
		{"split X=x -> Out=y", op.Attrs{"num": 1}, nil},
		{"reshape2 X=x -> Out=y XShape=unused", op.Attrs{"shape": []int{2, 4}}, nil},
		{"concat X=x,x -> Out=y", nil, tensor.LoD{{0, 2, 4}, {0, 1, 4, 5, 8}}},
		{"concat X=x,plain -> Out=y", nil, nil},
		{"relu X=plain -> Out=y", nil, nil},
	} {
		held, err := ramp(4, 2).WithLoD(tensor.LoD{{0, 3, 4}})
		check(t, err)
		scope := scopeOf(variables{"x": x, "plain": ramp(4, 2), "y": held})
		check(t, run(t.Context(), scope, device.CPU, c.call, c.attrs))
		if got := get(t, scope, "y").LoD(); !slices.EqualFunc(got, c.want, slices.Equal) {
			t.Errorf("%s: got %v, want %v", c.call, got, c.want)
		}
	}
}
