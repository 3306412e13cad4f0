package expr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/private"
	"github.com/skiff/skiff/internal/base/spelling"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Call applies a model to inputs given by name, and returns its outputs by name.
// The model runs with its own options, and must stay open while it may be needed.
func Call(model *skiff.Model, inputs map[string]*Var) map[string]*Var {
	if model == nil {
		panic(misuse("Call", "the model is nil"))
	}
	_, o := callOf(engine.Of(model), inputs)
	return namedOutputs(engine.Of(model), o.results())
}

func callOf(model *engine.Model, inputs map[string]*Var) (engine.Call, *operation) {
	inputs = engine.AddOffsets(model, inputs, (*Var).LoD, offsetsOf)
	call := engine.Call{Model: model, Inputs: slices.Sorted(maps.Keys(inputs))}
	o := &operation{name: "Call", op: call}
	for _, name := range call.Inputs {
		o.in = append(o.in, inputs[name])
	}
	return call, o
}

func namedOutputs(model *engine.Model, results []*Var) map[string]*Var {
	outputs := map[string]*Var{}
	for i, port := range model.Outputs() {
		outputs[port.Name] = results[i].Named(port.Name)
	}
	return outputs
}

func (o *operation) callsModel() bool {
	_, calls := o.op.(engine.Call)
	return calls
}

// Apply applies an operator that was added with op.Register.
func Apply(name string, attrs map[string]any, inputs ...*Var) []*Var {
	definition := ops.Defined(name)
	if definition == nil {
		panic(misuse("Apply", "no operator %q is registered%s", name, spelling.Hint(name, ops.DefinedNames())))
	}
	attrs = maps.Clone(attrs)
	inputs = slices.Clone(inputs)
	var given []ops.Label // by the latest lowering
	o := operation{name: "Apply(" + name + ")", in: inputs, readsLoD: true}
	o.build = func(b *ops.Builder, in []value) (out []value) {
		labels := generic.Map(inputs, func(v *Var) ops.Label { return ops.Label{Layout: v.layout, LoD: v.lod} })
		out, given = definition.BuildLabelled(b, in, labels, attrs)
		return out
	}
	o.label = func(i int, result *Var) { result.layout, result.lod = given[i].Layout, given[i].LoD }
	return o.results()
}

// Compile returns the model that computes lazy outputs from inputs. Its ports have
// the Vars' names, or else input0, output0 and so on. An input's dimensions are
// open where it was declared with -1. Params become weights, with the contents
// that they have now, and called models become part of this one. It has the
// executor's options, but for those that are given here.
//
// A model's inputs have no LoD, so an expression that reads one's is refused. So is
// one that was built after [Var.Shape] gave the length of an open dimension.
func Compile(inputs, outputs []*Var, options ...skiff.Option) (*skiff.Model, error) {
	for _, v := range slices.Concat(inputs, outputs) {
		if v != nil && v.ex != nil {
			options = slices.Concat(v.ex.options, options)
			break
		}
	}
	config, err := engine.Configure(options)
	if err != nil {
		return nil, err
	}
	g, err := trace(inputs, outputs)
	if err == nil {
		err = cmp.Or(checkLoDUnread(inputs, outputs), checkUnmeasured(inputs, outputs))
	}
	if err != nil {
		return nil, err
	}
	described, err := format.Describe("expressions", g)
	if err != nil {
		return nil, err
	}
	m, err := engine.New(described, config)
	if err != nil {
		return nil, err
	}
	return private.New[skiff.Model](m), nil
}

// tracer gives package op the graphs of the expressions that define its operators.
//
//nolint:unused // package private reaches it
type tracer = private.Part[func(inputs, outputs []*Var) (*graph.Graph, error)]

// trace returns the graph from inputs to outputs, with all else as constants.
func trace(inputs, outputs []*Var) (g *graph.Graph, err error) {
	if err := checkPorts(inputs, outputs); err != nil {
		return nil, err
	}
	refresh(outputs)
	j := &job{feeds: inputs, results: outputs}
	varies := map[*Var]bool{}
	types := make([]graph.Type, len(inputs))
	for i, v := range inputs {
		varies[v] = true
		types[i] = v.openType(cmp.Or(v.name, fmt.Sprint("input", i)))
	}
	read := slices.Clone(outputs)
	for _, o := range upstream(outputs, func(*Var) bool { return true }) {
		for _, v := range o.in {
			if v.input != nil && v.sources != paramSource && !varies[v] {
				return nil, fmt.Errorf("the outputs depend on %s, which is not among the inputs", v.title())
			}
		}
		if slices.ContainsFunc(o.in, func(v *Var) bool { return varies[v] }) {
			j.work = append(j.work, o)
			read = append(read, o.in...)
			for _, v := range o.out {
				varies[v] = true
			}
		}
	}
	// The tuned kernels make the weights, where folding would use the plain ones.
	weights := slices.DeleteFunc(read, func(v *Var) bool { return varies[v] })
	if _, err := Eval(context.Background(), weights...); err != nil {
		return nil, err
	}
	err = graph.Try(func() { g = j.graph(types, (*operation).inline) })
	return g, err
}

func checkPorts(inputs, outputs []*Var) error {
	switch {
	case len(outputs) == 0:
		return errors.New("a model needs an output")
	case slices.Contains(inputs, nil) || slices.Contains(outputs, nil):
		return errors.New("a Var is nil")
	}
	for i, v := range inputs {
		switch {
		case v.input == nil:
			return fmt.Errorf("input %d is not an Input or a Param", i)
		case v.ex.mode == Eager:
			return errors.New("an Eager executor keeps no expressions to compile: use LazyFull")
		case slices.Contains(inputs[:i], v):
			return fmt.Errorf("%s is listed twice", v.title())
		}
	}
	return nil
}

// checkLoDUnread refuses what would cut every later input at the present offsets.
func checkLoDUnread(inputs, outputs []*Var) error {
	cutBy := map[*Var]*Var{} // the input that a value may have its LoD from
	for _, v := range inputs {
		if v.lod != nil {
			cutBy[v] = v
		}
	}
	for _, o := range upstream(outputs, func(*Var) bool { return true }) {
		for _, v := range o.in {
			source := cutBy[v]
			if source != nil && o.readsLoD {
				const remedy = "evaluate the expression instead, or fix the lengths with SequenceUnpad"
				return fmt.Errorf("expr.%s reads the LoD of %s, which a model cannot follow: %s",
					o.name, source.title(), remedy)
			}
			for _, result := range o.out {
				if source != nil && result.lod != nil && slices.Contains(o.rows, v) {
					cutBy[result] = source
				}
			}
		}
	}
	return nil
}

// openType returns the type of an input in a compiled model. Nothing says that
// the open dimensions of two inputs are equal, so each is named for its port.
func (v *Var) openType(port string) graph.Type {
	t := *v.typ
	t.Dims = slices.Clone(t.Dims)
	for axis, d := range v.input.declared {
		if d == -1 && len(v.input.declared) == t.Rank() {
			t.Dims[axis] = graph.Named(fmt.Sprint(port, "_dim", axis))
		}
	}
	return t
}

// inline is lower, with a called model's own operators in place of the call.
func (o *operation) inline(in []value) []value {
	if call, ok := o.op.(engine.Call); ok {
		return call.Inline(&graph.Rewriter{}, in)
	}
	return o.lower(in)
}
