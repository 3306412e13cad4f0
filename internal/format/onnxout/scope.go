package onnxout

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// scope is one graph of the file: the main one, or a body.
type scope struct {
	*exporter
	inputs, outputs []port
	steps           []step
	wires           map[value]*wire
	users           map[value][]*graph.Node
}

type port struct {
	*wire
	graph.Type
}

// step is a node of the file. An input that is left out is nil.
type step struct {
	domain, op string
	in, out    []*wire
	attrs      attrs
}

type attrs map[string]any

func (e *exporter) enter(g *graph.Graph) *scope {
	return &scope{exporter: e, wires: map[value]*wire{}, users: g.Users()}
}

// wire returns what holds v, and first adds the nodes that make it.
func (s *scope) wire(v value) *wire {
	switch {
	case v == nil:
		return nil
	case v.Constant != nil:
		return s.constant(v)
	case s.wires[v] == nil && v.Node == nil:
		graph.Failf("the outputs depend on %q, which is not among the inputs", v.Name)
	case s.wires[v] == nil:
		for i, w := range s.convert(v.Node) {
			s.admit(v.Node.Out[i].Type)
			s.wires[v.Node.Out[i]] = w
		}
	}
	return s.wires[v]
}

func (s *scope) all(values []value) []*wire { return generic.Map(values, s.wire) }

// add adds a node. An operator outside ONNX's own domain is "domain.name".
func (s *scope) add(op string, a attrs, in []*wire, outputs int) []*wire {
	for len(in) > 0 && in[len(in)-1] == nil {
		in = in[:len(in)-1]
	}
	next := step{op: op, in: in, attrs: a}
	if dot := strings.LastIndex(op, "."); dot >= 0 {
		next.domain, next.op = op[:dot], op[dot+1:]
		s.domains[next.domain] = true
	}
	for range outputs {
		w := s.fresh(next.op)
		w.maker = s
		next.out = append(next.out, w)
	}
	s.steps = append(s.steps, next)
	return next.out
}

// result returns w or a copy, since each output needs a node of its own graph.
func (s *scope) result(w *wire) *wire {
	if w.maker != s {
		w = s.add("Identity", nil, []*wire{w}, 1)[0]
	}
	w.maker = nil
	return w
}

// native is an operator of ONNX itself, so that a converter's formula can mix
// those with ours.
type native struct {
	op    string
	attrs attrs
	given []bool // for each of ONNX's inputs
	out   []graph.Type
}

func (o native) Infer(r *graph.Rule) { r.Out = append(r.Out, o.out...) }

// node is one of ours that is being converted.
type node struct {
	*scope
	ops.Builder
	in, out []value
}

// make applies an operator of ONNX. An input that is left out is nil.
func (n *node) make(out []graph.Type, op string, a attrs, in ...value) []value {
	o := native{op: op, attrs: a}
	for _, t := range out {
		t.Elems = nil
		o.out = append(o.out, t)
	}
	for _, v := range in {
		o.given = append(o.given, v != nil)
	}
	present := slices.DeleteFunc(slices.Clone(in), func(v value) bool { return v == nil })
	return n.Node(o, present...)
}

// one is make for a single output.
func (n *node) one(out graph.Type, op string, a attrs, in ...value) value {
	return n.make([]graph.Type{out}, op, a, in...)[0]
}

// as is make for an operator that has the node's own outputs.
func (n *node) as(op string, a attrs, in ...value) []value {
	types := generic.Map(n.out, func(v value) graph.Type { return v.Type })
	return n.make(types, op, a, in...)
}

// converter returns what stands for a node's outputs, in terms of operators that
// are nearer to ONNX's, or nil to leave a composite to its decomposition.
type converter func(n *node, op graph.Op) []value

var converters = map[reflect.Type]converter{}

func define[T graph.Op](convert func(n *node, op T) []value) {
	converters[reflect.TypeFor[T]()] = func(n *node, op graph.Op) []value { return convert(n, op.(T)) }
}

// direct defines an operator that is one of ONNX's, with the same inputs.
func direct[T graph.Op](name string) {
	define(func(n *node, _ T) []value { return n.as(name, nil, n.in...) })
}

func (s *scope) convert(source *graph.Node) []*wire {
	if op, ok := source.Op.(native); ok {
		in := make([]*wire, len(op.given))
		rest := s.all(source.In)
		for i, given := range op.given {
			if given {
				in[i] = rest[0]
				rest = rest[1:]
			}
		}
		return s.add(op.op, op.attrs, in, len(op.out))
	}
	n := &node{scope: s, Builder: ops.Builder{Origin: source.Origin}, in: source.In, out: source.Out}
	out, err := n.lower(source.Op)
	if _, bug := errors.AsType[*graph.PanicError](err); bug {
		graph.Failf("%s: %w", source.Origin, err)
	}
	if out != nil {
		return s.all(out)
	}
	// Going on finds the other operators that the error must list.
	name := graph.OpName(source.Op)
	if err != nil {
		name = fmt.Sprintf("%s (%v)", name, err)
	}
	s.refused[name] = true
	return s.add("Refused", nil, s.all(source.In), len(source.Out))
}

func (n *node) lower(op graph.Op) (out []value, err error) {
	defer graph.Catch(&err)
	out = n.folded()
	if out != nil {
		return out, nil
	}
	out = n.widened(op)
	if out != nil {
		return out, nil
	}
	if convert := converters[reflect.TypeOf(op)]; convert != nil {
		out = convert(n, op)
	}
	if composite, ok := op.(ops.Composite); ok && out == nil {
		for _, v := range n.in {
			rankOf(v)
		}
		out = composite.Expand(&n.Builder, n.in)
	}
	return out, nil
}

// folded returns a short list of integers that is known before the run as a
// constant, which lets other tools infer the shapes that it decides.
func (n *node) folded() []value {
	y := n.out[0]
	if len(n.out) != 1 || y.Elems == nil || !y.Static() {
		return nil
	}
	numbers, known := graph.Numbers(y.Elems)
	if !known || !y.DType.IsInteger() || !graph.IsReal(y.DType) {
		return nil
	}
	wide := generic.Map(numbers, func(x int) int64 { return int64(x) })
	return just(ops.Filled(y.DType, wide, ops.MustBeKnown(y.Type)...))
}
