package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Attrs are the attributes of a user's operator.
type Attrs = map[string]any

// UserKernel fills out from in. All of them are on place.
type UserKernel func(ctx context.Context, place device.Place, in, out []*tensor.Tensor, attrs Attrs) error

// Definition is a user's operator.
type Definition struct {
	Name string
	// Check fills in the defaults of attributes and checks them, and the number
	// of inputs.
	Check func(inputs int, attrs Attrs) (Attrs, error)
	// Shape gives the outputs' types. Dimensions not yet known are -1.
	Shape func(in []tensor.Meta, attrs Attrs) ([]tensor.Meta, error)
	// Kernel returns the kernel for a kind of device and an element type, or nil.
	Kernel func(kind device.Kind, dtype tensor.DType) UserKernel
	// Expand is the decomposition, or nil. Shape may be nil if there is one.
	Expand func(b *Builder, in []Value, attrs Attrs) []Value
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

// Build applies the operator. With no shape rule it is its decomposition, which
// the passes can then fuse with its neighbours.
func (d *Definition) Build(b *Builder, in []Value, attrs Attrs) []Value {
	attrs, err := d.Check(len(in), attrs)
	graph.Check(err)
	if d.Shape == nil {
		return d.Expand(b, in, attrs)
	}
	return b.Node(Custom{d, attrs}, in...)
}

// Custom applies a user's operator.
type Custom struct {
	Definition *Definition
	Attrs      Attrs
}

func (o Custom) Name() string { return o.Definition.Name }

func (Custom) opaque() {}

func (o Custom) Infer(r *graph.Rule) {
	r.Tensors(0, -1)
	in, static := make([]tensor.Meta, len(r.In)), true
	for i, t := range r.In {
		if !t.Ranked {
			graph.Failf("the rank of input %d is not known, and the operator's shape rule needs it", i)
		}
		in[i], static = t.Meta(), static && t.Static()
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
		r.Declare(meta.DType)
		r.Shape(i, graph.TypeOf(meta).Dims)
	}
}

// Expand holds the decomposition to the shape rule, by which memory is laid out.
func (o Custom) Expand(b *Builder, in []Value) []Value {
	out, promised := o.Definition.Expand(b, in, o.Attrs), b.Node(o, in...)
	if len(out) != len(promised) {
		graph.Failf("the decomposition gives %d outputs, but the shape rule %d", len(out), len(promised))
	}
	for i, v := range out {
		want := promised[i]
		if v.DType != want.DType || v.Ranked && !slices.EqualFunc(v.Dims, want.Dims, func(a, b graph.Dim) bool { return !a.Differs(b) }) {
			graph.Failf("output %d is %v by the decomposition, but %v by the shape rule", i, v.Type, want.Type)
		}
		if dims, ok := graph.Numbers(want.Dims); ok && !v.Static() {
			out[i] = b.Op(Reshape{}, v, Ints(dims...))
		}
	}
	return out
}

// Kernel returns how to run the operator on a place: by the place's kernel, or
// else by the decomposition, for which it returns nil, or else on the CPU.
func (o Custom) Kernel(n *graph.Node, place device.Place) *Kernel {
	dtype := slices.Concat(n.In, n.Out)[0].DType
	for _, where := range []device.Place{place, device.CPU} {
		if run := o.Definition.Kernel(where.Kind, dtype); run != nil {
			return &Kernel{Name: "user's, on " + where.String(), New: func() Runner { return userRunner{run, where, o.Attrs} }}
		}
		if o.Definition.Expand != nil {
			return nil
		}
	}
	graph.Failf("%s has no kernel for %v on %v or on the CPU", o.Name(), dtype, place)
	return nil
}

type userRunner struct {
	run   UserKernel
	place device.Place
	attrs Attrs
}

func (userRunner) Bind(*Call) {}

func (r userRunner) Run(c *Call) {
	all := make([]*tensor.Tensor, len(c.In)+len(c.Out))
	for i, a := range slices.Concat(c.In, c.Out) {
		if all[i] = a.Tensor(); r.place.IsHost() {
			continue
		}
		moved, err := tensor.AllocOn(r.place, all[i].Meta())
		graph.Check(err)
		defer moved.Release()
		if i < len(c.In) {
			graph.Check(tensor.Copy(c.Context, moved, all[i]))
		}
		all[i] = moved
	}
	graph.Check(r.run(c.Context, r.place, all[:len(c.In):len(c.In)], all[len(c.In):], r.attrs))
	for i := 0; i < len(c.Out) && !r.place.IsHost(); i++ {
		graph.Check(tensor.Copy(c.Context, c.Out[i].Tensor(), all[len(c.In)+i]))
	}
}
