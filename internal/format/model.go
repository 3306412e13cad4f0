// Package format holds what the importers share: the files that they read, and
// the model that they make of them.
package format

import (
	"fmt"
	"strings"

	"github.com/skiff/skiff/internal/graph"
)

// Model is a file's contents as a graph.
type Model struct {
	// Format is the format and its version, as in "ONNX, opset 17".
	Format string
	// Inputs and Outputs are as the file declares them, in its order.
	Inputs, Outputs []Port
	// Operators counts the file's nodes by its own names for them.
	Operators map[string]int
	// Metadata is the file's own notes.
	Metadata map[string]string
	// Unsupported lists, sorted, every operator that cannot be imported, with a
	// reason in brackets where it is only some form of it. Graph is nil if
	// there are any.
	Unsupported []string
	// Graph has an input for each of Inputs, and an output for each of Outputs.
	Graph *graph.Graph
}

// Port is an input or an output.
type Port struct {
	Name string
	Type graph.Type
	// Default is the constant that an input has when it is left out, or nil.
	Default *graph.Value
}

// Supported returns an error that lists all unsupported operators, if any are.
func (m *Model) Supported() error {
	if len(m.Unsupported) == 0 {
		return nil
	}
	return fmt.Errorf("unsupported operators: %s", strings.Join(m.Unsupported, ", "))
}
