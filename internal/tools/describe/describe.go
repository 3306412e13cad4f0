// Package describe says what a model is, and what it computed, in forms that
// people and other programs read.
package describe

import (
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Model describes a model as its file has it, and perhaps as it is compiled.
type Model struct {
	Format      string            `json:"format"`
	Inputs      []Port            `json:"inputs"`
	Outputs     []Port            `json:"outputs"`
	Operators   map[string]int    `json:"operators"`
	Unsupported []string          `json:"unsupported"`
	Metadata    map[string]string `json:"metadata"`
	WeightTypes map[string]int    `json:"weight_types,omitempty"`
	Plan        []Step            `json:"plan,omitempty"`

	compiled *graph.Graph
}

// Port is an input or an output.
type Port struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// DType and Shape are a tensor's. A dimension is a number, a name, or nil if
	// it has neither. Shape is nil if the rank is open.
	DType    string `json:"dtype,omitempty"`
	Shape    []any  `json:"shape"`
	Optional bool   `json:"optional,omitempty"`
}

// Step is a step of the compiled model.
type Step struct {
	exec.Step
	// Output is the type of its first output.
	Output string `json:"output"`
}

// Inspect describes the model at path, even if it has unsupported operators.
// With compile set, a model that has none is compiled for its Plan.
func Inspect(path string, config exec.Config, compile bool) (*Model, error) {
	source, err := engine.FromPath(path)
	if err != nil {
		return nil, err
	}
	return InspectSource(source, config, compile)
}

// InspectSource is Inspect for a model that has been found.
func InspectSource(source *engine.Source, config exec.Config, compile bool) (*Model, error) {
	imported, err := source.Import(config.Budget)
	if err != nil {
		return nil, err
	}
	m := &Model{
		Format:      imported.Format,
		Inputs:      ports(imported.Inputs),
		Outputs:     ports(imported.Outputs),
		Operators:   imported.Operators,
		Unsupported: append([]string{}, imported.Unsupported...),
		Metadata:    imported.Metadata,
		WeightTypes: imported.WeightTypes,
	}
	if !compile || len(m.Unsupported) > 0 {
		return m, nil
	}
	loaded, err := engine.Load(source, config)
	if err != nil {
		return nil, err
	}
	defer loaded.Close()
	var steps []exec.Step
	m.compiled, steps, err = loaded.Compiled()
	if err != nil {
		return nil, err
	}
	for _, step := range steps {
		m.Plan = append(m.Plan, Step{step, step.Output.String()})
	}
	return m, nil
}

func ports(declared []format.Port) []Port {
	described := make([]Port, len(declared))
	for i, port := range declared {
		from := engine.Describe(port)
		p := Port{Name: from.Name, Type: from.Type, Optional: from.Optional}
		if from.DType != tensor.Invalid {
			p.DType = from.DType.String()
		}
		if !from.AnyRank {
			p.Shape = make([]any, from.Shape.Rank())
		}
		for axis := range p.Shape {
			if length := from.Shape.At(axis); length >= 0 {
				p.Shape[axis] = length
			} else if name := from.DimNames[axis]; name != "" {
				p.Shape[axis] = name
			}
		}
		described[i] = p
	}
	return described
}
