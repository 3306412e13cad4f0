package op

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/base/private"
	"github.com/skiff/skiff/internal/format/paddle"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Definition is a user's operator. It has a shape rule and kernels, or a
// decomposition, or both. A place runs its own kernel, or else the
// decomposition, or else the CPU's kernel.
type Definition struct {
	// Name is what [Create] and [expr.Apply] know the operator as. It matches the
	// ONNX nodes whose domain and type make "domain.Type", or whose type it is in
	// any domain but ONNX's own.
	Name string
	// Inputs and Outputs name the slots, in the order of the lists below. The last
	// of each may end in *, and then takes one or more tensors.
	Inputs, Outputs []string
	// Attrs holds each attribute's default, which fixes its type. With nil, it is
	// required and may have any type.
	Attrs Attrs
	// Shape checks the inputs and attributes, and gives each output's element type,
	// shape, layout and LoD. It also runs before sizes are known, with -1 for such
	// dimensions.
	Shape   func(in []tensor.Meta, attrs Attrs) ([]tensor.Meta, error)
	Kernels []Kernel
	// Decompose builds the operator from others. It is traced, so it must not read
	// the elements of its inputs, and may see -1 in their shapes.
	Decompose func(in []*expr.Var, attrs Attrs) []*expr.Var
	// Gradient gives that of each input, or nil for zero, from those of the outputs.
	// It is traced too, and needs Shape. Without it, [expr.Grad] goes through the
	// decomposition, or fails if there is none.
	Gradient func(in, out, ofOut []*expr.Var, attrs Attrs) []*expr.Var
}

// Register adds an operator for the life of the program. Models that use it must
// be loaded afterwards.
func Register(d Definition) error {
	if err := d.register(); err != nil {
		return fmt.Errorf("operator %q: %w", d.Name, err)
	}
	return nil
}

func (d *Definition) register() error {
	if d.Name == "" || len(d.Outputs) == 0 || d.Shape == nil && d.Decompose == nil {
		return errors.New("it needs a name, an output, and a shape rule or a decomposition")
	}
	if d.Gradient != nil && d.Shape == nil {
		return errors.New("a gradient needs a shape rule")
	}
	s, err := d.signature()
	if err != nil {
		return err
	}
	e := d.entry(s)
	for i, k := range d.Kernels {
		if err := e.check(k); err != nil {
			return err
		}
		isTwin := func(other Kernel) bool { return other.Kind == k.Kind && other.DType == k.DType }
		if slices.ContainsFunc(d.Kernels[:i], isTwin) {
			return fmt.Errorf("it already has that kernel for %s", k.Kind)
		}
	}
	registry.Lock()
	defer registry.Unlock()
	if registry.entries[d.Name] != nil {
		return errors.New("the name is taken")
	}
	if err := ops.Define(e.user); err != nil {
		return err
	}
	registry.entries[d.Name] = e
	for _, k := range d.Kernels {
		if err := e.add(k); err != nil {
			return err
		}
	}
	return nil
}

func (d *Definition) signature() (s *paddle.Signature, err error) {
	s = &paddle.Signature{Name: d.Name}
	for _, name := range slices.Sorted(maps.Keys(d.Attrs)) {
		s.Attrs = append(s.Attrs, paddle.NewAttr(name, d.Attrs[name]))
	}
	s.Inputs, err = parseSlots(d.Inputs)
	if err != nil {
		return nil, err
	}
	s.Outputs, err = parseSlots(d.Outputs)
	return s, err
}

func parseSlots(names []string) ([]paddle.Slot, error) {
	slots := make([]paddle.Slot, len(names))
	for i, name := range names {
		s := paddle.ParseSlot(name)
		if s.Name == "" || s.Optional || s.Setting || s.List && i < len(names)-1 || slices.Contains(names[:i], s.Name) {
			return nil, fmt.Errorf("slot %q: want a name of its own, with no mark but a * on the last", name)
		}
		slots[i] = s
	}
	return slots, nil
}

// entry ties the definition to the engine, which lists tensors by position.
func (d *Definition) entry(s *paddle.Signature) *entry {
	e := &entry{signature: s, user: &ops.Definition{Name: d.Name}}
	e.user.Check = func(inputs int, attrs ops.Attrs) (ops.Attrs, error) {
		if err := checkCount(s.Inputs, inputs, "inputs"); err != nil {
			return nil, err
		}
		return s.Complete(attrs)
	}
	e.user.BySlot = func(in, out []*tensor.Tensor) (inputs, outputs map[string][]*tensor.Tensor) {
		return bySlot(s.Inputs, in), bySlot(s.Outputs, out)
	}
	if d.Shape != nil {
		e.user.Shape = func(in []tensor.Meta, attrs ops.Attrs) ([]tensor.Meta, error) {
			out, err := d.Shape(in, attrs)
			if err != nil {
				return nil, err
			}
			return out, checkCount(s.Outputs, len(out), "outputs from the shape rule")
		}
	}
	if d.Decompose != nil {
		e.user.Expand = func(in []*graph.Value, labels []ops.Label, attrs ops.Attrs) ([]*graph.Value, []ops.Label) {
			g, given := trace(in, labels, func(in []*expr.Var) []*expr.Var { return d.Decompose(in, attrs) })
			graph.Check(checkCount(s.Outputs, len(given), "outputs from the decomposition"))
			return graph.Inline(g, in), given
		}
	}
	if d.Gradient != nil {
		e.user.Gradient = d.traceGradient
	}
	return e
}

func (d *Definition) traceGradient(
	operands []*graph.Value, inputs int, labels []ops.Label, attrs ops.Attrs,
) []*graph.Value {
	var flowing []int
	g, _ := trace(operands, labels, func(all []*expr.Var) (results []*expr.Var) {
		outputs := (len(all) - inputs) / 2
		found := d.Gradient(all[:inputs:inputs], all[inputs:][:outputs:outputs], all[inputs+outputs:], attrs)
		if len(found) != inputs {
			graph.Failf("got %d gradients, want one for each of %d inputs", len(found), inputs)
		}
		for i, v := range found {
			if v != nil {
				flowing = append(flowing, i)
				results = append(results, v)
			}
		}
		return append(results, all[0]) // a graph needs an output
	})
	gradients := make([]*graph.Value, inputs)
	results := graph.Inline(g, operands)
	for at, i := range flowing {
		gradients[i] = results[at]
	}
	return gradients
}

func checkCount(slots []paddle.Slot, count int, what string) error {
	if count == len(slots) || count > len(slots) && len(slots) > 0 && slots[len(slots)-1].List {
		return nil
	}
	return fmt.Errorf("got %d %s, want %v", count, what, slots)
}

// bySlot undoes inOrder, for a list that has passed checkCount.
func bySlot[T any](slots []paddle.Slot, list []T) map[string][]T {
	sorted := make(map[string][]T, len(slots))
	for i, slot := range slots {
		sorted[slot.Name] = list[i : i+1 : i+1]
		if slot.List {
			sorted[slot.Name] = list[i:]
		}
	}
	return sorted
}

// trace returns some expressions as a graph, for inputs like these, and the
// labels of its outputs.
func trace(
	like []*graph.Value, labels []ops.Label, build func(in []*expr.Var) []*expr.Var,
) (g *graph.Graph, given []ops.Label) {
	ex, err := expr.NewExecutor(expr.LazyFull, skiff.WithDevice(device.Reference))
	graph.Check(err)
	defer ex.Close()
	var in, out []*expr.Var
	graph.Check(expr.Try(func() {
		for i, v := range like {
			if v.Kind != graph.Tensor || !v.Ranked {
				graph.Failf("input %d is %v, but a decomposition needs a tensor of a known rank", i, v.Type)
			}
			in = append(in, ex.InputOf(labels[i].Meta(&v.Type)))
		}
		out = build(slices.Clone(in))
	}))
	g, err = private.Of(ex)(in, out)
	graph.Check(err)
	for _, v := range out {
		given = append(given, ops.Label{Layout: v.Layout(), LoD: v.LoD()})
	}
	return g, given
}
