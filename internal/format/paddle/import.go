package paddle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/paddlefile"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Is reports whether a file that starts with head is a program or its weights.
func Is(head []byte, _ int64) bool { return paddlefile.IsProgram(head) || paddlefile.IsWeights(head) }

// importer is what all the blocks of one program share.
type importer struct {
	budget  memory.Budget
	weights map[string]value // by label
	// credit is how many more operators may be converted. A loop's body is
	// converted again until its types settle, which nesting would make exponential.
	credit int
	// forks is how many more copies of the rest of the program open squeezes may add.
	forks int
	// offsets has the inputs that stand for levels of LoD, once they are needed.
	offsets map[string]value
	symbols graph.Scope
}

// Import reads the model of which file, with a name in folder, is the program or
// the weights. Large weights stay in their files until they are needed. If there
// are none, the program can be looked at, and reading a weight is the error.
func Import(file *format.File, name string, folder *format.Folder, budget memory.Budget) (_ *format.Model, err error) {
	defer graph.Catch(&err)
	files := locate(file, name, folder)
	program, err := paddlefile.ReadProgram(files.program, files.program.Size(), budget)
	if err != nil {
		if files.program != file {
			err = fmt.Errorf("%s: %w", files.programName, err)
		}
		return nil, err
	}
	s := newSurvey()
	main := s.block(program.Main, generic.Pick(program.PIR, s.fromPIR, s.fromLegacy))
	m := &format.Model{
		Format: program.Format, Operators: s.counts, Metadata: map[string]string{},
		Unsupported: slices.Sorted(maps.Keys(s.unsupported)),
	}
	m.Inputs, m.Outputs = s.ports(main, !program.PIR && !s.needsSides)
	if len(m.Unsupported) == 0 {
		im := &importer{
			budget: budget, weights: files.read(program.Parameters), offsets: map[string]value{},
			credit: 32*s.size + 1<<15, forks: maxForks,
		}
		m.Graph = im.build(main, s, m)
	}
	return m, nil
}

// port is a variable that is fed or fetched.
type port struct {
	name, variable string
	column         int
}

// ports puts the feeds and the fetches in the order of their columns, and returns them as declared.
func (s *survey) ports(main *block, openSides bool) (inputs, outputs []format.Port) {
	byColumn := func(a, b port) int { return cmp.Compare(a.column, b.column) }
	slices.SortStableFunc(s.feeds, byColumn)
	slices.SortStableFunc(s.fetches, byColumn)
	for _, feed := range s.feeds {
		if slices.ContainsFunc(inputs, func(p format.Port) bool { return p.Name == feed.name }) {
			graph.Failf("input %q is declared twice", feed.name)
		}
		inputs = append(inputs, format.Port{Name: feed.name, Type: feed.inputType(main, openSides)})
	}
	for _, fetch := range s.fetches {
		declared := typeOf(main.Vars[fetch.variable])
		outputs = append(outputs, format.Port{Name: fetch.name, Type: format.RankOnly(declared)})
	}
	if len(outputs) == 0 {
		graph.Failf("the program has no outputs: save it with paddle.jit.save or paddle.static.save_inference_model")
	}
	return inputs, outputs
}

// inputType may leave open the sides of images. Paddle never checks them, and
// legacy programs are often run at other sizes than they declare.
func (p port) inputType(main *block, openSides bool) graph.Type {
	v := main.Vars[p.variable]
	if v == nil || v.Kind != paddlefile.Tensor || v.DType == tensor.Invalid || len(v.Dims) > tensor.MaxRank {
		graph.Failf("input %q is not a tensor of a known type with at most %d dimensions", p.name, tensor.MaxRank)
	}
	t := typeOf(v)
	if openSides && len(v.Dims) == 4 && v.Dims[0] < 0 && v.Dims[1] == 3 {
		t.Dims[2], t.Dims[3] = graph.Unknown, graph.Unknown
	}
	return t
}

func typeOf(v *paddlefile.Var) graph.Type {
	if v == nil {
		return graph.Type{}
	}
	if v.Kind == paddlefile.Array {
		return graph.Type{Kind: graph.Sequence, Item: &graph.Type{DType: v.DType}}
	}
	dims := generic.Map(v.Dims, func(d int) graph.Dim { return generic.Pick(d < 0, graph.Unknown, graph.Int(d)) })
	return graph.TensorType(v.DType, dims...)
}

// build converts the main block, and completes the ports.
func (im *importer) build(main *block, s *survey, m *format.Model) *graph.Graph {
	root := im.newScope(nil, main, nil)
	var inputs []value
	for i, feed := range s.feeds {
		inputs = append(inputs, im.symbols.Input(feed.name, m.Inputs[i].Type))
		levels := max(main.Vars[feed.variable].Levels, 1)
		root.values[feed.variable] = variable{inputs[i], lod{feed.name, levels}}
	}
	fetched := generic.Map(s.fetches, func(p port) string { return p.variable })
	results := root.finish(main.calls, fetched)
	outputs := make([]graph.Output, len(s.fetches))
	for i, fetch := range s.fetches {
		outputs[i] = graph.Output{Name: fetch.name, Value: results[i]}
		m.Outputs[i].Type = format.RankOnly(outputs[i].Type)
	}
	for _, name := range slices.Sorted(maps.Keys(im.offsets)) {
		inputs = append(inputs, im.offsets[name])
		m.Inputs = append(m.Inputs, format.Port{Name: name, Type: offsetsType})
	}
	return graph.New(inputs, outputs)
}
