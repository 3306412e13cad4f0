// Package graph is the one form that every model and expression takes: values,
// the nodes that make them, and types with symbolic dimensions.
//
// Values and nodes never change once made, and know only their inputs. A pass
// therefore makes a new graph, which shares whatever it left alone.
//
// Builders, shape rules and kernels report faults with [Failf], and the entry
// points of the engine turn those into errors with [Catch].
package graph

import (
	"cmp"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/skiff/skiff/internal/base/generic"
)

// Op is an operator, with its attributes as fields.
type Op interface {
	// Infer checks the inputs and gives the types of the outputs. It runs on
	// symbols when a graph is built, and on numbers before any kernel does.
	Infer(r *Rule)
}

// OpName returns the name of an operator: its own, or else its Go type's.
func OpName(op Op) string {
	if named, ok := op.(interface{ Name() string }); ok {
		return named.Name()
	}
	return reflect.Indirect(reflect.ValueOf(op)).Type().Name()
}

// Value is an input, a constant, or an output of a node.
type Value struct {
	Type
	Name     string    // of an input, or of a weight that its file names
	Constant *Constant // nil unless it is one
	Node     *Node     // nil for inputs and constants
	Index    int       // among the outputs of Node
	// Statistic marks what was measured from data, which training leaves alone.
	Statistic bool
}

// Node applies an operator to values.
type Node struct {
	Op      Op
	In, Out []*Value
	// Origin is what the user knows the node as, for errors and profiles.
	Origin string
	serial int64 // ascends from producers to consumers
}

// Producer returns the operator that makes v, if it is a T.
func Producer[T Op](v *Value) (op T, ok bool) {
	if v.Node != nil {
		op, ok = v.Node.Op.(T)
	}
	return op, ok
}

// Output is a result of a graph.
type Output struct {
	Name string
	*Value
}

// Graph is a function from inputs to outputs.
type Graph struct {
	Inputs  []*Value
	Outputs []Output
	// Nodes are those that the results need, each after its producers.
	Nodes []*Node
}

// New returns the graph that computes outputs from inputs.
func New(inputs []*Value, outputs []Output) *Graph {
	g := &Graph{Inputs: inputs, Outputs: outputs}
	g.Nodes = Between(nil, g.Results())
	return g
}

// Between returns the nodes that some results need, each after its producers. It
// looks no further back than the given values.
func Between(given, results []*Value) (nodes []*Node) {
	seen := map[*Node]bool{}
	isGiven := make(map[*Value]bool, len(given))
	for _, v := range given {
		isGiven[v] = true
	}
	for pending := slices.Clone(results); len(pending) > 0; {
		v := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if n := v.Node; n != nil && !seen[n] && !isGiven[v] {
			seen[n] = true
			nodes = append(nodes, n)
			pending = append(pending, n.In...)
		}
	}
	slices.SortFunc(nodes, func(a, b *Node) int { return cmp.Compare(a.serial, b.serial) })
	return nodes
}

// Results returns the values of the outputs.
func (g *Graph) Results() []*Value {
	return generic.Map(g.Outputs, func(out Output) *Value { return out.Value })
}

// Users maps each value to the nodes that read it, once for each read. Being
// a result of the graph counts as a read by a nil node.
func (g *Graph) Users() map[*Value][]*Node {
	users := make(map[*Value][]*Node, len(g.Nodes))
	for _, n := range g.Nodes {
		for _, v := range n.In {
			users[v] = append(users[v], n)
		}
	}
	for _, v := range g.Results() {
		users[v] = append(users[v], nil)
	}
	return users
}

var serials atomic.Int64

// NewNode applies op to in. Each dimension that the shape rule cannot tell
// becomes a symbol of its own.
func NewNode(origin string, op Op, in ...*Value) *Node {
	r := Rule{In: make([]Type, len(in))}
	for i, v := range in {
		r.In[i] = v.Type
	}
	r.Apply(op)
	n := &Node{Op: op, In: slices.Clone(in), Origin: origin, serial: serials.Add(1)}
	for i, t := range r.Out {
		v := &Value{Type: t, Node: n, Index: i}
		v.Data = nil
		if slices.Contains(t.Dims, Unknown) {
			v.Dims = slices.Clone(t.Dims)
			for axis, d := range v.Dims {
				if d == Unknown {
					v.Dims[axis] = newSymbol("", v, axis)
				}
			}
		}
		n.Out = append(n.Out, v)
	}
	return n
}

// Scope makes the inputs of one graph.
type Scope struct {
	symbols map[string]Dim
}

// Input returns a new input. Its open dimensions become symbols of this graph,
// one for each group that the given types say are equal.
func (s *Scope) Input(name string, t Type) *Value {
	v := &Value{Name: name, Type: Type{Kind: t.Kind, DType: t.DType, Ranked: t.Ranked, Item: t.Item}}
	for axis, d := range t.Dims {
		if d == Unknown {
			d = newSymbol("", v, axis)
		} else if !d.IsConst() {
			if s.symbols == nil {
				s.symbols = map[string]Dim{}
			}
			if _, ok := s.symbols[d.key()]; !ok {
				s.symbols[d.key()] = newSymbol(d.String(), v, axis)
			}
			d = s.symbols[d.key()]
		}
		v.Dims = append(v.Dims, d)
	}
	return v
}
