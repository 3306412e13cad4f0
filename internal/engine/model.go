package engine

import (
	"sync/atomic"

	"github.com/skiff/skiff/internal/base/private"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
)

// Model is a compiled model. It is safe for concurrent use.
type Model struct {
	inputs, outputs []format.Port
	metadata        map[string]string
	config          exec.Config
	variants        map[string]*Model
	open            atomic.Pointer[compiled]
}

// Of returns the model behind a *skiff.Model.
func Of(public private.Holder[*Model]) *Model {
	if m := private.Of(public); m != nil {
		return m
	}
	return &Model{} // the zero value, which is as a closed one
}

// compiled is what Close lets go of. Runs under way keep it alive.
type compiled struct {
	imported *format.Model
	folder   *format.Folder
	// usual takes the file at its word: inputs with defaults keep them, and
	// dimensions with one name are equal. general assumes neither, and is made
	// only if a run needs it.
	usual   *program
	general fallback
	// loose is the graph of general before it is compiled.
	loose func() (*graph.Graph, error)
	// fillers serve the inputs that have a Fill, by their positions.
	fillers []filler
}

type program struct {
	graph *graph.Graph
	plan  *exec.Plan
	ports []int // for each input of the plan, its position in the model's
	// defaults hold the contents of the ports that have them.
	defaults []*graph.Array
}

// Uncompiled returns a model that cannot run, and serves only to be inlined into other graphs.
func Uncompiled(imported *format.Model, source *Source) *Model {
	return uncompiled(imported, source.folder)
}

func uncompiled(imported *format.Model, folder *format.Folder) *Model {
	m := &Model{inputs: imported.Inputs, outputs: imported.Outputs}
	m.open.Store(&compiled{imported: imported, folder: folder})
	return m
}

// UncompiledVariant is [Uncompiled] for one of the model's variants. It is nil if there is none by that name.
func (m *Model) UncompiledVariant(name string) (_ *Model, err error) {
	c := m.open.Load()
	if c == nil {
		return nil, ErrModelClosed
	}
	defer graph.Catch(&err)
	if variant := c.imported.Variant(name); variant != nil {
		return uncompiled(variant, c.folder), nil
	}
	return nil, nil
}

// Variant returns one of those that [Load] was asked for, or nil if the model has none by that name.
func (m *Model) Variant(name string) *Model { return m.variants[name] }

// Inputs returns the model's inputs, which the caller must not change.
func (m *Model) Inputs() []format.Port { return m.inputs }

// Outputs returns the model's outputs, which the caller must not change.
func (m *Model) Outputs() []format.Port { return m.outputs }

// Metadata returns the file's own notes, which the caller must not change.
func (m *Model) Metadata() map[string]string { return m.metadata }

// Config returns the model's settings.
func (m *Model) Config() exec.Config { return m.config }

// Imported returns the model as its file has it.
func (m *Model) Imported() (*format.Model, error) {
	c := m.open.Load()
	if c == nil {
		return nil, ErrModelClosed
	}
	return c.imported, nil
}

// Compiled returns the graph that usually runs, and its steps.
func (m *Model) Compiled() (*graph.Graph, []exec.Step, error) {
	c := m.open.Load()
	if c == nil {
		return nil, nil, ErrModelClosed
	}
	return c.usual.graph, c.usual.plan.Steps(), nil
}

// Close lets go of the weights, the arenas and the files.
func (m *Model) Close() {
	if c := m.open.Swap(nil); c != nil && c.usual != nil {
		c.folder.Rest()
		c.usual.plan.Close()
		c.general.close()
	}
	for _, variant := range m.variants {
		variant.Close()
	}
}
