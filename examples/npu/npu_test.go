package npu

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/op"
	"github.com/skiff/skiff/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

// apply runs an operator of one input on the device, and returns its output.
func apply(ctx context.Context, name string, x *tensor.Tensor, attrs op.Attrs) (*tensor.Tensor, error) {
	scope := op.NewScope()
	scope.Set("x", x)
	err := must(op.Create(name, op.Slots{"X": {"x"}}, op.Slots{"Out": {"y"}}, attrs)).Run(ctx, scope, Place)
	y, _ := scope.Get("y")
	return y, err
}

func times(counts ...int) op.Attrs { return op.Attrs{"expand_times": counts} }

func read(x *tensor.Tensor) []float32 { return tensor.Data[float32](must(x.To(device.CPU))) }

func TestOperatorOnEveryPlace(t *testing.T) {
	if !slices.Contains(device.Places(), Place) {
		t.Fatalf("the places are %v", device.Places())
	}
	var ramp, want []float32
	for i := range 21 {
		ramp = append(ramp, float32(i))
		if i%7 == 6 {
			want = append(want, slices.Repeat(ramp[i-6:], 10)...)
		}
	}
	inputs := op.Slots{"X": {"X"}, "ExpandTimes": {"ExpandTimes"}}
	expand := must(op.Create("expand", inputs, op.Slots{"Out": {"Out"}}, op.Attrs{}))
	for _, place := range device.Places() {
		x, scope := must(tensor.Of(ramp, 3, 1, 7).To(place)), op.NewScope()
		scope.Set("X", x)
		scope.Set("ExpandTimes", tensor.Of([]int32{1, 10, 1}, 3))
		check(t, expand.Run(t.Context(), scope, place))
		check(t, must(device.Get(place)).Wait(t.Context()))
		out, _ := scope.Child().Get("Out")
		if out.Place() != place || out.Shape() != tensor.ShapeOf(3, 10, 7) || !slices.Equal(read(out), want) {
			t.Errorf("on %v: got %v on %v", place, read(out), out.Place())
		}
		x.Release()
		out.Release()
	}
}

func TestWorkStaysQueued(t *testing.T) {
	dev, stalled := must(device.Get(Place)), make(chan bool)
	dev.Driver().(*driver).queue <- func() { <-stalled }
	data := []float32{1, 2}
	y := must(apply(t.Context(), "expand", tensor.Of(data, 2), times(2)))
	data[0] = 9 // too late to matter

	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if _, err := apply(ctx, "relu", y, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("the CPU did not wait for the device: %v", err)
	}
	close(stalled)
	check(t, dev.Wait(t.Context()))
	if got := read(y); !slices.Equal(got, []float32{1, 2, 1, 2}) {
		t.Errorf("got %v", got)
	}
}

func TestOtherOperatorsFallBack(t *testing.T) {
	y := must(apply(t.Context(), "relu", must(tensor.Of([]float32{-1, 2}, 2).To(Place)), nil))
	if y.Place() != Place || !slices.Equal(read(y), []float32{0, 2}) {
		t.Errorf("got %v on %v", read(y), y.Place())
	}
}

func TestAQueuedFailure(t *testing.T) {
	const want = "a command may write"
	dev, x := must(device.Get(Place)), tensor.Of([]float32{1}, 1)
	failed := must(apply(t.Context(), "expand", x, times(maxTransfer)))
	dependent := must(apply(t.Context(), "expand", failed, times(1)))
	healthy := must(apply(t.Context(), "expand", x, times(2)))

	refused(t, dev.Wait(t.Context()), want)
	check(t, dev.Wait(t.Context()))
	for _, result := range []*tensor.Tensor{failed, dependent} {
		_, err := result.To(device.CPU)
		refused(t, err, want)
		_, err = apply(t.Context(), "relu", result, nil)
		refused(t, err, want)
		result.Release()
	}
	if got := read(healthy); !slices.Equal(got, []float32{1, 1}) {
		t.Errorf("got %v", got)
	}
}

func TestOutOfMemory(t *testing.T) {
	_, err := apply(t.Context(), "expand", tensor.Of([]float32{1}, 1), times(capacity))
	refused(t, err, "out of memory")
}
