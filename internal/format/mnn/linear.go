package mnn

import (
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// MNN's converter makes each row of a linear layer's input an image of one pixel,
// convolves those, and reshapes the result. It also moves activations in between.
// Here all of that is done on the rows, and the images are left unused.

func init() {
	define("MatMul", "T transposeA transposeB weight bias", func(n *node) value {
		return n.matMul("transposeA", "transposeB")
	})
	define("BatchMatMul", "adjX adjY", func(n *node) value { return n.matMul("adjX", "adjY") })
}

func (n *node) matMul(swapA, swapB string) value {
	a, b := n.in(0), n.in(1)
	if n.flag(swapA) && a.KnownRank() > 1 {
		a = n.MoveAxis(a, a.Rank(), -1, -2)
	}
	op := ops.MatMul{TransposeB: n.flag(swapB) && b.Rank() != 1}
	return n.Plus(n.Op(op, a, b), n.optional(2))
}

// pixelWidth returns the channels of images of one pixel, or 0 if x is not such.
func pixelWidth(x value, l layout) int {
	if x.Rank() != 4 {
		return 0
	}
	channels := x.Dims[generic.Pick(l == nhwc, 3, 1)]
	if !channels.IsConst() || graph.Product(x.Dims[1:]) != channels {
		return 0
	}
	return channels.Int()
}

// rowsOf returns the value whose rows x makes images of, or nil.
func rowsOf(x value, l layout) value {
	width := pixelWidth(x, l)
	if _, reshaped := graph.Producer[ops.Reshape](x); !reshaped || width == 0 {
		return nil
	}
	if rows := x.Node.In[0]; rows.Rank() >= 2 && rows.Dims[rows.Rank()-1] == graph.Int(width) {
		return rows
	}
	return nil
}

// rowsFor returns the input of a linear layer of some width, or nil if x is a true image.
func (n *node) rowsFor(x value, width int) value {
	_, reshaped := graph.Producer[ops.Reshape](x)
	converted := strings.HasSuffix(n.op.name, "__matmul_converted")
	switch {
	case !reshaped && !converted || pixelWidth(x, n.tag) != width:
		return nil
	case !reshaped:
		return n.Reshape(x, -1, width)
	}
	rows := x.Node.In[0]
	// A reshape may have hidden the width, which the name then vouches for.
	if rowsOf(x, n.tag) != nil || converted && rows.Rank() == 3 && !rows.Dims[2].IsConst() {
		return rows
	}
	return n.Reshape(rows, -1, width)
}

// asPixels undoes rowsOf.
func (n *node) asPixels(rows value, l layout) value {
	width := rows.Dims[rows.Rank()-1].Int()
	return n.Reshape(rows, generic.Pick(l == nhwc, []int{-1, 1, 1, width}, []int{-1, width, 1, 1})...)
}

// onRows applies an element-wise formula to some values, or to their rows if all
// but single numbers are images of like rows.
func (n *node) onRows(in []value, formula func(in []value) value) value {
	var first value
	rows := slices.Clone(in)
	for i, x := range in {
		if x.Size() == graph.Int(1) && x.Rank() <= 2 {
			continue
		}
		rows[i] = rowsOf(x, n.tag)
		if rows[i] == nil || first != nil && !graph.EqualDims(first.Dims, rows[i].Dims) {
			return formula(in)
		}
		first = rows[i]
	}
	if first == nil {
		return formula(in)
	}
	return n.asPixels(formula(rows), n.tag)
}
