// Package layers is the set of steps that architectures are written in.
//
// A step is a method of a [Module], which finds its weights by the module's path. Steps take
// values whose last axis is the width, and leave it to a [Batch] how the rows are laid out.
// They build the graph that an export would give, and leave optimising to the compiler.
package layers

import (
	"fmt"
	"strings"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Value is short for the graph's.
type Value = *graph.Value

// Weights are a model's tensors by name. Its methods report faults with [graph.Failf].
type Weights interface {
	Has(name string) bool
	// Get returns a weight of some dimensions, in the type that it is stored in, and the same value each time.
	Get(name string, dims []int) Value
	// Equal reports whether two weights that are there are copies of one.
	Equal(first, second string) bool
}

// Module builds one part of a network. Its Origin is its path, such as "encoder.layer.0",
// under which its weights are found and its nodes are known.
type Module struct {
	*ops.Builder
	network *network
}

// Blueprint is what a graph is built with, other than its steps.
type Blueprint struct {
	// Name is the model's format.
	Name    string
	Weights Weights
	Adapter Adapter // or nil
	// Differentiable keeps to the operators that have gradients.
	Differentiable bool
	// Dropout has [Module.Dropout] drop, by a seed that is the graph's last input.
	Dropout bool
}

// network is what the modules of one graph share.
type network struct {
	Blueprint
	scope   graph.Scope
	ports   []format.Port
	inputs  []Value
	outputs []graph.Output
	// seed is nil in a graph with no dropout, and dropouts counts those that have drawn from it.
	seed     Value
	dropouts int
}

// Build returns the model that forward makes of the outermost module.
func Build(name string, weights Weights, forward func(Module)) *format.Model {
	return Blueprint{Name: name, Weights: weights}.Build(forward)
}

// Build is the function of that name.
func (b Blueprint) Build(forward func(Module)) *format.Model {
	n := &network{Blueprint: b}
	seed := format.Port{Name: format.DropoutSeed, Type: graph.TensorType(tensor.Int64)}
	if b.Dropout {
		n.seed = n.scope.Input(seed.Name, seed.Type)
	}
	forward(Module{&ops.Builder{}, n})
	if b.Dropout {
		n.ports, n.inputs = append(n.ports, seed), append(n.inputs, n.seed)
	}
	m, err := format.Describe(b.Name, graph.New(n.inputs, n.outputs))
	graph.Check(err)
	m.Inputs = n.ports
	return m
}

// In returns the module at a path within this one, as in m.In("layer", 3).
func (m Module) In(path ...any) Module {
	origin := m.Origin
	for _, part := range path {
		origin += "." + fmt.Sprint(part)
	}
	m.Builder = &ops.Builder{Origin: strings.Trim(origin, ".")}
	return m
}

// Input adds an input to the network.
func (m Module) Input(name string, dtype tensor.DType, dims ...graph.Dim) Value {
	n := m.network
	port := format.Port{Name: name, Type: graph.TensorType(dtype, dims...)}
	v := n.scope.Input(name, port.Type)
	n.ports = append(n.ports, port)
	n.inputs = append(n.inputs, v)
	return v
}

// optionalInput adds an input like the first, which is full of a number if it is left out.
func (m Module) optionalInput(name string, fill float64) Value {
	n := m.network
	like := n.ports[0].Type
	v := m.Input(name, like.DType, like.Dims...)
	n.ports[len(n.ports)-1].Fill = ops.Scalar(like.DType, fill)
	return v
}

// Output adds an output to the network.
func (m Module) Output(name string, v Value) {
	m.network.outputs = append(m.network.outputs, graph.Output{Name: name, Value: v})
}

// Has reports whether the module has a weight.
func (m Module) Has(name string) bool { return m.network.Weights.Has(m.In(name).Origin) }

// Weight returns one of the module's weights as float32. The compiler keeps a product's weights narrow.
func (m Module) Weight(name string, dims ...int) Value {
	return m.Cast(m.stored(name, dims...), tensor.Float32)
}

// stored is Weight in the type that the file has.
func (m Module) stored(name string, dims ...int) Value {
	return m.network.Weights.Get(m.In(name).Origin, dims)
}

// Width returns the length of the last axis, which the config fixes.
func Width(x Value) int { return x.Dims[x.Rank()-1].Int() }

// reshapeLast gives other dimensions to some last axes of x.
func (m Module) reshapeLast(x Value, axes int, dims ...int) Value {
	kept := make([]int, x.Rank()-axes)
	return m.Op(ops.Reshape{ZeroCopies: true}, x, ops.Ints(append(kept, dims...)...))
}
