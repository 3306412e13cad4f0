// Package describe says what a model is, and what it computed, in forms that
// people and other programs read.
package describe

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
)

// Model describes a model as its file has it, and perhaps as it is compiled.
type Model struct {
	Format      string            `json:"format"`
	Inputs      []Port            `json:"inputs"`
	Outputs     []Port            `json:"outputs"`
	Operators   map[string]int    `json:"operators"`
	Unsupported []string          `json:"unsupported"`
	Metadata    map[string]string `json:"metadata"`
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
	imported, err := source.Import(config.Budget)
	if err != nil {
		return nil, err
	}
	m := &Model{
		Format: imported.Format, Inputs: ports(imported.Inputs), Outputs: ports(imported.Outputs),
		Operators: imported.Operators, Unsupported: append([]string{}, imported.Unsupported...), Metadata: imported.Metadata,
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
	if m.compiled, steps, err = loaded.Compiled(); err != nil {
		return nil, err
	}
	for i, step := range steps {
		m.Plan = append(m.Plan, Step{step, m.compiled.Nodes[i].Out[0].String()})
	}
	return m, nil
}

func ports(declared []format.Port) []Port {
	described := make([]Port, len(declared))
	for i, port := range declared {
		t := port.Type
		p := Port{Name: port.Name, Type: t.String(), Optional: port.Default != nil || t.Kind == graph.Optional}
		if t.Kind == graph.Tensor {
			p.DType = t.DType.String()
		}
		if t.Ranked {
			p.Shape = make([]any, len(t.Dims))
		}
		for axis := range p.Shape {
			if d := t.Dims[axis]; d.IsConst() {
				p.Shape[axis] = d.Int64()
			} else if name := d.String(); !strings.Contains(name, "?") {
				p.Shape[axis] = name
			}
		}
		described[i] = p
	}
	return described
}

// Printable escapes whatever in text would break a line or command a terminal.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text { // invalid bytes come as utf8.RuneError
		if strconv.IsGraphic(r) || r == utf8.RuneError || r == '\u200c' || r == '\u200d' {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Shorten cuts text to a number of characters, and marks the cut.
func Shorten(text string, most int) string {
	count := 0
	for at := range text {
		if count++; count > most {
			return text[:at] + "…"
		}
	}
	return text
}
