package onnxout

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// convInput returns the attributes of a planar convolution, and the images to give it.
func (n *node) convInput(op ops.Conv, source *graph.Node) (attrs, value) {
	x := source.In[0]
	kernel := source.In[1].Dims[2:]
	w := spelledOut(op.Window, x, source.Out[0], kernel)
	if w.Padding != ops.Explicit && isDilated(w) && x.DType.IsFloat() {
		x = n.padded(x, w, n.sides(source.In[1], x.Rank()))
		w.Padding = ops.Explicit
		w.Pads = nil
	}
	a := windowAttrs(w, kernel)
	a["group"] = op.Groups
	return a, x
}

// convolve converts a planar convolution and a bias, which may be nil. It
// returns nil for any other planar operator.
func (n *node) convolve(source *graph.Node, bias value) []value {
	switch op := source.Op.(planar).Op.(type) {
	case ops.Conv:
		a, x := n.convInput(op, source)
		return n.as("Conv", a, x, source.In[1], bias)
	case ops.ConvTranspose:
		if a := transposedAttrs(op, source); a != nil {
			return n.as("ConvTranspose", a, source.In[0], source.In[1], bias)
		}
		if bias == nil {
			return just(n.spreadAndCut(op, source.In[0], source.In[1]))
		}
	}
	return nil
}

// transposedAttrs returns nil unless the padding can be spelled out, and the extra
// is under the stride. Runtimes agree on no other form.
func transposedAttrs(op ops.ConvTranspose, source *graph.Node) attrs {
	x := source.In[0].Dims[1:]
	kernel := source.In[1].Dims[2:]
	y := source.Out[0].Dims[1:]
	if op.Size != nil || op.Padding != ops.Explicit {
		if _, known := graph.Numbers(slices.Concat(x[1:], kernel)); !known {
			return nil
		}
		op.Window = op.Adjoint(x, y, kernel)
		op.Extra = make([]int, len(kernel))
		for axis, s := range op.Plan(y, x, kernel) {
			// Padding that the extra gives back is no padding.
			extra := -overhang(s) - s.After
			op.Extra[axis] = max(extra, 0)
			op.Pads[len(kernel)+axis] = max(-extra, 0)
		}
	}
	a := windowAttrs(op.Window, kernel)
	for axis, extra := range op.Extra {
		if extra > 0 && (op.Strides == nil || extra >= op.Strides[axis]) {
			return nil
		}
		a["output_padding"] = op.Extra
	}
	a["group"] = op.Groups
	return a
}

// spreadAndCut is a transposed convolution with no padding, cut to size afterwards.
func (n *node) spreadAndCut(op ops.ConvTranspose, x, filters value) value {
	rank := x.Rank()
	axes := rank - 2
	unpadded := ops.Window{Strides: op.Strides, Dilations: op.Dilations}
	y := n.Op(planar{ops.ConvTranspose{Window: unpadded, Groups: op.Groups}}, x, filters)
	whole := n.Add(n.sides(y, rank), listOr(op.Extra, axes, 0))
	if op.Size == nil && op.Padding == ops.Explicit {
		pads := listOr(op.Pads, 2*axes, 0)
		before := n.Slice(pads, 0, 0, axes)
		padding := n.Add(before, n.Slice(pads, 0, axes, 2*axes))
		return n.cutOut(y, before, n.Sub(whole, padding), rank)
	}
	strided := n.Mul(n.sides(x, rank), listOr(op.Strides, axes, 1))
	sides := generic.Pick(op.Size != nil, ops.Ints(op.Size...), strided)
	before := n.shareBefore(n.Sub(whole, sides), op.Padding)
	return n.cutOut(y, before, sides, rank)
}
