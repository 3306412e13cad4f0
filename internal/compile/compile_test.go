package compile_test

import (
	"strings"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/compile"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/parity"
	"github.com/skiff/skiff/tensor"
)

type value = *graph.Value

// net builds the graph of one example.
type net struct{ *parity.Case }

// An example is a graph, and the steps that it compiles to.
type example struct {
	name  string
	build func(n net) value
	steps string
}

// checkExamples also compares each example's results with the reference's.
func checkExamples(t *testing.T, examples []example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			n := net{parity.NewCase(1)}
			n.Output(e.build(n))
			var steps []string
			for _, node := range compile.Optimize(n.Graph(), parity.Config(t, device.CPU, 1)).Nodes {
				steps = append(steps, graph.OpName(node.Op))
			}
			if got := strings.Join(steps, " "); got != e.steps {
				t.Errorf("the steps are %q, want %q", got, e.steps)
			}
			n.Check(t, device.CPU)
		})
	}
}

func number(x float64) value { return ops.Scalar(tensor.Float32, x) }

func (n net) tokens() value { return n.Input(2, n.Symbol(3, 5, 8), 8) }

func (n net) plus(x value, k float64) value { return n.Add(x, number(k)) }

func (n net) relu(x value) value { return n.Op(ops.Relu, x) }

func (n net) matMul(x, y value) value { return n.Op(ops.MatMul{}, x, y) }

// A tap is shown an inner value of a formula, and returns it.
type tap func(net, value) value

func untouched(_ net, v value) value { return v }

func exposed(n net, v value) value { n.Output(v); return v }

func reused(n net, v value) value { n.Output(n.Op(ops.Softmax{}, v)); return v }
