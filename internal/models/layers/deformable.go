package layers

import (
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Samples are the points that deformable attention reads. Each field is [batch, queries, heads, points],
// and the points are shared equally among the grids, in order.
type Samples struct {
	X, Y    Value // from 0 to 1 across a grid, beyond which are zeros
	Weights Value
	// Nearest reads one cell for a point, and never beyond the grid, in place of the four about it.
	Nearest bool
}

// tap is a row or a column that a point reads, and its share of the point.
type tap struct{ index, share Value }

// SumSamples gives each query's weighted samples, with the heads joined. The values are
// [batch, cells, heads, depth], and hold the cells of some grids end to end.
func (m Module) SumSamples(values Value, grids []Value, s Samples) Value {
	heads, depth := headsOf(values), Width(values)
	var heights, widths, starts []Value
	start := ops.Ints(0)
	for _, grid := range grids {
		for range Width(s.X) / len(grids) {
			heights = append(heights, m.Dim(grid, 1))
			widths = append(widths, m.Dim(grid, 2))
			starts = append(starts, start)
		}
		start = m.Add(start, m.Mul(m.Dim(grid, 1), m.Dim(grid, 2)))
	}
	height, width, first := m.Concat(0, heights...), m.Concat(0, widths...), m.Concat(0, starts...)

	var cells, weights []Value
	columns := m.taps(s.X, width, s.Nearest)
	for _, row := range m.taps(s.Y, height, s.Nearest) {
		rowStart := m.Add(m.Mul(row.index, width), first)
		rowWeight := m.Mul(s.Weights, row.share)
		for _, column := range columns {
			cells = append(cells, m.Add(rowStart, column.index))
			weights = append(weights, m.Mul(rowWeight, column.share))
		}
	}
	head := m.Unsqueeze(ops.Ints(ops.Sequence(heads)...), 1)
	places := m.Add(m.Mul(m.Concat(3, cells...), ops.Int(heads)), head)
	vectors := m.ReshapeTo(values, m.Dim(values, 0), m.Mul(m.Dim(values, 1), ops.Int(heads)), ops.Ints(depth))
	read := m.Op(ops.GatherND{Batch: 1}, vectors, m.Unsqueeze(places, 4))
	sums := m.Op(ops.MatMul{}, m.Unsqueeze(m.Concat(3, weights...), 3), read)
	return m.reshapeLast(sums, 3, heads*depth)
}

// taps returns what points read along an axis, whose length is given for each point.
func (m Module) taps(at, lengths Value, nearest bool) []tap {
	zero, half, one := ops.Like(at, 0), ops.Like(at, 0.5), ops.Like(at, 1)
	length := m.Cast(lengths, at.DType)
	confined := func(x Value) Value { return m.Op(ops.Min, m.Op(ops.Max, x, zero), m.Sub(length, one)) }
	scaled := m.Mul(at, length)
	if nearest {
		index := confined(m.Apply(ops.Floor, m.Add(scaled, half)))
		return []tap{{m.Cast(index, tensor.Int64), one}}
	}
	tapAt := func(index, share Value) tap {
		inside := confined(index)
		return tap{m.Cast(inside, tensor.Int64), m.Where(m.Op(ops.Equal, inside, index), share, zero)}
	}
	exact := m.Sub(scaled, half) // a cell's centre is a whole number
	before := m.Apply(ops.Floor, exact)
	past := m.Sub(exact, before)
	return []tap{tapAt(before, m.Sub(one, past)), tapAt(m.Add(before, one), past)}
}
