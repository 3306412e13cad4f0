package paddle

import (
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	offset := attr("offset", 0).atLeast(-math.MaxInt) // so that it can be negated
	defineForModels("diagonal", "Input -> Out", takeDiagonal, offset, attr("axis1", 0), attr("axis2", 1))
	defineForModels("trace", "Input -> Out", func(n *node) value { return n.along(ops.Sum, takeDiagonal(n), -1) },
		offset, attr("axis1", 0), attr("axis2", 1))
	defineForModels("diag_v2", "X -> Out", diag, offset, attr("padding_value", 0.0))
	defineForModels("diag_embed", "Input -> Out", func(n *node) value {
		return n.restoreAxes(n.embedDiagonal(n.in("Input"), 0), n.int("dim1"), n.int("dim2"))
	}, offset, attr("dim1", -2), attr("dim2", -1))
	defineForModels("fill_diagonal_tensor", "X Y -> Out", fillDiagonal, offset, attr("dim1", 0), attr("dim2", 1))
	defineForModels("eye", "-> Out", eye,
		attr("num_rows", 0).atLeast(0).computed().required(), attr("num_columns", -1).atLeast(-1).computed(),
		elementType("dtype", 5))
	side := func(name string) Attr { return attr(name, 0).atLeast(0) }
	defineForModels("tril_indices", "-> out", triangleIndices("rows", "cols", true),
		side("rows"), side("cols"), offset, elementType("dtype", 3))
	defineForModels("triu_indices", "-> out", triangleIndices("row", "col", false),
		side("row"), side("col"), offset, elementType("dtype", 3))
}

func triangleIndices(rows, columns string, lower bool) func(*node) value {
	return func(n *node) value {
		matrix := n.Op(ops.Expand{}, ops.Scalar(tensor.Bool, 1), ops.Ints(n.int(rows), n.int(columns)))
		indices := n.Op(ops.NonZero{}, n.Triangle(matrix, ops.Int(n.int("offset")), !lower))
		return n.Cast(indices, n.dtype("dtype", tensor.Int64))
	}
}

// eye is square if it has -1 columns.
func eye(n *node) value {
	side := func(name string) value {
		if given, ok := n.attrs[name].(value); ok { // PIR gives even a constant as a float
			return n.Cast(n.flat(given), tensor.Int64)
		}
		return n.integers(name)
	}
	rows, columns := side("num_rows"), side("num_columns")
	columns = n.Where(n.equals(columns, -1), rows, columns)
	isDiagonal := n.Op(ops.Equal, n.Unsqueeze(n.UpTo(rows), 1), n.UpTo(columns))
	return n.Cast(isDiagonal, n.dtype("dtype", tensor.Float32))
}

// axesLast returns x with some of its axes at the end, in the order given.
func (n *node) axesLast(x value, axes ...int) value { return n.Transpose(x, lastOrder(x, axes)...) }

// restoreAxes undoes axesLast.
func (n *node) restoreAxes(x value, axes ...int) value {
	return n.Transpose(x, ops.Invert(lastOrder(x, axes))...)
}

func lastOrder(x value, axes []int) []int {
	order := otherAxes(x, axes...)
	for _, axis := range axes {
		order = append(order, graph.Axis(axis, x.Rank()))
	}
	return order
}

// diagonalOf returns each matrix as a list, and where in that the diagonal at "offset" lies.
func (n *node) diagonalOf(matrices value) (lists, positions value) {
	rows, columns := n.Dim(matrices, -2), n.Dim(matrices, -1)
	firstRow, firstColumn := ops.Int(max(-n.int("offset"), 0)), ops.Int(max(n.int("offset"), 0))
	steps := n.UpTo(n.Op(ops.Min, n.Sub(rows, firstRow), n.Sub(columns, firstColumn)))
	rowStarts := n.Mul(n.Add(steps, firstRow), columns)
	lists = n.ReshapeTo(matrices, n.Dims(matrices, 0, -2), n.Mul(rows, columns))
	return lists, n.Add(rowStarts, n.Add(steps, firstColumn))
}

func (n *node) readDiagonal(matrices value) value {
	lists, positions := n.diagonalOf(matrices)
	return n.Op(ops.Gather{Axis: -1}, lists, positions)
}

func (n *node) writeDiagonal(matrices, elements value) value {
	lists, positions := n.diagonalOf(matrices)
	shape := n.Concat(0, n.Dims(lists, 0, -1), n.Shape(positions))
	targets := n.Op(ops.Expand{}, positions, shape)
	written := n.Op(ops.ScatterElements{Axis: -1}, lists, targets, n.ReshapeTo(elements, shape))
	return n.ReshapeTo(written, n.Shape(matrices))
}

// embedDiagonal makes a square matrix of each list along the last axis.
func (n *node) embedDiagonal(lists value, padding float64) value {
	offset := n.int("offset")
	side := n.Add(n.Dim(lists, -1), ops.Int(max(offset, -offset)))
	return n.writeDiagonal(n.filled(lists, padding, n.Dims(lists, 0, -1), side, side), lists)
}

func takeDiagonal(n *node) value {
	return n.readDiagonal(n.axesLast(n.in("Input"), n.int("axis1"), n.int("axis2")))
}

// diag makes a matrix of a list, or a list of a matrix.
func diag(n *node) value {
	x := n.in("X")
	if x.KnownRank() < 2 {
		return n.embedDiagonal(n.flat(x), n.float("padding_value"))
	}
	return n.readDiagonal(n.Ranked(x, 2))
}

func fillDiagonal(n *node) value {
	rows, columns := n.int("dim1"), n.int("dim2")
	written := n.writeDiagonal(n.axesLast(n.in("X"), rows, columns), n.in("Y"))
	return n.restoreAxes(written, rows, columns)
}
