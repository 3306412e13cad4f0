package paddle

import (
	"errors"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/paddlefile"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// variable is what a name stands for at some point of a program.
type variable struct {
	value value
	lod   lod
}

// scope is one conversion of a block. What it writes to outer variables stays in
// it, for the control flow around to carry out.
type scope struct {
	*importer
	block   *block
	parent  *scope
	closure *format.Closure // nil if the parent's values are of the same graph
	values  map[string]variable
}

func (im *importer) newScope(parent *scope, b *block, c *format.Closure) *scope {
	return &scope{importer: im, block: b, parent: parent, closure: c, values: map[string]variable{}}
}

// lookup returns a variable with a nil value if nothing has written to it.
func (s *scope) lookup(name string) variable {
	v, ok := s.values[name]
	switch declared := s.block.Vars[name]; {
	case ok:
	case declared != nil && declared.Label != "":
		v.value = s.weights[declared.Label]
	case declared != nil && declared.Kind == paddlefile.Array:
		v.value = new(ops.Builder).Op(ops.Collect{Kind: graph.Sequence, Item: graph.Type{DType: declared.DType}})
		s.values[name] = v
	case s.parent != nil:
		v = s.parent.lookup(name)
		v.value = s.closure.Capture(v.value)
	}
	return v
}

func (s *scope) find(name string) variable {
	v := s.lookup(name)
	if v.value == nil {
		graph.Failf("nothing computes the variable %q", name)
	}
	return v
}

func (s *scope) all(names []string) []value {
	return generic.Map(names, func(name string) value { return s.find(name).value })
}

func (s *scope) declared(name string) *paddlefile.Var {
	if v := s.block.Vars[name]; v != nil || s.parent == nil {
		return v
	}
	return s.parent.declared(name)
}

// set takes two things from a declaration: a rank that control flow has lost, and
// the one dimension that Paddle gave to every scalar before 2.5.
func (s *scope) set(b *ops.Builder, name string, v variable) {
	if d := s.declared(name); d != nil && d.Kind == paddlefile.Tensor && v.value.Kind == graph.Tensor {
		switch rank := len(d.Dims); {
		case !v.value.Ranked && rank > 0 && rank <= tensor.MaxRank:
			v.value = b.Transpose(v.value, ops.Sequence(rank)...)
		case v.value.Rank() == 0 && slices.Equal(d.Dims, []int{1}):
			v.value = b.Reshape(v.value, 1)
		}
	}
	s.values[name] = v
}

func (s *scope) run() {
	for _, c := range s.block.calls {
		s.convert(c)
	}
}

func (im *importer) spend() {
	im.credit--
	if im.credit < 0 {
		format.RefuseOn(errors.New("loops nest too deeply for the shapes of their values to be found"))
	}
}

func (s *scope) convert(c *call) {
	s.spend()
	defer graph.Blame(func() string { return c.origin })
	b := &ops.Builder{Origin: c.origin}
	if control := controls[c.kind]; control != nil {
		control(s, b, c)
		return
	}
	row := table[c.kind]
	inputs, lods := s.inputsOf(c, row)
	attrs, err := row.Complete(s.attributes(b, row, c))
	graph.Check(err)
	result := row.Build(b, inputs, attrs)
	for _, slot := range row.Outputs {
		names, values := c.outputs[slot.Name], result.Outputs[slot.Name]
		if slot.Unwritten || len(names) == 0 {
			continue
		}
		if len(names) != len(values) {
			graph.Failf("the output %s names %d variables, but gives %d", slot.Name, len(names), len(values))
		}
		var sequences lod
		if from := result.Sequences[slot.Name]; len(from) == 1 {
			sequences = lods[from[0]]
			if c.kind == "sequence_pool" {
				sequences.levels--
			}
		}
		for i, name := range names {
			s.set(b, name, variable{values[i], sequences})
			if allAtHand(inputs) {
				s.values[name] = variable{s.folded(s.values[name].value, 0), sequences}
			}
		}
	}
}

// inputsOf returns the values in a call's slots, and the LoD of each.
func (s *scope) inputsOf(c *call, row *Operator) (inputs map[string][]value, lods map[value]lod) {
	inputs = map[string][]value{}
	lods = map[value]lod{}
	for slot, names := range c.inputs {
		for _, name := range names {
			v := s.find(name)
			inputs[slot] = append(inputs[slot], v.value)
			lods[v.value] = v.lod
		}
	}
	if x := inputs["X"]; row.needsOffsets() && len(x) > 0 {
		inputs[offsetsSlot] = []value{s.offsetsOf(lods[x[0]])}
	}
	return inputs, lods
}

// attributes returns those of a call that its row declares.
func (s *scope) attributes(b *ops.Builder, row *Operator, c *call) map[string]any {
	attrs := map[string]any{}
	for _, a := range row.Attrs {
		v, ok := c.attrs[a.Name]
		if refs, isComputed := v.(paddlefile.Refs); isComputed {
			v = a.fromValues(b, s.all(refs))
		}
		if a.Name == "is_test" { // as Paddle's own predictor has it
			v, ok = true, true
		}
		if ok {
			attrs[a.Name] = v
		}
	}
	return attrs
}

// fromValues returns an attribute that tensors hold, as numbers if they are at hand.
func (a Attr) fromValues(b *ops.Builder, parts []value) any {
	v := parts[0]
	if len(parts) > 1 {
		v = (&node{Builder: b}).join(parts...)
	}
	list, isWhole := v.Ints()
	switch a.Default.(type) {
	case []int:
		if isWhole {
			return list
		}
	case int:
		if isWhole && len(list) == 1 {
			return list[0]
		}
	case float64:
		if number, ok := v.Scalar(); ok && v.DType.IsFloat() {
			return number
		}
	}
	if !a.Computed {
		graph.Failf("%q must be known before the model runs", a.Name)
	}
	return v
}

func allAtHand(inputs map[string][]value) bool {
	for _, values := range inputs {
		if slices.ContainsFunc(values, func(v value) bool { return v.Data == nil }) {
			return false
		}
	}
	return true
}

// folded returns v as a constant if it is a short formula of small ones. Programs
// compute their axes and factors so, and converters need to see them.
func (im *importer) folded(v value, depth int) value {
	const maxDepth, maxSize = 4, 64
	size := v.Size()
	isSmall := size.IsConst() && size.Int() <= maxSize
	if v.Node == nil || depth > maxDepth || !ops.Foldable(v.Node.Op) || !isSmall {
		return v
	}
	var in []*graph.Array
	for _, x := range v.Node.In {
		x = im.folded(x, depth+1)
		if x.Data == nil {
			return v
		}
		in = append(in, x.Data)
	}
	results := ops.Evaluate(v.Node.Op, in, im.budget)
	return graph.Const(results[slices.Index(v.Node.Out, v)])
}
