package checkpoint

import (
	"fmt"
	"strings"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// net builds one of a model's modules. Its Origin is the module's path, such as
// "encoder.layer.0", under which its weights are found and its nodes are known.
type net struct {
	*ops.Builder
	config
	*model
}

// model is what the modules share.
type model struct {
	weights *weights
	scope   graph.Scope
	ports   []format.Port
	inputs  []value
	outputs []graph.Output
	states  []graph.State
}

func newNet(c config, w *weights) net { return net{&ops.Builder{}, c, &model{weights: w}} }

func (n net) build(a architecture, head string) *format.Model {
	a.build(n, head)
	m, err := format.Describe("checkpoint, "+n.text("model_type", ""), graph.New(n.inputs, n.outputs, n.states...))
	graph.Check(err)
	m.Inputs = n.ports
	return m
}

// in returns the module at a path within this one, as in n.in("layer", 3).
func (n net) in(path ...any) net {
	origin := n.Origin
	for _, part := range path {
		origin += "." + fmt.Sprint(part)
	}
	n.Builder = &ops.Builder{Origin: strings.Trim(origin, ".")}
	return n
}

// The dimensions that inputs leave open.
var (
	batch    = graph.Named("batch")
	sequence = graph.Named("sequence")
)

func (n net) input(name string, dtype tensor.DType, dims ...graph.Dim) value {
	port := format.Port{Name: name, Type: graph.TensorType(dtype, dims...)}
	n.ports, n.inputs = append(n.ports, port), append(n.inputs, n.scope.Input(name, port.Type))
	return n.inputs[len(n.inputs)-1]
}

// optional adds an input like the first, which is full of a number if it is left out.
func (n net) optional(name string, fill float64) value {
	like := n.ports[0].Type
	v := n.input(name, like.DType, like.Dims...)
	n.ports[len(n.ports)-1].Fill = ops.Scalar(like.DType, fill)
	return v
}

func (n net) output(name string, v value) {
	n.outputs = append(n.outputs, graph.Output{Name: name, Value: v})
}

// holds reports whether the module has a weight.
func (n net) holds(name string) bool { return n.weights.has(n.in(name).Origin) }

// stored returns one of the module's weights, in the type that its file has.
func (n net) stored(name string, dims ...int) value { return n.weights.get(n.in(name).Origin, dims) }

// weight is stored as float32. The compiler keeps a product's weights narrow.
func (n net) weight(name string, dims ...int) value {
	return n.Cast(n.stored(name, dims...), tensor.Float32)
}
