package expr

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// An input's dimension that was declared as -1 is open: it has a length once the input is
// set, but any length in a compiled model. Nothing can follow such a length through a
// program's own arithmetic, so Compile refuses whatever was built after one was read.

// Shape returns the dimensions, with -1 for each that depends on data not yet
// computed. It is empty if even the rank does, which [Var.Rank] tells from a scalar.
//
// A dimension that an input left open has its present length, which a compiled model could
// not follow. So [Compile] refuses what is built on that input afterwards: use [ShapeOf]
// for such a length, and [Var.StaticShape] for the others.
func (v *Var) Shape() tensor.Shape {
	shape := v.shape()
	if v.mayBeOpen() && !v.measured && shape != v.StaticShape() {
		v.measure("Shape read an open dimension")
	}
	return shape
}

func (v *Var) shape() tensor.Shape {
	v.refresh()
	if v.ready {
		return tensor.ShapeOf(v.data.Dims...)
	}
	return v.typ.Meta().Shape
}

// StaticShape is [Var.Shape] with -1 also for each dimension that follows an open one of an input.
// The others hold in a compiled model.
func (v *Var) StaticShape() tensor.Shape {
	shape := v.shape()
	if !v.mayBeOpen() {
		return shape
	}
	for _, o := range upstream([]*Var{v}, (*Var).needsStatic) {
		o.inferStatic()
	}
	static := v.staticType()
	for axis := range shape.Rank() {
		if static.Rank() != shape.Rank() || !static.Dims[axis].IsConst() {
			shape = shape.With(axis, -1)
		}
	}
	return shape
}

// mayBeOpen reports whether v is lazy, and depends on an input with an open dimension.
func (v *Var) mayBeOpen() bool {
	return v.ex != nil && v.ex.mode != Eager && v.sources&v.ex.openSources != 0
}

func (v *Var) needsStatic() bool { return v.mayBeOpen() && (v.static == nil || v.staticAt < v.resized) }

func (v *Var) staticType() graph.Type {
	switch {
	case !v.mayBeOpen():
		return v.known()
	case v.input != nil:
		return v.openType(fmt.Sprintf("input%x", v.sources))
	case v.static == nil:
		return graph.Type{DType: v.DType()}
	}
	return *v.static
}

// inferStatic leaves all unknown for a recipe that needs numbers.
func (o *operation) inferStatic() {
	var g *graph.Graph
	err := graph.Try(func() { g = o.sketch((*Var).staticType) })
	for i, v := range o.out {
		v.static = &graph.Type{DType: v.DType(), Ranked: v.typ.Ranked, Dims: graph.Unknowns(len(v.typ.Dims))}
		if err == nil {
			v.static = typeOnly(g.Outputs[i].Value)
		}
		v.staticAt = v.ex.clock
	}
}

// isStatic reports whether the contents of a list of lengths are the same in a compiled model.
func (v *Var) isStatic() bool {
	v.StaticShape()
	static := v.staticType()
	_, known := static.Ints()
	return known
}

// measurement is the first time that the open lengths of some inputs became plain numbers.
type measurement struct {
	sources uint64
	serial  int // of the last operation before it
	how     string
}

func (v *Var) measure(how string) {
	v.measured = true
	sources := v.sources & v.ex.openSources
	if !slices.ContainsFunc(v.ex.measurements, func(m measurement) bool { return m.sources == sources }) {
		v.ex.measurements = append(v.ex.measurements, measurement{sources, v.ex.operations, how})
	}
}

// checkUnmeasured refuses what may have an input's present length built in.
func checkUnmeasured(inputs, outputs []*Var) error {
	work := upstream(outputs, func(*Var) bool { return true })
	for _, input := range inputs {
		for _, m := range input.ex.measurements {
			if input.sources&m.sources == 0 || !slices.Contains(input.input.declared, -1) {
				continue
			}
			if suspect := builtAfter(m, work, outputs); suspect != "" {
				return fmt.Errorf("%s of %s before %s, so the model could be wrong at other lengths: "+
					"in LazyFull, use expr.ShapeOf for an open length and StaticShape for the others, "+
					"or declare the input without -1", m.how, input.title(), suspect)
			}
		}
	}
	return nil
}

// builtAfter describes something that may have been made from a measurement, or returns "".
func builtAfter(m measurement, work []*operation, outputs []*Var) string {
	for _, o := range work {
		if o.serial > m.serial {
			return "expr." + o.name + " was built"
		}
	}
	// Nothing records when a constant was computed.
	for i, v := range outputs {
		if v.sources == 0 {
			return fmt.Sprintf("output %d became a constant", i)
		}
	}
	return ""
}
