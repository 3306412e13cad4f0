package endtoend_test

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

func TestAdd(t *testing.T) {
	data := modelOf("sum", input("x", 3, 4, 5), input("y", 3, 4, 5), node("Add", "x y", "sum"))
	model := load(t, data, skiff.WithThreads(1), skiff.WithDevice(device.CPU))
	in, out := model.Inputs()[0], model.Outputs()[0]
	if in.Name != "x" || in.DType != tensor.Float32 || out.Shape != tensor.ShapeOf(3, 4, 5) {
		t.Errorf("the model takes %v and gives %v", in, out)
	}
	ramp, doubled := make([]float32, 60), make([]float32, 60)
	for i := range ramp {
		ramp[i], doubled[i] = float32(i), float32(2*i)
	}
	x := tensor.Of(ramp, 3, 4, 5)
	same(t, run(t, model, tensors{"x": x, "y": x})["sum"], tensor.Of(doubled, 3, 4, 5))
}

func TestPorts(t *testing.T) {
	model := load(t, modelOf("y", input("x", "batch", nil, 3), input("w", 1), weight("w", floats(2)),
		onnxtest.InputOf("any", onnxtest.Unranked(tensor.Int64)), node("Mul", "x w", "y")))
	x := skiff.Port{
		Name: "x", Type: "float32[batch, ?, 3]", DType: tensor.Float32,
		Shape: tensor.ShapeOf(-1, -1, 3), DimNames: []string{"batch", "", ""},
	}
	y := x
	y.Name = "y"
	want := []skiff.Port{x,
		{Name: "w", Type: "float32[1]", DType: tensor.Float32,
			Shape: tensor.ShapeOf(1), DimNames: []string{""}, Optional: true},
		{Name: "any", Type: "int64[...]", DType: tensor.Int64, DimNames: []string{}, AnyRank: true}, y,
	}
	if got := slices.Concat(model.Inputs(), model.Outputs()); !reflect.DeepEqual(got, want) {
		t.Errorf("the ports are\n%#v\nwant\n%#v", got, want)
	}
}

func TestShapesChangeOnOneModel(t *testing.T) {
	for _, net := range networks {
		reference := load(t, net.data, skiff.WithDevice(device.Reference))
		one := load(t, net.data, skiff.WithThreads(1))
		seven := load(t, net.data, skiff.WithThreads(7))
		for _, x := range slices.Concat(net.inputs[1:], net.inputs) {
			y := run(t, one, tensors{"x": x})["y"]
			testenv.Near(t, net.name, y, run(t, reference, tensors{"x": x})["y"], 1e-4)
			same(t, run(t, seven, tensors{"x": x})["y"], y)
		}
	}
}

func TestOutputsBelongToTheCaller(t *testing.T) {
	model := load(t, modelOf("x w view y twin", input("x", 2), weight("w", floats(5, 6)),
		node("Identity", "x", "view"), node("Neg", "x", "a"), node("Add", "a w", "y"), node("Identity", "y", "twin")))
	want := tensors{"x": floats(1, 2), "w": floats(5, 6), "view": floats(1, 2), "y": floats(4, 4), "twin": floats(4, 4)}
	for range 2 {
		x := floats(1, 2)
		outputs := run(t, model, tensors{"x": x})
		same(t, x, floats(1, 2))
		clear(x.Bytes())
		run(t, model, tensors{"x": floats(8, 9)})
		for name, y := range outputs {
			same(t, y, want[name])
			clear(y.Bytes()) // which must reach neither another output nor the model
		}
	}
}

func TestInitializerIsOverridden(t *testing.T) {
	model := load(t, modelOf("y", input("x", 2), input("w", nil), weight("w", floats(2)),
		node("Neg", "w", "a"), node("Mul", "x a", "y")))
	for range 2 {
		same(t, run(t, model, tensors{"x": floats(1, 2)})["y"], floats(-2, -4))
		same(t, run(t, model, tensors{"x": floats(1, 2), "w": floats(3, 5)})["y"], floats(-3, -10))
	}
}

func TestDimensionNamesThatLie(t *testing.T) {
	model := load(t, modelOf("y size", input("a", "n"), input("b", "n"),
		node("Add", "a b", "y"), node("Shape", "b", "size")))
	for _, b := range []*tensor.Tensor{floats(10, 10), floats(10), floats(10, 10)} {
		outputs := run(t, model, tensors{"a": floats(1, 2), "b": b})
		same(t, outputs["y"], floats(11, 12))
		same(t, outputs["size"], ints(int64(b.Shape().Size())))
	}
	_, err := model.Run(t.Context(), tensors{"a": floats(1, 2), "b": floats(1, 2, 3)})
	failsWith(t, err, `node "y" (Add): shapes [2] and [3] do not broadcast (hint: n is 2 in "a", but 3 in "b")`)
}

func TestDimensionNamesHideNoError(t *testing.T) {
	model := load(t, modelOf("y", input("table", "n"), onnxtest.Input("at", tensor.Int64, "n"),
		node("Gather", "table at", "y")))
	inputs := tensors{"table": floats(1, 2), "at": ints(9)}
	_, err := model.Run(t.Context(), inputs)
	failsWith(t, err,
		`node "y" (Gather): index 9 is out of range for an axis of length 2 (hint: n is 2 in "table", but 1 in "at")`)
	failsWith(t, model.RunInto(t.Context(), inputs, tensors{"z": floats(0)}),
		`the model has no output "z": its outputs are ["y"]`)
}

func TestRunSaysWhatIsWrong(t *testing.T) {
	model := load(t, modelOf("y", input("image", "batch", 3, 2, 4), onnxtest.Input("at", tensor.Int64, 1),
		node("Gather", "image at", "y", onnxtest.Name("pick"))))
	image, at := random(1, 1, 3, 2, 4), ints(0)
	const wantImage = `input "image": want float32[batch, 3, 2, 4], got `
	for want, inputs := range map[string]tensors{
		`missing input "at" (int64[1])`:                                    {"image": image},
		`missing input "image" (float32[batch, 3, 2, 4]), "at" (int64[1])`: nil,
		`the model has no input "img": its inputs are ["image" "at"]`:      {"img": image, "at": at},
		`input "at": the tensor is nil`:                                    {"image": image, "at": nil},
		`input "at": want int64[1], got float32[1]`:                        {"image": image, "at": floats(0)},

		wantImage + "float32[1, 3, 2, 5]":                  {"image": random(1, 1, 3, 2, 5), "at": at},
		wantImage + "float32[1, 2, 4, 3] (channels last?)": {"image": random(1, 1, 2, 4, 3), "at": at},
		wantImage + "float32[3, 2, 4] (no batch axis?)":    {"image": random(1, 3, 2, 4), "at": at},

		`node "pick" (Gather): index 7 is out of range for an axis of length 1`: {"image": image, "at": ints(7)},
	} {
		_, err := model.Run(t.Context(), inputs)
		failsWith(t, err, want)
		same(t, run(t, model, tensors{"image": image, "at": at})["y"], image)
	}
}

// Dropout becomes an If whose branches have the same origin as itself.
func TestErrorNamesItsNodeOnce(t *testing.T) {
	model := load(t, modelOf("y", input("x", 1), input("ratio", "n"), onnxtest.Input("training", tensor.Bool),
		node("Dropout", "x ratio training", "y")))
	inputs := tensors{"x": floats(1), "ratio": floats(0, 0), "training": tensor.Of([]bool{true})}
	_, err := model.Run(t.Context(), inputs)
	if err == nil || strings.Count(err.Error(), `node "y" (Dropout): `) != 1 {
		t.Errorf("two ratios give %v", err)
	}
}

func TestAFailedRunLeavesNoSecondPlan(t *testing.T) {
	const side, weights = 1024, 4 << 20
	model := load(t, modelOf("y", input("a", "n", side), onnxtest.Input("at", tensor.Int64, "n"),
		input("b", "n", side), weight("w", random(1, side, side)),
		node("MatMul", "a w", "c"), node("Add", "c b", "d"), node("Gather", "d at", "y")))
	stats := func() (stats runtime.MemStats) {
		runtime.GC()
		runtime.GC() // pools last for two
		runtime.ReadMemStats(&stats)
		return stats
	}
	two, three := random(1, 2, side), random(2, 3, side)
	before := stats()
	_, err := model.Run(t.Context(), tensors{"a": two, "b": three, "at": ints(0)})
	if took := stats().TotalAlloc - before.TotalAlloc; err == nil || took > weights/2 {
		t.Errorf("shapes that do not fit took %d bytes, and gave %v", took, err)
	}
	_, err = model.Run(t.Context(), tensors{"a": two, "b": two, "at": ints(9)})
	if after := stats(); err == nil || after.HeapAlloc > before.HeapAlloc+weights/2 {
		t.Errorf("a bad index took the heap from %d to %d bytes, and gave %v", before.HeapAlloc, after.HeapAlloc, err)
	}
	run(t, model, tensors{"a": two, "b": two, "at": ints(1)})
}

func TestMetadataIsACopy(t *testing.T) {
	model := load(t, modelOf("x", input("x", 1), onnxtest.Metadata("labels", "cat dog")))
	clear(model.Metadata())
	if got := model.Metadata(); got["labels"] != "cat dog" {
		t.Errorf("the metadata is %v", got)
	}
}
