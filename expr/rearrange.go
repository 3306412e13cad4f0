package expr

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Roll moves the elements of an axis on by shift places, and those that fall off the end to its start.
func Roll(x *Var, shift, axis int) *Var {
	return compose("Roll", func(b *ops.Builder, in []value) value {
		x := in[0]
		axis := graph.Axis(axis, rankOf(x))
		length := b.Dim(x, axis)
		cut := b.Sub(length, b.Op(ops.Mod, ops.Ints(shift), b.Op(ops.Max, length, ops.Ints(1))))
		if known := x.Dims[axis]; known.IsConst() {
			n := max(known.Int(), 1)
			cut = ops.Ints(n - (shift%n+n)%n)
		}
		head := b.Op(ops.Slice{}, x, ops.Ints(0), cut, ops.Ints(axis), ops.Ints(1))
		tail := b.Op(ops.Slice{}, x, cut, ops.Ints(End), ops.Ints(axis), ops.Ints(1))
		return b.ReshapeTo(b.Concat(axis, tail, head), b.Shape(x))
	}, x).along(axis).keepingAxes().result()
}

// Repeat has each element of an axis some times in a row: 1 1 2 2 3 3. [Tile] repeats the whole axis.
func Repeat(x *Var, times, axis int) *Var {
	if times < 0 {
		panic(misuse("Repeat", "the count %d is negative", times))
	}
	return compose("Repeat", func(b *ops.Builder, in []value) value {
		x, rank := in[0], rankOf(in[0])
		axis := graph.Axis(axis, rank)
		counts := slices.Repeat([]int{1}, rank+1)
		counts[axis+1] = times
		copies := b.Op(ops.Tile{}, b.Unsqueeze(x, axis+1), ops.Ints(counts...))
		return b.ReshapeTo(copies, b.Dims(x, 0, axis), b.Mul(b.Dim(x, axis), ops.Ints(times)), b.Dims(x, axis+1, rank))
	}, x).along(axis).keepingAxes().result()
}

// Diagonal returns that of each matrix in the last two axes. A positive offset gives one above the main diagonal.
func Diagonal(x *Var, offset int) *Var {
	return compose("Diagonal", func(b *ops.Builder, in []value) value {
		rank := needMatrices(in[0])
		corner := b.Slice(b.Slice(in[0], -2, max(-offset, 0), End), -1, max(offset, 0), End)
		rows, columns := b.Dim(corner, rank-2), b.Dim(corner, rank-1)
		flat := b.ReshapeTo(corner, b.Dims(corner, 0, rank-2), b.Mul(rows, columns))
		places := b.Mul(b.UpTo(b.Op(ops.Min, rows, columns)), b.Add(columns, ops.Ints(1)))
		return b.Op(ops.Gather{Axis: -1}, flat, places)
	}, x).result()
}

// Diag undoes [Diagonal]: it makes a square matrix of each list in the last axis, with zeros elsewhere.
func Diag(x *Var) *Var {
	return compose("Diag", func(b *ops.Builder, in []value) value {
		graph.Axis(-1, rankOf(in[0]))
		places := b.UpTo(b.Dim(in[0], -1))
		isDiagonal := b.Op(ops.Equal, b.Unsqueeze(places, 1), places)
		return b.Where(isDiagonal, b.Unsqueeze(in[0], -1), ops.Like(in[0], 0))
	}, x).result()
}

// Triu keeps the upper triangle of each matrix in the last two axes, from the [Diagonal] at an offset on.
// The rest becomes zero.
func Triu(x *Var, offset int) *Var { return triangle("Triu", x, offset, true) }

// Tril is [Triu] for the lower triangle.
func Tril(x *Var, offset int) *Var { return triangle("Tril", x, offset, false) }

func triangle(name string, x *Var, offset int, upper bool) *Var {
	return compose(name, func(b *ops.Builder, in []value) value {
		needMatrices(in[0])
		return b.Triangle(in[0], ops.Int(offset), upper)
	}, x).along().keepingAxes().result()
}

func needMatrices(x value) (rank int) {
	if rankOf(x) < 2 {
		graph.Failf("want at least 2 dimensions, got %v", x.Type)
	}
	return x.Rank()
}
