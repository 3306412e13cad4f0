package onnx_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/format/onnx"
	. "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/testing/modeltest"
	"github.com/skiff/skiff/tensor"
)

// checkNoPanic loads and runs a model, which may fail in any other way.
func checkNoPanic(t *testing.T, data []byte, in tensors) {
	t.Helper()
	for _, place := range []device.Place{device.Reference, device.CPU} {
		m, err := skiff.LoadBytes(data, skiff.WithDevice(place), skiff.WithMemoryLimit(modeltest.Budget))
		modeltest.NoPanic(t, err)
		if err != nil {
			return
		}
		modeltest.Run(t, m, in)
	}
}

func FuzzImport(f *testing.F) {
	var examples [][2][]byte
	for _, e := range slices.Concat(operatorExamples, controlExamples) {
		for _, how := range declarations {
			examples = append(examples, [2][]byte{e.model(how.declare)})
		}
	}
	external := Model(17,
		External("w", tensor.Float32, []int64{2}, "m.data", 4, 8), Node("Neg", "w", "y"), OutputOf("y", nil))
	modeltest.Fuzz(f, "m.onnx", "m.data", append(examples, [2][]byte{external, make([]byte, 12)})...)
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomInt(r *rand.Rand) int64 {
	return oneOf[int64](r, 0, 1, 1, 1, 1, 2, 2, 3, -1, -2, 70, math.MaxInt64, math.MinInt64)
}

func randomInts(r *rand.Rand, count int) []int64 {
	list := make([]int64, count)
	for i := range list {
		list[i] = randomInt(r)
	}
	return list
}

func randomTensor(r *rand.Rand) *tensor.Tensor {
	dims := make([]int, r.IntN(5))
	for i := range dims {
		dims[i] = oneOf(r, 0, 1, 1, 2, 2, 2, 2, 3)
	}
	switch r.IntN(8) {
	case 0:
		return tensor.Zeros(oneOf(r, tensor.Bool, tensor.String, tensor.Float16, tensor.Uint8, tensor.Int4), dims...)
	case 1, 2:
		dims = dims[:min(len(dims), oneOf(r, 1, 1, 4))]
		return tensor.Of(randomInts(r, graph.Size(dims)), dims...)
	}
	return counting(dims...)
}

func randomAttributes(r *rand.Rand) []Option {
	options := []Option{Attr("equation", oneOf(r, "i...,...i", "ii,j->j", "...->", "ij,jk"))}
	const numbers = "axis k p size to blocksize group num_groups num_heads q_num_heads kv_num_heads layout keepdims"
	for name := range strings.FieldsSeq(numbers) {
		if r.IntN(2) == 0 {
			options = append(options, Attr(name, randomInt(r)))
		}
	}
	for name := range strings.FieldsSeq("axes kernel_shape kernel_shape pads strides perm starts ends") {
		if r.IntN(3) == 0 {
			options = append(options, Attr(name, randomInts(r, r.IntN(3))))
		}
	}
	return options
}

func TestRandomNodesNeverPanic(t *testing.T) {
	for seed, op := range onnx.Operators() {
		t.Run(op.Name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, uint64(seed)))
			for range 100 {
				opset := oneOf(r, op.First, op.Last)
				in := tensors{}
				list := parts(Opset(op.Domain, opset))
				inputs := ""
				for i := range oneOf(r, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5) {
					name := fmt.Sprint("x", i)
					x := randomTensor(r)
					how := r.IntN(len(declarations))
					list = append(list, declarations[how].declare(name, x))
					inputs += " " + name
					if how > 0 {
						in[name] = x
					}
				}
				outputs := oneOf(r, "y", "y", "z y")
				node := Node(op.Domain+"."+op.Name, inputs, outputs, randomAttributes(r)...)
				list = append(list, node, OutputOf("y", nil))
				checkNoPanic(t, Model(opset, list...), in)
			}
		})
	}
}
