package op

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/spelling"
	"github.com/skiff/skiff/internal/format/paddle"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Kernel computes an operator on one kind of place.
type Kernel struct {
	Kind device.Kind
	// DType is the element type of the operator's first input, or with no input
	// that of its first output. Zero stands for any.
	DType tensor.DType
	// Run writes every element of the outputs, or queues work that will. It is
	// not called if they are all empty. A panic becomes the run's error. For a
	// built-in operator, [errors.ErrUnsupported] leaves the call to the CPU.
	Run func(ctx context.Context, call *Call) error
}

// Call is what a kernel works on. It must change nothing but the elements of Out.
type Call struct {
	Place device.Place
	// In and Out hold the tensors of each slot that is filled. They are on Place,
	// but for inputs that stand for attributes, such as ExpandTimes, which are on
	// the host. The outputs have their shapes, and share no memory with the inputs.
	In, Out map[string][]*tensor.Tensor
	// Attrs has every attribute, with the type of its default.
	Attrs Attrs
}

// entry is an operator in the registry.
type entry struct {
	signature *paddle.Signature
	// A built-in operator has build, and a registered one user.
	build func(b *ops.Builder, in map[string][]*graph.Value, attrs map[string]any) paddle.Result
	user  *ops.Definition
}

var registry = struct {
	sync.RWMutex
	entries map[string]*entry
}{entries: builtIn()}

func builtIn() map[string]*entry {
	entries := map[string]*entry{}
	for _, name := range paddle.Names() {
		row := paddle.Lookup(name)
		entries[name] = &entry{signature: &row.Signature, build: row.Build}
	}
	return entries
}

func lookup(name string) (*entry, error) {
	registry.RLock()
	defer registry.RUnlock()
	if e := registry.entries[name]; e != nil {
		return e, nil
	}
	hint := spelling.Hint(name, slices.Sorted(maps.Keys(registry.entries)))
	return nil, fmt.Errorf("unknown operator %q%s", name, hint)
}

// AddKernel gives an operator a kernel for a kind of place or an element type
// that it has none for. It serves [Operator.Run], expressions, and the models that
// are loaded afterwards.
func AddKernel(name string, kernel Kernel) error {
	e, err := lookup(name)
	if err != nil {
		return err
	}
	if err := e.add(kernel); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (e *entry) check(k Kernel) error {
	place, _ := device.ParsePlace(string(k.Kind)) // a kind may be registered after its kernels
	switch {
	case k.Kind == "" || k.Run == nil:
		return errors.New("a kernel needs a Kind and a Run")
	case place.Kind != k.Kind:
		return fmt.Errorf("no place can have the kind %q: want a lower-case name without a colon", k.Kind)
	case e.user == nil && (device.Place{Kind: k.Kind}).IsHost():
		return fmt.Errorf("it is built in, and has its kernels for %s", k.Kind)
	case e.user != nil && e.user.Shape == nil:
		return errors.New("an operator with a kernel needs a shape rule")
	}
	return nil
}

func (e *entry) add(k Kernel) error {
	if err := e.check(k); err != nil {
		return err
	}
	run := func(ctx context.Context, place device.Place, in, out map[string][]*tensor.Tensor, attrs ops.Attrs) error {
		return k.Run(ctx, &Call{Place: place, In: in, Out: out, Attrs: attrs})
	}
	return backend.AddNamed(e.signature.Name, k.Kind, k.DType, run)
}

// Signature describes an operator.
type Signature struct {
	Name string
	// Inputs and Outputs are slots. A * after a name marks one that takes a list,
	// and a ? one that may be left out.
	Inputs, Outputs []string
	// Attrs holds each attribute's default, or nil if it is required.
	Attrs Attrs
}

// List describes the built-in and the registered operators, in order of name.
func List() []Signature {
	registry.RLock()
	defer registry.RUnlock()
	var list []Signature
	for _, name := range slices.Sorted(maps.Keys(registry.entries)) {
		declared := registry.entries[name].signature
		s := Signature{
			Name: name, Inputs: slotNames(declared.Inputs), Outputs: slotNames(declared.Outputs), Attrs: Attrs{},
		}
		for _, a := range declared.Attrs {
			s.Attrs[a.Name] = nil
			if !a.Required {
				s.Attrs[a.Name] = paddle.NewAttr(a.Name, a.Default).Default // a copy
			}
		}
		list = append(list, s)
	}
	return list
}

func slotNames(slots []paddle.Slot) []string {
	names := make([]string, len(slots))
	for i, slot := range slots {
		names[i] = slot.String()
	}
	return names
}

// inOrder lists the contents of slots as they are declared.
func inOrder[T any](slots []paddle.Slot, bySlot map[string][]T) []T {
	var list []T
	for _, slot := range slots {
		list = append(list, bySlot[slot.Name]...)
	}
	return list
}
