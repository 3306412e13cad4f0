package op_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/op"
	"github.com/skiff/skiff/tensor"
)

func TestAHeldOutputIsFilled(t *testing.T) {
	_, board := newBoard(t)
	for _, place := range []device.Place{device.CPU, device.Reference, board} {
		held := on(t, place, floats(0, 0))
		root := scopeOf(variables{"x": floats(-1, 2), "y": held})
		child := root.Child()
		check(t, run(t.Context(), child, place, "relu X=x -> Out=y", nil))
		if holds(t, held, 0, 2); get(t, child, "y") != held || len(child.Names()) > 0 {
			t.Errorf("on %v, the output was replaced", place)
		}
	}
}

func TestAnOutputThatDoesNotFitIsReplaced(t *testing.T) {
	_, board := newBoard(t)
	misfits := []*tensor.Tensor{
		floats(7), tensor.Of([]float32{7, 7}, 1, 2), tensor.Of([]int32{7, 7}, 2), on(t, board, floats(7, 7)),
	}
	for _, old := range misfits {
		before := on(t, device.CPU, old).Clone()
		root := scopeOf(variables{"x": floats(-1, 2), "y": old})
		check(t, run(t.Context(), root.Child(), device.CPU, "relu X=x -> Out=y", nil))
		if holds(t, get(t, root, "y"), 0, 2); !slices.Equal(on(t, device.CPU, old).Bytes(), before.Bytes()) {
			t.Errorf("%v was written", old.Meta())
		}
	}
}

func TestAnOutputMayBeAnInput(t *testing.T) {
	x := ramp(2, 2)
	scope := scopeOf(variables{"x": x})
	check(t, run(t.Context(), scope, device.CPU, "matmul_v2 X=x Y=x -> Out=x", nil))
	holds(t, x, 2, 3, 6, 11)
	check(t, run(t.Context(), scope, device.CPU, "transpose2 X=x -> Out=x", op.Attrs{"axis": []int{1, 0}}))
	holds(t, x, 2, 6, 3, 11)

	scope.Set("top", x.Slice(0, 1))
	scope.Set("bottom", x.Slice(1, 2))
	check(t, run(t.Context(), scope, device.CPU, "split X=x -> Out=bottom,top", op.Attrs{"num": 2}))
	holds(t, x, 3, 11, 2, 6)
}

func TestAResultNeverAliasesAnInput(t *testing.T) {
	for call, attrs := range map[string]op.Attrs{
		"assign X=x -> Out=y":                  nil,
		"sum X=x -> Out=y":                     nil,
		"cast X=x -> Out=y":                    {"out_dtype": tensor.Float32},
		"reshape2 X=x -> Out=y":                {"shape": []int{-1, 1}},
		"split X=x -> Out=y,z":                 {"num": 2},
		"slice Input=x -> Out=y":               {"axes": []int{0}, "starts": []int{1}, "ends": []int{2}},
		"fill_constant ValueTensor=k -> Out=y": {"shape": []int{1}},
	} {
		x, k := floats(1, 2), floats(3)
		scope := scopeOf(variables{"x": x, "k": k})
		check(t, run(t.Context(), scope, device.CPU, call, attrs))
		clear(get(t, scope, "y").Bytes())
		holds(t, x, 1, 2)
		holds(t, k, 3)
	}
	words := []string{"a"}
	scope := scopeOf(variables{"x": tensor.Of(words, 1)})
	check(t, run(t.Context(), scope, device.CPU, "assign X=x -> Out=y", nil))
	tensor.Data[string](get(t, scope, "y"))[0] = "b"
	if words[0] != "a" {
		t.Error("the strings are shared")
	}
}

func TestADevicesKernel(t *testing.T) {
	board, place := newBoard(t)
	var outcome error
	var given *op.Call
	// It reverses four bytes at a time, which would go wrong in place.
	reverse := func(_ context.Context, call *op.Call) error {
		given = call
		src, dst := bytesOf(call.In["X"][0].Buffer()), bytesOf(call.Out["Out"][0].Buffer())
		for i := 0; i < len(src) && outcome == nil; i += 4 {
			copy(dst[i:], src[len(src)-4-i:][:4])
		}
		return outcome
	}
	check(t, op.AddKernel("scale", op.Kernel{Kind: place.Kind, DType: tensor.Float32, Run: reverse}))
	x := on(t, place, floats(1, 2))
	scope := scopeOf(variables{
		"x": x, "host": floats(3, 4), "by": on(t, place, floats(5)), "whole": tensor.Of([]int32{1}, 1),
	})
	scale := func(slots string) error { return run(t.Context(), scope, place, "scale "+slots, nil) }

	check(t, scale("X=x ScaleTensor=by -> Out=x"))
	holds(t, x, 2, 1)
	if !given.In["ScaleTensor"][0].Place().IsHost() || given.Attrs["scale"] != 1.0 || given.Place != place {
		t.Errorf("the kernel was given %v", given)
	}
	check(t, scale("X=host -> Out=x"))
	if holds(t, x, 4, 3); given.Out["Out"][0] != x {
		t.Error("the kernel did not write the scope's own tensor")
	}

	outcome = errors.ErrUnsupported
	check(t, scale("X=host ScaleTensor=by -> Out=x"))
	holds(t, x, 15, 20)
	outcome = errors.New("overheated")
	refused(t, scale("X=host -> Out=y"), "scale: overheated")
	check(t, scale("X=whole -> Out=whole")) // no kernel for that type
	if live := board.live.Load(); live != 3 {
		t.Errorf("%d buffers are live, want those of x, by and whole", live)
	}
	holds(t, get(t, scope, "by"), 5)
}
