package onnx_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/format/onnx"
	. "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// checkNoPanic loads and runs a model, which may fail in any other way.
func checkNoPanic(t *testing.T, data []byte, in tensors) {
	t.Helper()
	m, err := skiff.LoadBytes(data, skiff.WithDevice(device.Reference), skiff.WithMemoryLimit(1<<20))
	if err == nil {
		defer m.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond) // a loop may be endless
		defer cancel()
		_, err = m.Run(ctx, in)
	}
	if fault := new(graph.PanicError); errors.As(err, &fault) {
		t.Fatalf("%v\n%s", err, fault.Stack)
	}
}

func FuzzImport(f *testing.F) {
	for _, e := range slices.Concat(operatorExamples, controlExamples) {
		f.Add(e.model(declarations[0].declare))
		f.Add(e.model(declarations[2].declare))
	}
	f.Fuzz(func(t *testing.T, data []byte) { checkNoPanic(t, data, nil) })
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
	for name := range strings.FieldsSeq("axis k p size to blocksize group num_groups num_heads q_num_heads kv_num_heads layout keepdims") {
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
				opset, in := oneOf(r, op.First, op.Last), tensors{}
				list, inputs := parts(Opset(op.Domain, opset)), ""
				for i := range oneOf(r, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5) {
					name, x, how := fmt.Sprint("x", i), randomTensor(r), r.IntN(len(declarations))
					list, inputs = append(list, declarations[how].declare(name, x)), inputs+" "+name
					if how > 0 {
						in[name] = x
					}
				}
				list = append(list, Node(op.Domain+"."+op.Name, inputs, oneOf(r, "y", "y", "z y"), randomAttributes(r)...), OutputOf("y", nil))
				checkNoPanic(t, Model(opset, list...), in)
			}
		})
	}
}
