// Package modeltest takes damaged models through load and run, for fuzz targets.
package modeltest

import (
	"context"
	"errors"
	"flag"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var (
	twists = flag.Uint64("twists", 2, "how many twisted copies of each seed to try")
	seeds  = flag.String("seeds", "", "a folder of further models to start from")
)

const (
	// Budget is small, so that what it allows is also quick.
	Budget       = 1 << 20
	maxSeedBytes = 128 << 10
	maxInput     = 1 << 14
)

// Fuzz fuzzes a model's main file and its weights, which are given the two names.
// Each example is such a pair. Files under -seeds with the names' extensions join them.
func Fuzz(f *testing.F, name, weightsName string, examples ...[2][]byte) {
	for _, e := range append(examples, found(f, filepath.Ext(name), filepath.Ext(weightsName))...) {
		for twist := range *twists + 1 {
			f.Add(e[0], e[1], twist)
		}
	}
	f.Fuzz(func(t *testing.T, model, weights []byte, twist uint64) {
		r := rand.New(rand.NewPCG(twist, uint64(len(model))))
		if twist > 0 {
			model = Twist(r, model)
		}
		Probe(t, r, fstest.MapFS{name: {Data: model}, weightsName: {Data: weights}}, name)
	})
}

func found(f *testing.F, extension, weightsExtension string) (examples [][2][]byte) {
	if *seeds == "" {
		return nil
	}
	err := filepath.WalkDir(*seeds, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != extension {
			return err
		}
		model, err := os.ReadFile(path)
		weights, _ := os.ReadFile(path[:len(path)-len(extension)] + weightsExtension) // most have none
		if len(model)+len(weights) <= maxSeedBytes {
			examples = append(examples, [2][]byte{model, weights})
		}
		return err
	})
	if err != nil {
		f.Fatal(err)
	}
	return examples
}

// Probe loads a model and runs it on made-up inputs, with and without the tuned
// kernels. It may fail in any way but a panic.
func Probe(t *testing.T, r *rand.Rand, files fs.FS, name string) {
	t.Helper()
	var inputs map[string]*tensor.Tensor
	for _, place := range []device.Place{device.Reference, device.CPU} {
		precision := device.Precision(r.IntN(3))
		m, err := skiff.LoadFS(files, name, skiff.WithDevice(place), skiff.WithMemoryLimit(Budget),
			skiff.WithThreads(1), skiff.WithPrecision(precision))
		NoPanic(t, err)
		if err != nil {
			return
		}
		if inputs == nil {
			inputs = madeUp(r, m.Inputs())
		}
		Run(t, m, inputs)
	}
}

// Run runs a model, which may fail in any way but a panic, and closes it.
func Run(t *testing.T, m *skiff.Model, inputs map[string]*tensor.Tensor) {
	t.Helper()
	defer m.Close()
	values := map[string]skiff.Value{}
	for name, x := range inputs {
		values[name] = x
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond) // a loop may be endless
	defer cancel()
	_, err := m.RunValues(ctx, values)
	NoPanic(t, err)
}

// NoPanic fails the test if err is a panic that the engine has caught.
func NoPanic(t *testing.T, err error) {
	t.Helper()
	if fault, ok := errors.AsType[*graph.PanicError](err); ok {
		t.Fatalf("%v\n%s", err, fault.Stack)
	}
}

func madeUp(r *rand.Rand, ports []skiff.Port) map[string]*tensor.Tensor {
	inputs := map[string]*tensor.Tensor{}
	open := []int{0, 1, 1, 2, 2, 3, 8, 17}[r.IntN(8)]
	for _, port := range ports {
		dims := port.Shape.Dims()
		if port.AnyRank {
			dims = []int{-1, -1, -1, -1}[:r.IntN(5)]
		}
		for i := range dims {
			if dims[i] < 0 {
				dims[i] = open
			}
		}
		meta := tensor.Meta{DType: port.DType, Shape: tensor.ShapeOf(dims...)}
		size, err := meta.ByteSize()
		small := err == nil && size <= 4*maxInput
		if small && port.DType != tensor.Invalid && !port.Optional {
			inputs[port.Name] = filled(r, port.DType, dims)
		}
	}
	return inputs
}

// filled gives small whole numbers, which serve as shapes and indices, and sometimes a wild one.
func filled(r *rand.Rand, dtype tensor.DType, dims []int) *tensor.Tensor {
	if !graph.IsReal(dtype) {
		return tensor.Zeros(dtype, dims...)
	}
	values := make([]int64, graph.Size(dims))
	least := r.Int64N(2)
	for i := range values {
		values[i] = least + r.Int64N(2)
	}
	if len(values) > 0 && r.IntN(3) == 0 {
		values[r.IntN(len(values))] = wild(r)
	}
	integers := graph.ArrayOf(values, dims...)
	return ops.Evaluate(ops.Cast{To: dtype}, []*graph.Array{integers}, Budget)[0].Tensor()
}
