package ops

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Attrs are the attributes of a user's operator.
type Attrs = map[string]any

// Label is what a tensor has, and a value of a graph lacks.
type Label struct {
	Layout tensor.Layout
	LoD    tensor.LoD
}

// Meta returns a type with its label.
func (l Label) Meta(t *graph.Type) tensor.Meta {
	meta := t.Meta()
	meta.Layout, meta.LoD = l.Layout, l.LoD
	return meta
}

// Definition is a user's operator.
type Definition struct {
	Name string
	// Check fills in the defaults of attributes and checks them, and the number
	// of inputs.
	Check func(inputs int, attrs Attrs) (Attrs, error)
	// Shape gives the outputs' types. Dimensions not yet known are -1.
	Shape func(in []tensor.Meta, attrs Attrs) ([]tensor.Meta, error)
	// BySlot sorts the inputs and the outputs as the operator's kernels take them.
	BySlot func(in, out []*tensor.Tensor) (inputs, outputs map[string][]*tensor.Tensor)
	// Expand is the decomposition, or nil. Shape may be nil if there is one.
	// There is a label for each input and each output.
	Expand func(in []Value, labels []Label, attrs Attrs) ([]Value, []Label)
	// Gradient, if set, takes the inputs, the outputs and then the outputs' gradients.
	// It gives a gradient, or nil, for each input.
	Gradient func(operands []Value, inputs int, labels []Label, attrs Attrs) []Value
}

var definitions = struct {
	sync.RWMutex
	byName map[string]*Definition
}{byName: map[string]*Definition{}}

// Define adds a user's operator.
func Define(d *Definition) error {
	definitions.Lock()
	defer definitions.Unlock()
	if definitions.byName[d.Name] != nil {
		return fmt.Errorf("the operator %q is already registered", d.Name)
	}
	definitions.byName[d.Name] = d
	return nil
}

// Defined returns a user's operator, or nil.
func Defined(name string) *Definition {
	definitions.RLock()
	defer definitions.RUnlock()
	return definitions.byName[name]
}

// DefinedNames lists users' operators.
func DefinedNames() []string {
	definitions.RLock()
	defer definitions.RUnlock()
	return slices.Sorted(maps.Keys(definitions.byName))
}

// Build applies the operator to values with no labels.
func (d *Definition) Build(b *Builder, in []Value, attrs Attrs) []Value {
	out, _ := d.BuildLabelled(b, in, make([]Label, len(in)), attrs)
	return out
}

// BuildLabelled applies the operator, and gives the labels of its outputs. With no
// shape rule it is its decomposition, which the passes can then fuse with its
// neighbours.
func (d *Definition) BuildLabelled(b *Builder, in []Value, labels []Label, attrs Attrs) ([]Value, []Label) {
	attrs, err := d.Check(len(in), attrs)
	graph.Check(err)
	if d.Shape == nil {
		return d.Expand(in, labels, attrs)
	}
	op := Custom{d, attrs, labels}
	types := make([]graph.Type, len(in))
	out := b.Node(op, in...)
	for i, v := range in {
		types[i] = v.Type
	}
	var given []Label
	for _, meta := range op.shapes(types) {
		given = append(given, Label{meta.Layout, meta.LoD})
	}
	return out, given
}

// Custom applies a user's operator.
type Custom struct {
	Definition *Definition
	Attrs      Attrs
	Labels     []Label // of the inputs
}

func (o Custom) Name() string { return o.Definition.Name }

func (Custom) opaque() {}

func (o Custom) Infer(r *graph.Rule) {
	r.Tensors(0, -1)
	for i, meta := range o.shapes(r.In) {
		r.Declare(meta.DType)
		r.Shape(i, graph.TypeOf(meta).Dims)
	}
}

// shapes runs the user's shape rule, and checks what it gives.
func (o Custom) shapes(types []graph.Type) []tensor.Meta {
	in, static := make([]tensor.Meta, len(types)), true
	for i, t := range types {
		if !t.Ranked {
			graph.Failf("the rank of input %d is not known, and the operator's shape rule needs it", i)
		}
		in[i] = o.Labels[i].Meta(&t)
		static = static && t.Static()
	}
	out, err := o.Definition.Shape(in, o.Attrs)
	graph.Check(err)
	if len(out) == 0 {
		graph.Failf("the shape rule gave no outputs")
	}
	for i, meta := range out {
		if _, err := meta.ByteSize(); err != nil && (static || meta.DType == tensor.Invalid) {
			graph.Failf("output %d of the shape rule: %w", i, err)
		}
	}
	return out
}

// Expand holds the decomposition to the shape rule, by which memory is laid out.
func (o Custom) Expand(b *Builder, in []Value) []Value {
	out, _ := o.Definition.Expand(in, o.Labels, o.Attrs)
	promised := b.Node(o, in...)
	if len(out) != len(promised) {
		graph.Failf("the decomposition gives %d outputs, but the shape rule %d", len(out), len(promised))
	}
	for i, v := range out {
		want := promised[i]
		if v.DType != want.DType || v.Ranked && !graph.MayEqual(v.Dims, want.Dims) {
			graph.Failf("output %d is %v by the decomposition, but %v by the shape rule", i, v.Type, want.Type)
		}
		if dims, ok := graph.Numbers(want.Dims); ok && !v.Static() {
			out[i] = b.Op(Reshape{}, v, Ints(dims...))
		}
	}
	return out
}

// Gradient holds the user's gradients to the types of the inputs.
func (o Custom) Gradient(in, out, given []Value) []Value {
	types := make([]graph.Type, len(in))
	for i, v := range in {
		types[i] = v.Type
	}
	var ofOutputs []Label
	for _, meta := range o.shapes(types) {
		ofOutputs = append(ofOutputs, Label{meta.Layout, meta.LoD})
	}
	labels := slices.Concat(o.Labels, ofOutputs, ofOutputs)
	found := o.Definition.Gradient(slices.Concat(in, out, given), len(in), labels, o.Attrs)
	for i, gradient := range found {
		if gradient != nil {
			mustMatch(gradient.Type, in[i].Type)
		}
	}
	return found
}
