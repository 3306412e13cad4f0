// Package onnxout writes a graph as an ONNX model.
//
// One pass first puts the channels of images back where ONNX has them. Nodes are
// then made on demand, from the outputs back, so a converter that looks through
// its inputs to the formula of one ONNX operator leaves nothing of it behind.
package onnxout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

type value = *graph.Value

// baseOpset is the oldest that has LayerNormalization.
const baseOpset = 17

// Write saves a model at path. If anything fails, what was there stays.
func Write(ctx context.Context, path string, model *format.Model, budget memory.Budget) error {
	return write(ctx, path, model, budget, maxInline)
}

func write(ctx context.Context, path string, model *format.Model, budget memory.Budget, inlineLimit int64) (err error) {
	defer graph.Catch(&err)
	if err := model.Supported(); err != nil {
		return refusal(err.Error())
	}
	e := translate(model, baseOpset, budget)
	// The forms of some operators change with the opset that others call for.
	for e.needed > e.opset {
		e = translate(model, e.needed, budget)
	}
	if len(e.refused) > 0 {
		names := slices.Sorted(maps.Keys(e.refused))
		return refusal("operators that cannot be exported to ONNX: " + strings.Join(names, ", "))
	}
	return e.save(ctx, path, inlineLimit)
}

type refusal string

func (r refusal) Error() string { return string(r) }

func (refusal) Unwrap() error { return errors.ErrUnsupported }

// exporter is what all the graphs of one model share.
type exporter struct {
	budget        memory.Budget
	opset, needed int
	domains       map[string]bool // besides ONNX's own
	refused       map[string]bool
	metadata      map[string]string
	main          *scope

	names     map[string]int // how often each was asked for
	weights   []weight
	constants map[any]*wire
}

// wire is a value of the file. Its name is not final until the graph is whole.
type wire struct {
	name string
	// maker is the graph of the node that makes it, until it becomes an output.
	maker *scope
}

type weight struct {
	*wire
	value value
}

func translate(model *format.Model, opset int, budget memory.Budget) *exporter {
	e := &exporter{
		budget: budget, opset: opset, metadata: model.Metadata,
		domains: map[string]bool{}, refused: map[string]bool{}, names: map[string]int{}, constants: map[any]*wire{},
	}
	for _, p := range slices.Concat(model.Inputs, model.Outputs) {
		e.names[p.Name] = 1
	}
	g := channelsFirst(model.Graph)
	s := e.enter(g)
	ports := map[string]*wire{}
	for i, p := range model.Inputs {
		w := &wire{name: p.Name}
		s.wires[g.Inputs[i]] = w
		ports[p.Name] = w
		s.inputs = append(s.inputs, port{w, p.Type})
		e.admit(p.Type)
		if p.Default != nil {
			e.weights = append(e.weights, weight{w, p.Default})
		}
	}
	for i, p := range model.Outputs {
		v := g.Outputs[i].Value
		w := s.wire(v)
		if ports[p.Name] == nil {
			w = s.result(w)
			w.name = p.Name
			ports[p.Name] = w
		} else if ports[p.Name] != w {
			graph.Failf("an input and an output have the name %q, which ONNX does not allow", p.Name)
		}
		s.outputs = append(s.outputs, port{w, outputType(p.Type, v.Type)})
	}
	e.main = s
	return e
}

// outputType returns an inferred type, with what the model declares where that is open.
func outputType(declared, t graph.Type) graph.Type {
	saysMore := declared.DType == t.DType && declared.Ranked || declared.Item != nil
	if declared.Kind == t.Kind && !t.Ranked && saysMore {
		return declared
	}
	t.Dims = slices.Clone(t.Dims)
	for i, d := range t.Dims {
		if !d.IsConst() && declared.Rank() == t.Rank() && dimName(declared.Dims[i]) != "" {
			t.Dims[i] = declared.Dims[i]
		}
	}
	return t
}

// since notes that the model needs an opset.
func (e *exporter) since(opset int) { e.needed = max(e.needed, opset) }

// typeOpsets are those from which a type can be cast, reshaped and quantised.
var typeOpsets = map[tensor.DType]int{
	tensor.Float8E4M3FN: 21, tensor.Float8E4M3FNUZ: 21, tensor.Float8E5M2: 21, tensor.Float8E5M2FNUZ: 21,
	tensor.Int4: 21, tensor.Uint4: 21, tensor.Float4E2M1: 23, tensor.Float8E8M0: 24, tensor.Int2: 25, tensor.Uint2: 25,
}

func (e *exporter) admit(t graph.Type) { e.since(typeOpsets[t.DType]) }

// fresh returns a wire with a name that no other has.
func (e *exporter) fresh(name string) *wire {
	unique := name
	for e.names[unique] > 0 {
		unique = fmt.Sprint(name, "_", e.names[name])
		e.names[name]++
	}
	e.names[unique] = 1
	return &wire{name: unique}
}

// constant returns an initializer of the main graph, which bodies see too.
func (e *exporter) constant(v value) *wire {
	var key any = v
	if a := v.Data; v.Name == "" && a != nil && a.DType != tensor.String && a.Size() <= graph.MaxElems {
		key = fmt.Sprint(a.DType, a.Dims, string(a.Bytes))
	}
	if e.constants[key] == nil {
		e.admit(v.Type)
		e.constants[key] = e.fresh(cmp.Or(v.Name, "constant"))
		e.weights = append(e.weights, weight{e.constants[key], v})
	}
	return e.constants[key]
}
