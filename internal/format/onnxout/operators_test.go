package onnxout_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/private"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/onnxout"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

type value = *graph.Value

func constant(seed int, dims ...int) value {
	a := graph.FromTensor(random(seed, dims...))
	return graph.Const(&a)
}

func define(name string, expand func([]value, []ops.Label, ops.Attrs) ([]value, []ops.Label)) *ops.Definition {
	d := &ops.Definition{
		Name: name, Expand: expand,
		Check: func(_ int, attrs ops.Attrs) (ops.Attrs, error) { return attrs, nil },
		Shape: func(in []tensor.Meta, _ ops.Attrs) ([]tensor.Meta, error) { return in, nil },
		BySlot: func(in, out []*tensor.Tensor) (_, _ map[string][]*tensor.Tensor) {
			return map[string][]*tensor.Tensor{"X": in}, map[string][]*tensor.Tensor{"Out": out}
		},
	}
	kernel := func(_ context.Context, _ device.Place, in, out map[string][]*tensor.Tensor, attrs ops.Attrs) error {
		for i, x := range tensor.Data[float32](in["X"][0]) {
			tensor.Data[float32](out["Out"][0])[i] = x * attrs["by"].(float32)
		}
		return nil
	}
	graph.Check(backend.AddNamed(name, device.CPU.Kind, backend.AnyType, kernel))
	graph.Check(ops.Define(d))
	return d
}

var (
	withKernel     = define("example.Times", nil)
	withDefinition = define("Times", func(in []value, labels []ops.Label, attrs ops.Attrs) ([]value, []ops.Label) {
		return []value{new(ops.Builder).Scale(in[0], float64(attrs["by"].(float32)))}, labels
	})
)

// formulas use the operators and types that neither ONNX's suite nor the random
// graphs reach. Their input is float32[batch, 4, 5, 6].
var formulas = map[string]func(b *ops.Builder, x value) []value{
	"Detach": func(b *ops.Builder, x value) []value { return b.Node(ops.Detach{}, x) },
	"Log1p": func(b *ops.Builder, x value) []value {
		return []value{b.Apply(ops.Log1p, x), b.Apply(ops.Log1p, b.Scale(x, 1e-10))}
	},
	"Mod":   func(b *ops.Builder, x value) []value { return b.Node(ops.Mod, x, constant(1, 6)) },
	"PRelu": func(b *ops.Builder, x value) []value { return b.Node(ops.PRelu, constant(1, 6), x) },
	"Integers": func(b *ops.Builder, x value) []value {
		n := b.Op(ops.Cast{To: tensor.Int8, Saturate: true}, b.Scale(x, 400))
		two := ops.Scalar(tensor.Int8, 2)
		return []value{
			n,
			b.Op(ops.ShiftRight, n, two),
			b.Op(ops.ShiftLeft, n, two),
			b.Op(ops.Relu, n),
			b.Reduce(ops.Maximum, n, 1),
		}
	},
	"Booleans": func(b *ops.Builder, x value) []value {
		p, q := b.Op(ops.Less, x, constant(1, 6)), b.Op(ops.Less, x, constant(2, 5, 1))
		return []value{
			b.Op(ops.Max, p, q),
			b.Op(ops.Less, p, q),
			b.Op(ops.NotEqual, p, q),
			b.Op(ops.Where{}, p, q, p),
			b.Reduce(ops.Minimum, p, 2),
		}
	},
	"Random": func(b *ops.Builder, x value) []value {
		seed := b.Dim(x, 0)
		return []value{
			b.Op(ops.Random{DType: tensor.Float32}, b.Shape(x), seed),
			b.Op(ops.Random{DType: tensor.Float32, Normal: true}, b.Shape(x), seed),
		}
	},
	"Append": func(b *ops.Builder, x value) []value {
		return b.Node(ops.Append{}, x, b.Slice(x, 2, 1, 3), ops.Ints(5, 0, 2), ops.Ints(8))
	},
	"Distances": func(b *ops.Builder, x value) []value {
		return b.Node(ops.Distances{}, b.Reshape(x, -1, 6), constant(1, 2, 6))
	},
	"Split": func(b *ops.Builder, x value) []value {
		return slices.Concat(
			b.Node(ops.Split{Parts: 2, Uneven: true}, x),
			b.Node(ops.Split{Parts: 2}, x, ops.Ints(-1, 1)),
		)
	},
	"Regions": func(b *ops.Builder, x value) []value {
		regions := ops.Filled(tensor.Float32, []float64{0, 0, 3, 2, 1, 1, 4, 3}, 2, 4)
		return b.Node(ops.RoiPool{Bins: ops.Bins{Rows: 2, Columns: 2, Scale: 1}}, x, regions, ops.Ints(2, 0))
	},
	"Fault": func(b *ops.Builder, x value) []value {
		return format.Choose(b, b.Op(ops.Less, ops.Ints(1), b.Dim(x, 0)),
			func(c *format.Closure) []value { return []value{b.Apply(ops.Neg, c.Capture(x))} },
			func(c *format.Closure) []value { return []value{b.Add(c.Capture(x), constant(1, 7))} })
	},
	"Decomposed": func(b *ops.Builder, x value) []value {
		return withDefinition.Build(b, []value{x}, ops.Attrs{"by": float32(3)})
	},
}

func compile(t *testing.T, formula func(*ops.Builder, value) []value) *skiff.Model {
	t.Helper()
	batch := graph.TensorType(tensor.Float32, graph.Named("batch"), graph.Int(4), graph.Int(5), graph.Int(6))
	x := new(graph.Scope).Input("x", batch)
	var outputs []graph.Output
	for _, v := range formula(&ops.Builder{}, x) {
		outputs = append(outputs, graph.Output{Value: v})
	}
	described, err := format.Describe("formula", graph.New([]value{x}, outputs))
	check(t, err)
	config, err := engine.Configure([]skiff.Option{skiff.WithDevice(device.Reference)})
	check(t, err)
	model, err := engine.New(described, config)
	check(t, err)
	return private.New[skiff.Model](model)
}

func TestFormulas(t *testing.T) {
	var folders []string
	for name, formula := range formulas {
		folders = append(folders, agree(t, name, compile(t, formula), tensors{"x": random(0, 3, 4, 5, 6)}))
	}
	t.Run("peers", func(t *testing.T) { runPeer(t, testenv.Python(t), "arrays", folders) })
}

func TestOperatorWithOnlyAKernelKeepsItsDomain(t *testing.T) {
	model := compile(t, func(b *ops.Builder, x value) []value {
		return withKernel.Build(b, []value{x}, ops.Attrs{"by": float32(3), "axes": []int{1, 2}})
	})
	file := decode(t, filepath.Join(agree(t, "kernel", model, tensors{"x": random(0, 1, 4, 5, 6)}), "model.onnx"))
	n := file.Graph.Nodes[0]
	imported := slices.Contains(file.Opsets, onnxpb.Opset{Domain: "example", Version: 1})
	if n.Domain != "example" || n.OpType != "Times" || !imported {
		t.Errorf("the node is %+v, and the opsets are %v", n, file.Opsets)
	}
}

func TestOneErrorListsAllThatCannotBeExported(t *testing.T) {
	model := compile(t, func(b *ops.Builder, x value) []value {
		x = withKernel.Build(b, []value{x}, ops.Attrs{"by": map[int]int{}})[0]
		return b.Node(ops.NewLookup(constant(1, 3).Data), b.Op(ops.Couple{}, b.Reshape(x, -1, 4, 3)))
	})
	path := filepath.Join(t.TempDir(), "model.onnx")
	err := model.ExportONNX(path)
	const want = "operators that cannot be exported to ONNX: " +
		`Couple, Lookup, example.Times (ONNX has no type for the attribute "by")`
	if !errors.Is(err, errors.ErrUnsupported) || err.Error() != want {
		t.Errorf("the error is %v, want %s", err, want)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("a file was written")
	}
}

func TestOpsetIsTheOldestThatServes(t *testing.T) {
	for name, want := range map[string]int64{"Log1p": 17, "Split": 17, "Random": 18} {
		path := filepath.Join(t.TempDir(), "model.onnx")
		check(t, compile(t, formulas[name]).ExportONNX(path))
		if got := decode(t, path).Opsets[0].Version; got != want {
			t.Errorf("%s: the opset is %d, want %d", name, got, want)
		}
	}
}

func TestExternalDataNeverReplacesWhatAModelReads(t *testing.T) {
	folder := t.TempDir()
	inputs := tensors{"x": random(0, 1, 4, 5, 6)}
	path, kept := filepath.Join(folder, "model.onnx"), filepath.Join(folder, "kept.onnx")
	save := func(model *skiff.Model) {
		imported, err := engine.Of(model).Imported()
		check(t, err)
		check(t, onnxout.WriteWithin(t.Context(), path, imported, memory.DefaultBudget(), 4<<10))
	}
	load := func(path string, like *skiff.Model) *skiff.Model {
		model, err := skiff.Load(path, skiff.WithDevice(device.Reference))
		check(t, err)
		t.Cleanup(func() { check(t, model.Close()) })
		got, err := model.Run(t.Context(), inputs)
		check(t, err)
		want, err := like.Run(t.Context(), inputs)
		check(t, err)
		testenv.Near(t, path, got["output0"], want["output0"], 0)
		return model
	}
	var models [2]*skiff.Model
	for i := range models {
		models[i] = compile(t, func(b *ops.Builder, x value) []value {
			hidden := b.Op(ops.MatMul{}, x, constant(i, 6, 301))
			y := b.Op(ops.MatMul{}, hidden, constant(2, 301, 5))
			return []value{b.Add(y, constant(3, 5))}
		})
	}
	save(models[0])
	save(load(path, models[0]))
	check(t, os.Rename(path, kept))
	save(models[1])
	load(path, models[1])
	load(kept, models[0])
	var storage []onnxpb.Storage
	for _, weight := range decode(t, path).Graph.Initializers {
		storage = append(storage, weight.Storage)
		if weight.Storage == onnxpb.External && weight.Offset%4096 != 0 {
			t.Errorf("%s starts at %d", weight.Name, weight.Offset)
		}
	}
	if !slices.Equal(storage, []onnxpb.Storage{onnxpb.External, onnxpb.External, onnxpb.InMemory}) {
		t.Errorf("the weights are stored as %v", storage)
	}
	if files, _ := os.ReadDir(folder); len(files) != 4 {
		t.Errorf("want two models and their data, got %v", files)
	}
	t.Run("checker", func(t *testing.T) { runPeer(t, testenv.Python(t), "nothing", []string{folder}) })
}
