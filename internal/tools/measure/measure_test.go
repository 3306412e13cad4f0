package measure

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/tensor"
)

func port(name string, dtype tensor.DType, dims ...string) skiff.Port {
	open := slices.Repeat([]int{-1}, len(dims))
	return skiff.Port{Name: name, DType: dtype, Shape: tensor.ShapeOf(open...), DimNames: dims}
}

func TestMadeUpInputsShareTheirDimensions(t *testing.T) {
	ports := []skiff.Port{
		port("attention_mask", tensor.Int64, "batch", "past + length"),
		port("position_ids", tensor.Int64, "batch", "length"),
		port("token_type_ids", tensor.Int32, "batch", "length"),
		port("image", tensor.Float32, "batch", "", "", ""),
	}
	inputs, err := MakeUp(ports, nil, map[string][]int{"position_ids": {2, 3}})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]*tensor.Tensor{
		"attention_mask": tensor.Of(slices.Repeat([]int64{1}, 2*131), 2, 131),
		"position_ids":   tensor.Of([]int64{0, 1, 2, 0, 1, 2}, 2, 3),
		"token_type_ids": tensor.Zeros(tensor.Int32, 2, 3),
	} {
		if got := inputs[name]; got.String() != want.String() {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
	if got := inputs["image"].Shape(); got != tensor.ShapeOf(2, 3, 224, 224) {
		t.Errorf("the image is %v", got)
	}
	for want, shapes := range map[string]map[string][]int{
		`no input or dimension "size"`: {"size": {1}},
		"want one size":                {"batch": {1, 2}},
		`input "image"`:                {"image": {1, 1 << 30, 1 << 30, 1 << 30}},
	} {
		if _, err := MakeUp(ports, nil, shapes); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestADecodersMaskCoversItsCache(t *testing.T) {
	inputs, err := MakeUp([]skiff.Port{
		port("input_ids", tensor.Int64, "batch", "length"),
		port("attention_mask", tensor.Int64, "batch", "total"),
		port("past.key", tensor.Float32, "batch", "heads", "past", "size"),
	}, nil, map[string][]int{"length": {1}, "past.key": {2, 4, 64, 8}})
	if err != nil || inputs["attention_mask"].Shape() != tensor.ShapeOf(2, 65) {
		t.Errorf("got %v, %v", inputs["attention_mask"], err)
	}
}

func TestProfileTakesMediansAndTotals(t *testing.T) {
	var runs [][]exec.Event
	for _, ms := range []time.Duration{9, 1, 2} {
		runs = append(runs, []exec.Event{
			{Step: exec.Step{Op: "Add"}, Index: 0, Duration: 2 * time.Millisecond},
			{Step: exec.Step{Op: "Conv"}, Index: 2, Duration: ms * time.Millisecond, Flops: 8e6},
			{Step: exec.Step{Op: "Conv"}, Index: 3, Duration: 4 * time.Millisecond, Flops: 4e6},
		})
	}
	p := summarize(runs)
	if want := (Cost{MedianMS: 2, Share: 0.25, Flops: 8e6, GFLOPS: 4}); p.Steps[1].Cost != want {
		t.Errorf("got %+v, want %+v", p.Steps[1], want)
	}
	if want := (Operator{"Conv", 2, Cost{MedianMS: 6, Share: 0.75, Flops: 12e6, GFLOPS: 2}}); p.Operators[0] != want {
		t.Errorf("got %+v, want %+v", p.Operators[0], want)
	}
}
