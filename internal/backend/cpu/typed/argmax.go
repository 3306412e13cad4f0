package typed

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// ArgMax returns the kernel of an [ops.ArgMax].
func ArgMax(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	return runners[ops.ArgMax]{
		newArgMax[float32], newArgMax[float64], newArgMax[int8], newArgMax[int16], newArgMax[int32], newArgMax[int64],
		newArgMax[uint8], newArgMax[uint16], newArgMax[uint32], newArgMax[uint64],
	}.kernel("arg-max", n.Op.(ops.ArgMax), n.In[0].DType)
}

type argMax[T simd.Number] struct {
	ops.ArgMax
	lines
	x    []T
	y    []int64
	best work.PerWorker[T]
}

func newArgMax[T simd.Number](op ops.ArgMax) backend.Runner { return &argMax[T]{ArgMax: op} }

func (r *argMax[T]) Bind(c *ops.Call) {
	r.lines = linesOf(c.In[0], r.Axis)
	r.shareBands(c.Workspace)
}

func (r *argMax[T]) Run(c *ops.Call) {
	r.x, r.y = elements[T](c.In[0]), elements[int64](c.Out[0])
	r.best = work.NewPerWorker[T](c.Workspace, min(r.inner, band))
	c.Team.For(r.parts, r)
}

// searchedRow is the length from which a row repays two passes of vectors.
const searchedRow = 24

func (r *argMax[T]) Do(worker, part int) {
	best := r.best.Of(worker)
	first, end := parallel.Share(r.units, r.parts, part)
	for unit := first; unit < end; unit++ {
		switch {
		case r.inner > 1:
			matrix, col, cols := r.bandAt(unit)
			r.scanColumns(r.y[matrix*r.inner+col:][:cols], r.x[matrix*r.length*r.inner+col:], best[:cols])
		case r.length < searchedRow:
			r.y[unit] = int64(r.scanRow(r.x[unit*r.length:][:r.length]))
		default:
			r.y[unit] = int64(r.searchRow(r.x[unit*r.length:][:r.length], best))
		}
	}
}

// beats reports whether x takes the place of the best of the elements before it.
func (r *argMax[T]) beats(x, best T) bool {
	switch {
	case x < best:
		return r.Least
	case x > best:
		return !r.Least
	case isNaN(x) != isNaN(best):
		return isNaN(x)
	}
	return r.Last
}

func (r *argMax[T]) scanRow(row []T) (at int) {
	best := row[0]
	for i, x := range row {
		if r.beats(x, best) {
			at, best = i, x
		}
	}
	return at
}

// searchRow finds the best piece of a row by its extreme, and then looks for that within it.
func (r *argMax[T]) searchRow(row, room []T) int {
	const piece = 2048
	start, best := 0, row[0]
	for next := 0; next < len(row); next += piece {
		if x := extreme(row[next:min(next+piece, len(row))], r.Least, room); r.beats(x, best) {
			start, best = next, x
		}
	}
	row = row[start:min(start+piece, len(row))]
	if r.Last || isNaN(best) {
		return start + r.scanRow(row)
	}
	return start + simd.Skip(row, worseSide(r.Least), best)
}

func (r *argMax[T]) scanColumns(y []int64, x, best []T) {
	clear(y)
	copy(best, x)
	least := r.Least
	for i := 1; i < r.length; i++ {
		for col, value := range x[i*r.inner:][:len(best)] {
			loses := !least && value < best[col] || least && value > best[col]
			if !loses && r.beats(value, best[col]) {
				y[col], best[col] = int64(i), value
			}
		}
	}
}
