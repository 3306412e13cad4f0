package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/skiff/skiff/internal/compile"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
)

// Model is a compiled model. It is safe for concurrent use.
type Model struct {
	inputs, outputs []format.Port
	metadata        map[string]string
	config          exec.Config
	open            atomic.Pointer[compiled]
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

// Load imports and compiles a model.
func Load(source *Source, config exec.Config) (*Model, error) {
	imported, err := source.Import(config.Budget)
	if err != nil {
		return nil, err
	}
	m, err := build(imported, source.folder, config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source.name, err)
	}
	return m, nil
}

// New compiles a model that has no files.
func New(imported *format.Model, config exec.Config) (*Model, error) {
	return build(imported, format.InFS(nil), config)
}

func build(imported *format.Model, folder *format.Folder, config exec.Config) (*Model, error) {
	if err := imported.Supported(); err != nil {
		return nil, Classify(err, errors.ErrUnsupported)
	}
	c := &compiled{imported: imported, folder: folder, fillers: make([]filler, len(imported.Inputs))}
	c.loose = sync.OnceValues(c.loosen)
	c.general.compile = func() (*program, error) { return c.compile(config, true) }
	var err error
	if c.usual, err = c.compile(config, false); err != nil {
		return nil, err
	}
	m := &Model{inputs: imported.Inputs, outputs: slices.Clone(imported.Outputs), metadata: imported.Metadata, config: config}
	for i, out := range c.usual.graph.Outputs {
		m.outputs[i].Type = refine(m.outputs[i].Type, out.Type)
	}
	m.open.Store(c)
	return m, nil
}

func (c *compiled) compile(config exec.Config, general bool) (p *program, err error) {
	defer c.folder.Rest()
	defer graph.Catch(&err)
	g := c.imported.Graph
	if general {
		g, err = c.loose()
		graph.Check(err)
	}
	p = &program{defaults: make([]*graph.Array, len(g.Inputs))}
	var w graph.Rewriter
	for i, port := range c.imported.Inputs {
		if port.Default != nil && !general {
			w.Replace(g.Inputs[i], port.Default)
			continue
		}
		p.ports = append(p.ports, i)
		if port.Default != nil {
			p.defaults[i] = port.Default.Constant.Load(config.Budget)
		}
	}
	w.Walk(g, func(*graph.Node) []*graph.Value { return nil })
	p.graph = compile.Optimize(w.Graph(g), config.Place, config.Budget)
	p.plan, err = exec.NewPlan(p.graph, config)
	return p, err
}

// loosen returns the imported graph with a symbol of its own for each open dimension.
func (c *compiled) loosen() (_ *graph.Graph, err error) {
	defer graph.Catch(&err)
	g := c.imported.Graph
	var w graph.Rewriter
	for i, port := range c.imported.Inputs {
		w.Replace(g.Inputs[i], new(graph.Scope).Input(port.Name, anonymous(port.Type)))
	}
	w.Walk(g, func(*graph.Node) []*graph.Value { return nil })
	return w.Graph(g), nil
}

func anonymous(t graph.Type) graph.Type {
	t.Dims = slices.Clone(t.Dims)
	for i, d := range t.Dims {
		if !d.IsConst() {
			t.Dims[i] = graph.Unknown
		}
	}
	return t
}

// refine returns an inferred type, with the file's names for what is open in it.
func refine(declared, inferred graph.Type) graph.Type {
	t := graph.Type{Kind: inferred.Kind, DType: inferred.DType, Ranked: inferred.Ranked, Item: inferred.Item}
	if declared.Kind == t.Kind && !t.Ranked && (declared.DType == t.DType && declared.Ranked || declared.Item != nil) {
		return declared
	}
	t.Dims = slices.Clone(inferred.Dims)
	for i, d := range t.Dims {
		if !d.IsConst() && declared.Rank() == t.Rank() && !declared.Dims[i].IsConst() && declared.Dims[i] != graph.Unknown {
			t.Dims[i] = declared.Dims[i]
		}
	}
	return t
}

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
		return nil, errModelClosed
	}
	return c.imported, nil
}

// Compiled returns the graph that usually runs, and its steps.
func (m *Model) Compiled() (*graph.Graph, []exec.Step, error) {
	c := m.open.Load()
	if c == nil {
		return nil, nil, errModelClosed
	}
	return c.usual.graph, c.usual.plan.Steps(), nil
}

// Close lets go of the weights, the arenas and the files.
func (m *Model) Close() {
	if c := m.open.Swap(nil); c != nil {
		c.folder.Rest()
		c.usual.plan.Close()
		c.general.close()
	}
}
