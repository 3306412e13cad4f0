// Package paddle says what PaddlePaddle's operators mean, under their legacy
// names, slots and attributes, and turns Paddle's programs into graphs.
//
// One table holds the operators, one file for each family. A converter only builds
// nodes, and assumes no more than the ranks of its inputs, so it serves tensors
// at hand and the symbolic values of a model alike.
//
// A survey first spells a program of either format in the table's terms, and finds
// every unsupported operator. Scopes then convert it block by block.
package paddle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/spelling"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

type value = *graph.Value

// Slot is a named input or output.
type Slot struct {
	Name     string
	Optional bool // Paddle's "dispensable"
	List     bool // of one or more values, instead of exactly one
	// Setting marks an input that is an attribute given at run time: a few
	// numbers, which may decide the shapes of the outputs.
	Setting bool
	// Unwritten marks an output that only gradients read. It may be named, and
	// gets no value.
	Unwritten bool
}

// ParseSlot reads a name and its marks: * for List, ? for Optional, @ for
// Setting and ~ for Unwritten.
func ParseSlot(text string) Slot {
	name := strings.TrimRight(text, "*?@~")
	has := func(marks string) bool { return strings.ContainsAny(text[len(name):], marks) }
	return Slot{Name: name, List: has("*"), Optional: has("?~"), Setting: has("@"), Unwritten: has("~")}
}

// String returns the name, with the marks that matter to a caller.
func (s Slot) String() string {
	return s.Name + generic.Pick(s.List, "*", "") + generic.Pick(s.Optional, "?", "")
}

// Signature is what an operator takes and gives.
type Signature struct {
	Name            string
	Inputs, Outputs []Slot
	Attrs           []Attr
}

// Operator is a row of the table.
type Operator struct {
	Signature
	// convert returns a value for each output that is written, in order. A list
	// takes them all.
	convert func(*node) []value
	// The outputs in lodTo have the sequences of the first value in lodFrom,
	// unless convert says otherwise.
	lodFrom string
	lodTo   []string
	// forModels marks an operator that programs may have, and package op does not offer.
	forModels bool
	// spatial is how many axes its images have, beside the batch and the channels.
	spatial int
}

var table = map[string]*Operator{}

// Lookup returns the operator with a name, or nil.
func Lookup(name string) *Operator { return table[name] }

// Names lists, in order, the operators that can be called on their own.
func Names() []string {
	names := slices.Sorted(maps.Keys(table))
	return slices.DeleteFunc(names, func(name string) bool { return table[name].forModels })
}

// define adds a row to the table. Its slots read as in "X Y? -> Out".
func define[R value | []value](name, slots string, convert func(*node) R, attrs ...Attr) *Operator {
	o := &Operator{Signature: Signature{Name: name, Attrs: attrs}, spatial: 2}
	inputs, outputs, _ := strings.Cut(slots, "->")
	for text := range strings.FieldsSeq(inputs) {
		o.Inputs = append(o.Inputs, ParseSlot(text))
	}
	for text := range strings.FieldsSeq(outputs) {
		o.Outputs = append(o.Outputs, ParseSlot(text))
	}
	switch convert := any(convert).(type) {
	case func(*node) []value:
		o.convert = convert
	case func(*node) value:
		o.convert = func(n *node) []value { return []value{convert(n)} }
	}
	table[name] = o
	return o
}

// defineForModels is define for a row that only the importer uses.
func defineForModels[R value | []value](name, slots string, convert func(*node) R, attrs ...Attr) *Operator {
	o := define(name, slots, convert, attrs...)
	o.forModels = true
	return o
}

func (s *Signature) hasAttr(name string) bool {
	return slices.ContainsFunc(s.Attrs, func(a Attr) bool { return a.Name == name })
}

// keepsLoD names the input whose sequences the first output, and any others, have.
func (o *Operator) keepsLoD(input string, others ...string) {
	o.lodFrom = input
	o.lodTo = append(others, o.Outputs[0].Name)
}

// over gives the operator's images another number of spatial axes than two.
func (o *Operator) over(axes int) { o.spatial = axes }

// Result is what an operator gives.
type Result struct {
	Outputs map[string][]*graph.Value
	// Sequences has, for an output slot, the inputs whose LoDs, one after another,
	// are its own if they fit its rows.
	Sequences map[string][]*graph.Value
}

// Build applies the operator to values, under attributes that have been through
// [Signature.Complete]. It reports faults with [graph.Failf].
func (o *Operator) Build(b *ops.Builder, inputs map[string][]*graph.Value, attrs map[string]any) Result {
	graph.Check(CheckSlots("input", o.Inputs, inputs))
	n := &node{Builder: b, inputs: inputs, attrs: attrs, spatial: o.spatial}
	if o.lodFrom != "" {
		n.sequences = inputs[o.lodFrom][:1]
	}
	values := o.convert(n)
	result := Result{map[string][]value{}, map[string][]value{}}
	for _, slot := range o.Outputs {
		if !slot.Unwritten {
			count := generic.Pick(slot.List, len(values), 1)
			result.Outputs[slot.Name] = values[:count]
			values = values[count:]
		}
	}
	for _, slot := range o.lodTo {
		result.Sequences[slot] = n.sequences
	}
	return result
}

// CheckSlots returns an error unless given fills the slots of one side of an
// operator. An empty list leaves a slot out.
func CheckSlots[T any](side string, slots []Slot, given map[string][]T) error {
	if err := checkNames(side+" slot", given, slots, func(s Slot) string { return s.Name }); err != nil {
		return err
	}
	for _, slot := range slots {
		switch count := len(given[slot.Name]); {
		case count == 0 && !slot.Optional:
			return fmt.Errorf("the %s slot %q is missing", side, slot.Name)
		case count > 1 && !slot.List:
			return fmt.Errorf("the %s slot %q takes one variable, got %d", side, slot.Name, count)
		}
	}
	return nil
}

func checkNames[V, D any](what string, given map[string]V, declared []D, nameOf func(D) string) error {
	known := generic.Map(declared, nameOf)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if slices.Contains(known, name) {
			continue
		}
		hint := cmp.Or(spelling.Hint(name, known), fmt.Sprintf(": the operator has %q", known))
		return fmt.Errorf("unknown %s %q%s", what, name, hint)
	}
	return nil
}
