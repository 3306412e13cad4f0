package expr

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

type value = *graph.Value

// recipe builds an operation from the engine's operators. It is followed again
// when its operands are resized, so it takes what it needs of shapes from in.
type recipe func(b *ops.Builder, in []value) []value

// operation is one call of a function of this package.
type operation struct {
	name string
	// op is the one operator that does the work. If there is none, build is set.
	op    graph.Op
	build recipe
	in    []*Var
	// shaping counts the last operands, whose contents decide the results' shapes.
	shaping int

	// rows lists the operands whose rows, and so whose LoD, the results keep.
	rows []*Var
	// images lists the operands whose axes, and so whose layout, results of the
	// same rank keep.
	images []*Var
	// readsLoD says that the recipe builds its operands' LoD into the graph.
	readsLoD bool
	// label, if set, has the last word on a result's layout and LoD.
	label func(i int, result *Var)

	// pull, if set, is a shorter way to the operands' gradients. It may return nil.
	pull func(b *ops.Builder, in, out, given []value, wanted []bool) []value

	// The rest is for operations that are lazy or recorded.
	out     []*Var
	serial  int // ascends from producers to consumers
	checked tick
}

// apply makes the one result of an operator.
func apply(name string, op graph.Op, in ...*Var) *Var {
	o := operation{name: name, op: op, in: in}
	return o.result()
}

// applyToRows is apply for an operator that keeps the rows of its operands.
func applyToRows(name string, op graph.Op, in ...*Var) *Var {
	o := operation{name: name, op: op, in: in, rows: in}
	return o.result()
}

// applyToElements is apply for an operator that leaves each element at its position.
func applyToElements(name string, op graph.Op, in ...*Var) *Var {
	o := operation{name: name, op: op, in: in, rows: in, images: in}
	return o.result()
}

// compose returns the operation of a recipe with one result.
func compose(name string, build func(b *ops.Builder, in []value) value, in ...*Var) *operation {
	listed := func(b *ops.Builder, in []value) []value { return []value{build(b, in)} }
	return &operation{name: name, in: in, build: listed}
}

// along says that the results keep the rows of the first operand, unless the
// first axis is among those that the operation works along.
func (o *operation) along(axes ...int) *operation {
	if x := o.in[0]; x != nil && !slices.Contains(axes, 0) && !slices.Contains(axes, -x.shape().Rank()) {
		o.rows = o.in[:1]
	}
	return o
}

// keepingAxes says that the axes of the results mean what the first operand's do.
func (o *operation) keepingAxes() *operation {
	o.images = o.in[:1]
	return o
}

func (o *operation) result() *Var { return o.results()[0] }

// results does the operation, or puts it off, as its operands' executor says.
func (o *operation) results() []*Var {
	var ex *Executor
	for i, v := range o.in {
		switch {
		case v == nil:
			panic(misuse(o.name, "operand %d is nil", i))
		case ex == nil:
			ex = v.ex
		case v.ex != nil && v.ex != ex:
			panic(misuse(o.name, "the operands belong to different executors"))
		}
	}
	var out []*Var
	switch {
	case ex == nil:
		borrowed := spare.Get().(*Executor)
		defer spare.Put(borrowed)
		out = borrowed.computeNow(o)
	case ex.mode == Eager:
		out = ex.computeNow(o)
		if slices.ContainsFunc(o.in, (*Var).isRecorded) && o.passesGradients() {
			ex.record(*o, out)
		}
	default:
		out = ex.postpone(*o)
	}
	for i, v := range out {
		v.ex = ex
		if err := o.describe(i, v); err != nil {
			panic(misuse(o.name, "%w", err))
		}
	}
	return out
}

// lower applies the operation to values of a graph.
func (o *operation) lower(in []value) []value {
	b := &ops.Builder{Origin: "expr." + o.name}
	if o.op != nil {
		return b.Node(o.op, in...)
	}
	return o.build(b, in)
}

// sketch returns the operation as a graph, on inputs of the given types.
func (o *operation) sketch(typeOf func(*Var) graph.Type) *graph.Graph {
	in := make([]value, len(o.in))
	for i, v := range o.in {
		in[i] = &graph.Value{Type: typeOf(v)}
	}
	var outputs []graph.Output
	for _, v := range o.lower(in) {
		if v.Kind != graph.Tensor {
			graph.Failf("a result is %v, and expressions hold only tensors", v.Type)
		}
		outputs = append(outputs, graph.Output{Value: v})
	}
	return graph.New(in, outputs)
}

// mustSketch is sketch, where a failure is the caller's mistake.
func (o *operation) mustSketch(typeOf func(*Var) graph.Type) *graph.Graph {
	return must(o.name, func() *graph.Graph { return o.sketch(typeOf) })
}

// unready returns results that have the types of a sketch's outputs, and no contents.
func unready(g *graph.Graph, err error) []*Var {
	out := make([]*Var, len(g.Outputs))
	for i, result := range g.Outputs {
		out[i] = &Var{typ: typeOnly(result.Value), err: err}
	}
	return out
}

// typeOnly copies a type, so that a Var does not hold on to a sketch's data.
func typeOnly(v value) *graph.Type {
	t := v.Type
	t.Data = nil
	return &t
}

// describe gives a result its layout and its LoD.
func (o *operation) describe(i int, result *Var) (err error) {
	result.layout, err = commonLayout(o.images, result.rank())
	if err != nil {
		return err
	}
	result.lod = nil
	for _, v := range slices.Backward(o.rows) {
		if v.lod == nil || result.rank() <= 0 {
			continue
		}
		if !v.length().Differs(result.length()) && o.alignsRows(v, result) {
			result.lod = v.lod
		}
	}
	if o.label != nil {
		o.label(i, result)
	}
	return nil
}

// alignsRows reports whether broadcasting leaves an operand's first axis first.
func (o *operation) alignsRows(operand, result *Var) bool {
	switch o.op.(type) {
	case ops.Elementwise, ops.MatMul:
		return operand.rank() >= result.rank()
	}
	return true
}

func (v *Var) rank() int {
	if v.ready {
		return len(v.data.Dims)
	}
	return v.typ.Rank()
}

func (v *Var) length() graph.Dim { return v.known().Dims[0] }

func (o *operation) blame(err error) error { return fmt.Errorf("expr.%s: %w", o.name, err) }

// dimsDiffer reports whether two shapes are known to be unequal.
func dimsDiffer(a, b []graph.Dim) bool {
	return !slices.EqualFunc(a, b, func(x, y graph.Dim) bool { return !x.Differs(y) })
}

// rankOf returns a rank that a recipe cannot do without.
func rankOf(v value) int {
	if !v.Ranked {
		graph.Failf("the rank of %v is not known: reshape it first", v.Type)
	}
	return v.Rank()
}
