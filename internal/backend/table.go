package backend

import (
	"fmt"
	"maps"
	"reflect"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Factory returns a kernel for a node, or nil if it has none that fits.
type Factory func(n *graph.Node, s *Setup) *Kernel

// Table holds kernels by their operator, and by the element type of its first output.
// The zero value is empty.
type Table struct {
	factories map[tableKey]Factory
}

type tableKey struct {
	op    reflect.Type
	dtype tensor.DType
}

// AnyType stands for every element type that has no entry of its own.
const AnyType = tensor.Invalid

// Add enters a factory for the operators of type T. Tables are made by the back ends'
// own code, so a second entry for one operator and type is a fault, and panics.
func Add[T graph.Op](t *Table, factory Factory, results ...tensor.DType) {
	if t.factories == nil {
		t.factories = map[tableKey]Factory{}
	}
	for _, dtype := range results {
		key := tableKey{reflect.TypeFor[T](), dtype}
		if t.factories[key] != nil {
			panic(fmt.Sprintf("backend: %v already has a kernel for %v", key.op, dtype))
		}
		t.factories[key] = factory
	}
}

// Clone returns a table to add more to.
func (t *Table) Clone() *Table { return &Table{factories: maps.Clone(t.factories)} }

// Kernel returns the kernel that the table, which may be nil, has for a node, or nil.
func (t *Table) Kernel(n *graph.Node, s *Setup) *Kernel {
	if t == nil {
		return nil
	}
	for _, dtype := range [...]tensor.DType{n.Out[0].DType, AnyType} {
		factory := t.factories[tableKey{reflect.TypeOf(n.Op), dtype}]
		if factory == nil {
			continue
		}
		if k := factory(n, s); k != nil {
			return k
		}
	}
	return nil
}
