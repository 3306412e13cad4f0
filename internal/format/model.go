// Package format holds what the importers share: the files that they read, and
// the model that they make of them.
package format

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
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
	// WeightTypes counts the file's weights by its own names for their types, if it has any.
	WeightTypes map[string]int
	// Unsupported lists, sorted, every operator that cannot be imported, with a
	// reason in brackets where it is only some form of it. Graph is nil if
	// there are any.
	Unsupported []string
	// Graph has an input for each of Inputs, and an output for each of Outputs.
	Graph *graph.Graph
	// Variants are other graphs over the same weights, by the names below.
	Variants map[string]*Model
	// OnDemand makes the variants that few loads want, or returns nil for one whose weights were not saved.
	// It reports faults with [graph.Failf].
	OnDemand map[string]func() *Model
	// Context is the most positions that a language model takes, or 0.
	Context int
	// ShortContext, unless it is 0, is the length past which all of a text's tokens have other rotary positions.
	ShortContext int
	// Contents is set if a [Tuning] was asked for.
	Contents *Contents
}

// Use is what a task wants of a model, other than the outputs of its own class. A model with no choice ignores it.
type Use struct {
	// States asks for those of the last layer, or of a model with two towers, for the vectors of texts.
	States bool
	// Images asks for the vectors of images, without any classifier or text tower.
	Images bool
	// Tokens asks for the logits with which only these would follow each text.
	Tokens []int64
	// Tuning, if set, takes the place of those.
	Tuning *Tuning
	// Adapter, if set, is the folder of one that PEFT would load onto the model.
	Adapter *Folder
}

// The variants that a model may have. Package layers describes their inputs.
const (
	// Packed is a text encoder whose texts lie end to end, with no padding.
	Packed = "packed"
	// MaskedLM is a text encoder with its masked-LM head. Its one output is "logits", for each token.
	MaskedLM = "masked LM"
	// PackedMaskedLM is that with the inputs of Packed.
	PackedMaskedLM = "packed masked LM"
	// Decoder is a language model that continues texts from a KV cache.
	Decoder = "decoder"
	// SourceEncoder and BeamDecoder are the halves of an encoder-decoder that generates, over one KV cache.
	SourceEncoder, BeamDecoder = "source encoder", "beam decoder"
	// WithDropout is the model's own graph as it is trained. Its last input is [DropoutSeed].
	WithDropout = "with dropout"
)

// DropoutSeed is one int64.
const DropoutSeed = "dropout_seed"

// Variant returns one of Variants or of OnDemand, or nil if the model has none by that name.
func (m *Model) Variant(name string) *Model {
	if build := m.OnDemand[name]; build != nil {
		return build()
	}
	return m.Variants[name]
}

// Port is an input or an output.
type Port struct {
	Name string
	Type graph.Type
	// Default is the constant that an input has when it is left out, or nil.
	Default *graph.Value
	// Fill, if set, is a constant of rank 0 that the input is full of when it is
	// left out. It then has the shape of the model's first input.
	Fill *graph.Value
	// FillAxes, if set, are the only axes of the first input that it has, as a mask of pixels has no channels.
	FillAxes []int
}

// FilledDims returns the dimensions of an input that is left out, given those of the first.
func (p *Port) FilledDims(first []int) []int {
	if p.FillAxes == nil {
		return first
	}
	return generic.Map(p.FillAxes, func(axis int) int { return first[axis] })
}

// Optional reports whether an input may be left out.
func (p *Port) Optional() bool {
	return p.Default != nil || p.Fill != nil || p.Type.Kind == graph.Optional
}

// Describe returns the model of a graph that no file holds. It names the ports
// that have no names.
func Describe(format string, g *graph.Graph) (*Model, error) {
	m := &Model{Format: format, Operators: map[string]int{}, Graph: g}
	for i, v := range g.Inputs {
		v.Name = cmp.Or(v.Name, fmt.Sprint("input", i))
		m.Inputs = append(m.Inputs, Port{Name: v.Name, Type: v.Type})
	}
	for i := range g.Outputs {
		out := &g.Outputs[i]
		out.Name = cmp.Or(out.Name, fmt.Sprint("output", i))
		m.Outputs = append(m.Outputs, Port{Name: out.Name, Type: out.Type})
	}
	for _, n := range g.Nodes {
		m.Operators[graph.OpName(n.Op)]++
	}
	for _, ports := range [][]Port{m.Inputs, m.Outputs} {
		for i, port := range ports {
			if slices.ContainsFunc(ports[:i], func(p Port) bool { return p.Name == port.Name }) {
				return nil, fmt.Errorf("two ports have the name %q", port.Name)
			}
		}
	}
	return m, nil
}

// Supported returns an error that lists all unsupported operators, if any are.
func (m *Model) Supported() error {
	if len(m.Unsupported) == 0 {
		return nil
	}
	return fmt.Errorf("unsupported operators: %s", strings.Join(m.Unsupported, ", "))
}
