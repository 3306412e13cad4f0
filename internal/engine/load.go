package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/skiff/skiff/internal/compile"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Load imports and compiles a model, and whichever it has of some variants. They share its weights.
func Load(source *Source, config exec.Config, variants ...string) (*Model, error) {
	imported, err := source.Import(config.Budget)
	if err != nil {
		return nil, err
	}
	defer source.Rest()
	m, err := build(imported, source.folder, config, variants)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source.name, err)
	}
	return m, nil
}

// New compiles a model that has no files.
func New(imported *format.Model, config exec.Config) (*Model, error) {
	return build(imported, format.InFS(nil), config, nil)
}

func build(imported *format.Model, folder *format.Folder, config exec.Config, variants []string) (_ *Model, err error) {
	if err := imported.Supported(); err != nil {
		return nil, Classify(err, errors.ErrUnsupported)
	}
	defer folder.Rest()
	defer graph.Catch(&err)
	var present []string
	all := []*compiled{newCompiled(imported, folder, config)}
	for _, name := range variants {
		if variant := imported.Variant(name); variant != nil {
			present = append(present, name)
			all = append(all, newCompiled(variant, folder, config))
		}
	}

	compiler := compile.New(config)
	var graphs []*graph.Graph
	for _, c := range all {
		c.usual = c.usualProgram(compiler)
		graphs = append(graphs, c.usual.graph)
	}
	plans, err := exec.NewPlans(graphs, config)
	graph.Check(err)
	for i, c := range all {
		c.usual.plan = plans[i]
	}

	m := newModel(all[0], config)
	for i, name := range present {
		m.variants[name] = newModel(all[1+i], config)
	}
	return m, nil
}

func newModel(c *compiled, config exec.Config) *Model {
	m := &Model{
		inputs:   c.imported.Inputs,
		outputs:  slices.Clone(c.imported.Outputs),
		metadata: c.imported.Metadata,
		config:   config,
		variants: map[string]*Model{},
	}
	for i, out := range c.usual.graph.Outputs {
		m.outputs[i].Type = refine(m.outputs[i].Type, out.Type)
	}
	m.open.Store(c)
	return m
}

func newCompiled(imported *format.Model, folder *format.Folder, config exec.Config) *compiled {
	c := &compiled{imported: imported, folder: folder, fillers: make([]filler, len(imported.Inputs))}
	c.loose = sync.OnceValues(c.loosen)
	c.general.compile = func() (*program, error) { return c.generalProgram(config) }
	return c
}

// usualProgram has no plan yet.
func (c *compiled) usualProgram(compiler *compile.Compiler) *program {
	g, p := c.imported.Graph, &program{}
	var w graph.Rewriter
	for i, port := range c.imported.Inputs {
		if port.Default != nil {
			w.Replace(g.Inputs[i], port.Default)
		} else {
			p.ports = append(p.ports, i)
		}
	}
	w.Walk(g, func(*graph.Node) []*graph.Value { return nil })
	p.graph = compiler.Optimize(w.Graph(g))
	return p
}

func (c *compiled) generalProgram(config exec.Config) (_ *program, err error) {
	defer c.folder.Rest()
	defer graph.Catch(&err)
	g, err := c.loose()
	graph.Check(err)
	p := &program{ports: ops.Sequence(len(g.Inputs)), defaults: make([]*graph.Array, len(g.Inputs))}
	for i, port := range c.imported.Inputs {
		if port.Default != nil {
			p.defaults[i] = port.Default.Constant.Load(config.Budget)
		}
	}
	p.graph = compile.Optimize(g, config)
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
		isNamed := declared.Rank() == t.Rank() && !declared.Dims[i].IsConst() && declared.Dims[i] != graph.Unknown
		if !d.IsConst() && isNamed {
			t.Dims[i] = declared.Dims[i]
		}
	}
	return t
}
