package gpu_test

import (
	"fmt"
	"math"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/skiff/skiff/expr"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/internal/tools/verify"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

func TestOutsideCasesOnGPU(t *testing.T) {
	cases, err := verify.Find(filepath.Join(testenv.Shared(t), "onnx", "cases"))
	check(t, err)
	tolerance := verify.Tolerance{Relative: verify.Standard.Relative, Absolute: 1e-4}
	for _, dir := range cases {
		if err := verify.Case(t.Context(), dir, tolerance, skiff.WithDevice(onGPU(t))); err != nil {
			t.Errorf("%s: %v", filepath.Base(dir), err)
		}
	}
}

func load(t *testing.T, path string, options ...skiff.Option) *skiff.Model {
	t.Helper()
	model, err := skiff.Load(path, options...)
	check(t, err)
	t.Cleanup(func() { check(t, model.Close()) })
	return model
}

// smallestInput returns the least of the benchmark's inputs for a model.
func smallestInput(t *testing.T, folder string) map[string]*tensor.Tensor {
	t.Helper()
	var smallest map[string]*tensor.Tensor
	paths, _ := filepath.Glob(filepath.Join(folder, "*.in.npz"))
	least := math.MaxInt
	for _, path := range paths {
		file, err := tensorfile.Read(path)
		check(t, err)
		if size := file.Tensors[0].Tensor.Shape().Size(); size < least {
			least, smallest = size, map[string]*tensor.Tensor{}
			for _, named := range file.Tensors {
				smallest[named.Name] = named.Tensor
			}
		}
	}
	return smallest
}

func TestRealModelsOnGPU(t *testing.T) {
	for _, name := range []string{"resnet50", "mobilenetv2", "minilm"} {
		t.Run(name, func(t *testing.T) {
			folder := filepath.Join(testenv.Models(t), name)
			path, in := filepath.Join(folder, "model.onnx"), smallestInput(t, folder)
			want, err := load(t, path).Run(t.Context(), in)
			check(t, err)
			model := load(t, path, skiff.WithDevice(onGPU(t)))
			got, err := model.Run(t.Context(), in)
			check(t, err)
			for name := range want {
				testenv.Near(t, name, got[name], want[name], 1e-4)
			}
			_, steps, err := engine.Of(model).Compiled()
			check(t, err)
			for _, step := range steps {
				if step.Fallback || step.Op == "ToHost" {
					t.Errorf("%s of %s runs as %s", step.Op, step.Origin, step.Kernel)
				}
			}
		})
	}
}

// network returns a small model with a convolution and a product, on a batch of any size.
func network(t *testing.T, options ...skiff.Option) *skiff.Model {
	t.Helper()
	ex, err := expr.NewExecutor(expr.LazyFull)
	check(t, err)
	x := ex.Input(tensor.Float32, -1, 3, 6, 6).Named("x")
	features := expr.Relu(expr.Conv(x, expr.Const(waves(16, 3, 3, 3)), expr.ConvOptions{}))
	y := expr.Tanh(expr.Mul(expr.MatMul(expr.Reshape(features, -1, 256), expr.Const(waves(256, 10))), 0.01)).Named("y")
	model, err := expr.Compile([]*expr.Var{x}, []*expr.Var{y}, options...)
	check(t, err)
	return model
}

func predict(t *testing.T, model *skiff.Model, batch int) *tensor.Tensor {
	t.Helper()
	out, err := model.Run(t.Context(), map[string]*tensor.Tensor{"x": waves(batch, 3, 6, 6)})
	check(t, err)
	return out["y"]
}

func TestNewShapesCompileNothing(t *testing.T) {
	model, onCPU := network(t, skiff.WithDevice(onGPU(t))), network(t)
	defer model.Close()
	predict(t, model, 2)
	_, before := shared.counts()
	for _, batch := range []int{1, 70, 0, 3} {
		testenv.Near(t, fmt.Sprint("batch ", batch), predict(t, model, batch), predict(t, onCPU, batch), 1e-4)
	}
	if _, after := shared.counts(); after != before {
		t.Errorf("new shapes compiled %d kernels", after-before)
	}
}

func TestLowPrecisionRoundsWeightsToHalves(t *testing.T) {
	model := network(t, skiff.WithDevice(onGPU(t)), skiff.WithPrecision(device.Low))
	defer model.Close()
	got, want := predict(t, model, 64), predict(t, network(t), 64)
	testenv.Near(t, "y", got, want, 4.0/(1<<11)) // float16 has 11 bits
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }
	if slices.EqualFunc(tensor.Data[float32](got), tensor.Data[float32](want), near) {
		t.Error("the results are those of float32")
	}
}

func TestConcurrentRunsOnGPU(t *testing.T) {
	model, onCPU := network(t, skiff.WithDevice(onGPU(t))), network(t)
	defer model.Close()
	var runs sync.WaitGroup
	for batch := range 8 {
		runs.Go(func() {
			for range 5 {
				testenv.Near(t, "y", predict(t, model, batch+1), predict(t, onCPU, batch+1), 1e-4)
			}
		})
	}
	runs.Wait()
}

func TestCyclesLeakNoDeviceMemory(t *testing.T) {
	s := &spy{}
	place := newPlace(t, s, nil)
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // so that no clean-up hides a leak
	x := tensor.Of([]float32{0, 1, 1, 1}, 2, 2)
	for cycle := range 1000 {
		model, err := skiff.Load("../../../testdata/xor.onnx", skiff.WithDevice(place))
		check(t, err)
		out, err := model.Run(t.Context(), map[string]*tensor.Tensor{"x": x})
		check(t, err)
		check(t, model.Close())
		if live, _ := s.counts(); live != 0 || !slices.Equal(tensor.Data[float32](out["y"]), []float32{1, 0}) {
			t.Fatalf("cycle %d gave %v, and left %d allocations", cycle, out["y"], live)
		}
	}
}

func TestClosingAnExecutorFreesItsMemory(t *testing.T) {
	s := &spy{}
	place := newPlace(t, s, nil)
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for _, mode := range []expr.Mode{expr.Eager, expr.LazyFull} {
		ex, err := expr.NewExecutor(mode, skiff.WithDevice(place))
		check(t, err)
		x := ex.Param(waves(300))
		y := expr.Gelu(x)
		step, err := expr.NewStep([]expr.Assignment{{To: x, From: y}})
		check(t, err)
		read, err := y.Eval(t.Context())
		check(t, err)
		_, err = step.Run(t.Context())
		check(t, err)
		check(t, ex.Close())
		if live, _ := s.counts(); live != 0 || len(tensor.Data[float32](read)) != 300 {
			t.Errorf("%v left %d allocations", mode, live)
		}
	}
}
