package formula

import (
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Order returns the indices that sort a list, and keep equal elements in order.
func Order(b *ops.Builder, list value) value {
	return b.Node(ops.TopK{Least: true}, list, b.Shape(list))[1]
}

// Groups says which slices along an axis are equal, in lists of int64.
type Groups struct {
	Firsts  value // for each group, its first slice
	Inverse value // for each slice, its group
	Counts  value // for each group, how many slices it has
}

// Unique groups equal slices, in sorted order or else in that of their first appearance.
func Unique(b *ops.Builder, x value, axis int, sorted bool) Groups {
	rows := rowsOf(b, x, axis)
	order := orderOfRows(b, rows)
	g := Runs(b, take(b, rows, order), 0)
	g.Firsts = take(b, order, g.Firsts)
	g.Inverse = b.Op(ops.ScatterElements{}, order, order, g.Inverse)
	if sorted {
		return g
	}
	appearance := Order(b, g.Firsts)
	return Groups{
		Firsts:  take(b, g.Firsts, appearance),
		Inverse: take(b, Order(b, appearance), g.Inverse),
		Counts:  take(b, g.Counts, appearance),
	}
}

// Runs groups equal slices that are neighbours.
func Runs(b *ops.Builder, x value, axis int) Groups {
	rows := rowsOf(b, x, axis)
	count := b.Dim(rows, 0)
	unequal := b.Op(ops.NotEqual, b.Slice(rows, 0, 1, toEnd), b.Slice(rows, 0, 0, -1))
	differs := b.Op(ops.Reduce{Fn: ops.Maximum}, unequal, ops.Ints(1))
	fresh := b.Concat(0, ops.Ints(1), b.Cast(differs, tensor.Int64))
	fresh = b.Op(ops.Slice{}, fresh, ops.Ints(0), count, ops.Ints(0), ops.Ints(1)) // no slices make no run
	starts := flat(b, b.Op(ops.NonZero{}, fresh))
	ends := b.Slice(b.Concat(0, starts, count), 0, 1, toEnd)
	runsSoFar := b.Op(ops.CumSum{}, fresh, ops.Int(0))
	return Groups{Firsts: starts, Inverse: b.Sub(runsSoFar, ops.Int(1)), Counts: b.Sub(ends, starts)}
}

// rowsOf returns a matrix with a row for each slice along an axis.
func rowsOf(b *ops.Builder, x value, axis int) value {
	return b.Op(ops.Flatten{Axis: 1}, b.MoveAxis(x, x.KnownRank(), axis, 0))
}

// orderOfRows returns the indices that sort the rows of a matrix, by each column in turn from the last.
func orderOfRows(b *ops.Builder, rows value) value {
	byColumn := func(c *format.Closure, trip, going value, carried []value) []value {
		order := carried[0]
		column := b.Op(ops.Gather{Axis: 1}, c.Capture(rows), b.Sub(ops.Int(-1), trip))
		reordering := Order(b, take(b, column, order))
		return []value{going, take(b, order, reordering)}
	}
	unsorted := b.UpTo(b.Dim(rows, 0))
	return format.Loop(b, b.Dim(rows, 1), ops.Scalar(tensor.Bool, 1), []value{unsorted}, byColumn)[0]
}
