// Package ops says what each operator means, one file for each family.
//
// An operator is a Go value whose fields are its attributes. It has a shape
// rule ([graph.Op]) and one way to be computed: it is [Plain], a [Viewer], a
// [Composite] or [Nested]. Back ends may have faster kernels, which are
// tested against these.
//
// Convolution and pooling are channels-last. Parameters that a format may
// compute at run time, such as axes and sizes, are inputs and not attributes.
package ops

import "github.com/skiff/skiff/internal/graph"

// Value is short for the graph's, which every signature here has.
type Value = *graph.Value

// Plain is a primitive with a kernel that is simple enough to trust. The kernel
// may rely on all that the shape rule checked.
type Plain interface {
	graph.Op
	Run(c *Call)
}

// Updater is a [Plain] operator that changes part of its first input. Its kernels
// find that input in the output already, and write only what changes.
type Updater interface {
	Plain
	updater()
}

// Viewer is a primitive whose outputs are elements of its first input, picked
// by strides. It costs one region copy, or nothing if its users take a view.
type Viewer interface {
	graph.Op
	// Views returns, for each output, the elements of source in that output's
	// order. The view's Dims need only have the same product as the output's.
	Views(r *graph.Rule, source View) []View
}

// Composite is defined by other operators. The definition is its fallback on
// any device, and the oracle for its fused kernels.
type Composite interface {
	graph.Op
	// Expand may rely on the ranks of its inputs being known.
	Expand(b *Builder, in []Value) []Value
}

// Nested is control flow, which the executor runs.
type Nested interface {
	graph.Op
	Bodies() []*graph.Graph
	WithBodies(bodies []*graph.Graph) graph.Op
}

// Elementwise marks an operator that broadcasts its inputs, and makes each
// element from the inputs' elements at the same position.
type Elementwise interface {
	graph.Op
	elementwise()
}

// Sizing marks an operator whose kernel may be the first to know the shapes of
// its outputs. It calls [Call.Allocate] for them.
type Sizing interface {
	graph.Op
	sizing()
}

// Measuring marks an operator that reads only the shapes of its inputs.
type Measuring interface {
	graph.Op
	measuring()
}

// Opaque marks an operator that is run on every run, and never folded or merged.
type Opaque interface {
	graph.Op
	opaque()
}

// Foreign, when embedded, makes an operator of another package Sizing and Opaque.
type Foreign struct{}

func (Foreign) sizing() {}
func (Foreign) opaque() {}

var _ interface {
	sizing()
	opaque()
} = Foreign{}
