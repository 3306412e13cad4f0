package expr

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Gather takes the slices of x along an axis that indices lists, like NumPy's
// take. Here and in its kin, negative indices count from the end.
func Gather(x, indices *Var, axis int) *Var {
	o := operation{name: "Gather", op: ops.Gather{Axis: axis}, in: []*Var{x, indices}}
	o.along(axis)
	if o.rows == nil {
		o.rows = o.in[1:] // the embeddings of sequences are sequences
	}
	return o.keepingAxes().result()
}

// Lookup is [Gather] along the first axis for ids, such as tokens. A negative one is an error.
func Lookup(table, ids *Var) *Var {
	o := operation{name: "Lookup", op: ops.Gather{IDs: true}, in: []*Var{table, ids}}
	o.rows = o.in[1:]
	return o.keepingAxes().result()
}

// GatherElements gives, for each index, the element of x at the same position but
// with that index along axis, like NumPy's take_along_axis.
func GatherElements(x, indices *Var, axis int) *Var {
	return alongAxis("GatherElements", ops.GatherElements{Axis: axis}, axis, x, indices)[0]
}

// GatherND takes the slices of x that the tuples along the last axis of indices
// point at.
func GatherND(x, indices *Var) *Var { return apply("GatherND", ops.GatherND{}, x, indices) }

func scatter(name string, op graph.Op, x, indices, updates *Var) *Var {
	o := operation{name: name, op: op, in: []*Var{x, indices, updates}}
	return o.along().keepingAxes().result()
}

var adding = ops.Scattering{Combine: true, By: ops.Add}

// ScatterElements returns x with updates written where [GatherElements] would
// read. Of repeated indices the last wins.
func ScatterElements(x, indices, updates *Var, axis int) *Var {
	return scatter("ScatterElements", ops.ScatterElements{Axis: axis}, x, indices, updates)
}

// ScatterAddElements is [ScatterElements], but adds every update to what is there.
func ScatterAddElements(x, indices, updates *Var, axis int) *Var {
	return scatter("ScatterAddElements", ops.ScatterElements{Axis: axis, Scattering: adding}, x, indices, updates)
}

// ScatterND returns x with updates written where [GatherND] would read. Of
// repeated indices the last wins.
func ScatterND(x, indices, updates *Var) *Var {
	return scatter("ScatterND", ops.ScatterND{}, x, indices, updates)
}

// ScatterAddND is [ScatterND], but adds every update to what is there.
func ScatterAddND(x, indices, updates *Var) *Var {
	return scatter("ScatterAddND", ops.ScatterND{Scattering: adding}, x, indices, updates)
}

// OneHot adds a last axis of some length, which is 1 at each index and 0 elsewhere.
func OneHot(indices *Var, length int, dtype tensor.DType) *Var {
	o := operation{name: "OneHot", op: ops.OneHot{Length: length, DType: dtype}, in: []*Var{indices}}
	return o.along().result()
}
