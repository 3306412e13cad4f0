package onnxout_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/private"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/testing/parity"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

// roundTrip exports a case, and compares what is loaded with it on the plain kernels.
// It leaves the model in a folder, and returns how many runs were valid.
func roundTrip(t *testing.T, c *parity.Case, folder string) (runs int) {
	described, err := format.Describe("case", c.Graph())
	check(t, err)
	config, err := engine.Configure([]skiff.Option{skiff.WithDevice(device.Reference)})
	check(t, err)
	compiled, err := engine.New(described, config)
	check(t, err)
	original := private.New[skiff.Model](compiled)
	var exported *skiff.Model
	for run := range 3 {
		arrays, valid := c.Data(run)
		inputs := tensors{}
		for i := range arrays {
			inputs[described.Inputs[i].Name] = arrays[i].Tensor()
		}
		want, err := original.Run(t.Context(), inputs)
		if !valid || err != nil {
			continue
		}
		runs++
		if exported == nil {
			exported = export(t, original, filepath.Join(folder, "model.onnx"), skiff.WithDevice(device.Reference))
		}
		got, err := exported.Run(t.Context(), inputs)
		check(t, err)
		for name := range want {
			testenv.Near(t, name, withOne(got[name]), withOne(want[name]), 1e-4)
			if got[name].Shape() != want[name].Shape() {
				t.Fatalf("%s: got %v, want %v", name, got[name].Meta(), want[name].Meta())
			}
		}
	}
	return runs
}

// withOne gives floats a scale of at least 1, since random terms may cancel.
func withOne(x *tensor.Tensor) *tensor.Tensor {
	if x.DType() != tensor.Float32 {
		return x
	}
	return tensor.Of(append(slices.Clone(tensor.Data[float32](x)), 1), x.Shape().Size()+1)
}

func built(seed int, build func(*parity.Case)) (c *parity.Case, err error) {
	defer graph.Catch(&err)
	c = parity.NewCase(uint64(seed))
	build(c)
	return c, nil
}

var cases = flag.Int("cases", 6, "how many random graphs of each kind are exported")

// sweep returns the folders of the random graphs that it has exported.
func sweep(t *testing.T) (folders []string) {
	builders, root := maps.Clone(parity.Kernels), t.TempDir()
	builders["Tangle"] = parity.Tangle
	// Only variants of models have these, and no variant is exported.
	delete(builders, "PackedAttention")
	delete(builders, "PagedAttention")
	for name, build := range builders {
		before := len(folders)
		for seed := range *cases {
			c, err := built(seed, build)
			if err != nil {
				continue
			}
			folder := filepath.Join(root, fmt.Sprint(name, seed))
			check(t, os.Mkdir(folder, 0o777))
			t.Run(filepath.Base(folder), func(t *testing.T) {
				if roundTrip(t, c, folder) > 0 {
					folders = append(folders, folder)
				}
			})
		}
		if valid := len(folders) - before; valid < *cases/2 {
			t.Errorf("%s: only %d of %d cases were compared", name, valid, *cases)
		}
	}
	return folders
}

func TestRandomGraphs(t *testing.T) {
	folders := sweep(t)
	t.Run("checker", func(t *testing.T) { runPeer(t, testenv.Python(t), "nothing", folders) })
}
