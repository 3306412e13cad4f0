package op

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/format/paddle"
)

// Slots gives the names of the variables in each input or output of an operator.
type Slots map[string][]string

// Attrs are an operator's attributes. A number may be an int, an int32, an
// int64, a float32 or a float64, and is held as an int or a float64; lists of
// them likewise. An element type is a tensor.DType, or Paddle's number for one.
type Attrs map[string]any

// Operator is an operator with its variables named and its attributes checked.
// It never changes, and may run in any number of scopes at once.
type Operator struct {
	*entry
	inputs, outputs Slots
	attrs           Attrs
}

// Create checks an operator's slots and attributes, and fills in the defaults.
func Create(name string, inputs, outputs Slots, attrs Attrs) (*Operator, error) {
	e, err := lookup(name)
	if err != nil {
		return nil, err
	}
	o := &Operator{entry: e, inputs: inputs.clone(), outputs: outputs.clone()}
	if err := o.checkSlots(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	o.attrs, err = e.signature.Complete(attrs)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return o, nil
}

func (s Slots) clone() Slots {
	clone := make(Slots, len(s))
	for slot, names := range s {
		clone[slot] = slices.Clone(names)
	}
	return clone
}

func (o *Operator) checkSlots() error {
	if err := paddle.CheckSlots("input", o.signature.Inputs, o.inputs); err != nil {
		return err
	}
	if err := paddle.CheckSlots("output", o.signature.Outputs, o.outputs); err != nil {
		return err
	}
	written := map[string]bool{}
	for _, slot := range o.signature.Outputs {
		if slot.Unwritten {
			delete(o.outputs, slot.Name)
		}
		for _, name := range o.outputs[slot.Name] {
			if written[name] {
				return fmt.Errorf("two outputs are the variable %q", name)
			}
			written[name] = true
		}
	}
	return nil
}
