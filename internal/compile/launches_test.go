package compile_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/compile"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/parity"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

// anyDevice keeps its values, and multiplies by GGUF's blocks. It is only compiled for.
var anyDevice = &backend.Backend{
	Place:     device.Place{Kind: "any"},
	Optimizes: true,
	NewQueue:  func() backend.Queue { return nil },
	Products: []backend.ProductKernel{
		{Takes: func(p ops.EncodedProduct, _ []int) bool { return p.Weights.Format != 0 }},
	},
}

// checkOnDevice is checkExamples for anyDevice. The reference runs both graphs by their operators' definitions.
func checkOnDevice(t *testing.T, examples []example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			n := net{parity.NewCase(1)}
			n.Output(e.build(n))
			config := parity.Config(t, device.CPU, 1)
			config.Backend = anyDevice
			compiled := compile.Optimize(n.Graph(), config)
			var steps []string
			for _, node := range compiled.Nodes {
				steps = append(steps, graph.OpName(node.Op))
			}
			if got := strings.Join(steps, " "); got != e.steps {
				t.Errorf("the steps are %q, want %q", got, e.steps)
			}
			in, _ := n.Data(0)
			got := byDefinition(t, compiled, in)
			for i, want := range byDefinition(t, n.Graph(), in) {
				testenv.Near(t, compiled.Outputs[i].Name, got[i].Tensor(), want.Tensor(), 1e-5)
			}
		})
	}
}

func byDefinition(t *testing.T, g *graph.Graph, in []graph.Array) []graph.Array {
	t.Helper()
	plan, err := exec.NewPlan(g, parity.Config(t, device.Reference, 1))
	if err != nil {
		t.Fatal(err)
	}
	frame := plan.Acquire()
	copy(frame.In, in)
	if err := frame.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	return frame.Out
}

func TestPrologues(t *testing.T) {
	normed := func(rms bool, inner tap) func(net) value {
		return func(n net) value {
			x := n.Op(ops.Norm{Axes: 1, Epsilon: 0.1, RMS: rms}, n.tokens(), n.Weights(8))
			return n.Add(n.matMul(inner(n, x), n.Weights(8, 4)), n.Weights(4))
		}
	}
	gated := func(factorRows int, inner tap) func(net) value {
		return func(n net) value {
			gate := inner(n, n.Apply(ops.Silu, n.Input(3, 8)))
			return n.matMul(n.Mul(n.Input(factorRows, 8), gate), n.Weights(8, 4))
		}
	}
	checkOnDevice(t, []example{
		{"a norm", normed(true, untouched), "RMSNorm+MatMul+Bias"},
		{"a norm that is a result", normed(true, exposed), "RMSNorm MatMul+Bias"},
		{"a norm with another user", normed(true, reused), "RMSNorm Softmax MatMul+Bias"},
		{"a norm that centres", normed(false, untouched), "LayerNorm MatMul+Bias"},
		{"a norm that is also the residual", func(n net) value {
			x := n.Op(ops.Norm{Axes: 1, RMS: true}, n.tokens(), n.Weights(8))
			return n.Add(n.matMul(x, n.Weights(8, 8)), x)
		}, "RMSNorm MatMul+Residual"},
		{"a gate", gated(3, untouched), "SiluGate+MatMul"},
		{"a gate that is a result", gated(3, exposed), "Silu Mul MatMul"},
		{"a gate whose factor broadcasts", gated(1, untouched), "Silu+Mul MatMul"},
	})
}

func TestRotatedWrites(t *testing.T) {
	layer := func(rotary ops.Rotary, angleHeads int, ofKeys, ofPages tap) func(net) value {
		return func(n net) value {
			cos, sin, slots := n.Input(3, angleHeads, 2), n.Input(3, angleHeads, 2), ops.Ints(2, 3, 0)
			q, k := n.Op(rotary, n.Input(3, 2, 4), cos, sin), n.Op(rotary, n.Input(3, 2, 4), cos, sin)
			keys := n.Op(ops.WritePages{Keys: true}, n.Input(2, 2, 4, 2), ofKeys(n, k), slots)
			values := n.Op(ops.WritePages{}, n.Input(2, 2, 2, 5), n.Input(3, 2, 5), slots)
			n.Output(keys)
			offsets, table := ops.Ints(0, 3), ops.Filled(tensor.Int64, []int64{1, 0}, 1, 2)
			attention := ops.SequenceAttention{Scale: 1, Causal: true, Paged: true}
			return n.Op(attention, q, keys, ofPages(n, values), offsets, offsets, table)
		}
	}
	const apart = "Rotary Rotary WritePages WritePages SequenceAttention"
	checkOnDevice(t, []example{
		{"a layer", layer(ops.Rotary{}, 1, untouched, exposed), "WriteRotated SequenceAttention"},
		{"interleaved", layer(ops.Rotary{Interleaved: true}, 1, untouched, untouched), apart},
		{"angles for each head", layer(ops.Rotary{}, 2, untouched, untouched), apart},
		{
			"keys with another user", layer(ops.Rotary{}, 1, reused, untouched),
			"Rotary Rotary Softmax WritePages WritePages SequenceAttention",
		},
		{
			"pages with another user", layer(ops.Rotary{}, 1, untouched, reused),
			"Rotary Rotary WritePages WritePages Softmax SequenceAttention",
		},
	})
}

func TestEmbeddingsInBlocks(t *testing.T) {
	checkOnDevice(t, []example{{"with no product", func(n net) value {
		// Each row is one block, with a scale of 0.5 and codes of its own.
		var stored []byte
		for row := range byte(3) {
			stored = slices.Concat(stored, []byte{0x00, 0x38}, slices.Repeat([]byte{0x90 + row}, 16))
		}
		table := n.Op(ops.DecodeBlocks{Format: quant.Q4_0}, graph.Const(graph.ArrayOf(stored, 3, 18)))
		return n.Op(ops.Gather{IDs: true}, table, n.Op(ops.ArgMax{Axis: 1}, n.Input(5, 3)))
	}, "ArgMax TiedRows"}})
}
