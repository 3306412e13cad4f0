package typed

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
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

// searchedRow is the length from which a row repays vectors.
const searchedRow = 16

func (r *argMax[T]) Do(worker, part int) {
	first, end := parallel.Share(r.units, r.parts, part)
	if r.inner == 1 && r.length >= searchedRow {
		r.searchRows(first, end, r.best.Of(worker))
		return
	}
	for unit := first; unit < end; unit++ {
		if r.inner == 1 {
			r.y[unit] = int64(r.scanRow(r.x[unit*r.length:][:r.length]))
			continue
		}
		matrix, col, cols := r.bandAt(unit)
		r.scanColumns(r.y[matrix*r.inner+col:][:cols], r.x[matrix*r.length*r.inner+col:], r.best.Of(worker)[:cols])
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

// searchRows gives the kernel many short rows at a time, or a piece of a long one.
func (r *argMax[T]) searchRows(first, end int, room []T) {
	var found [64]int32
	k := simd.Best{Fn: generic.Pick(r.Least, ops.Min, ops.Max), Type: tensor.DTypeOf[T](), Y: found[:]}
	for row := first; row < end; row += k.Rows {
		k.Rows = min(end-row, len(found), max(work.BlockFloats/r.length, 1))
		for start := 0; start < r.length; start += k.Cols {
			k.Cols, k.X = min(r.length-start, work.BlockFloats), memory.Cast[byte](r.x[row*r.length+start:])
			k.Run()
			for i, at := range found[:k.Rows] {
				x, best := r.x[(row+i)*r.length:], &r.y[row+i]
				if at < 0 || r.Last {
					at = int32(r.search(x[start:][:k.Cols], room))
				}
				if start == 0 || r.beats(x[start+int(at)], x[*best]) {
					*best = int64(start + int(at))
				}
			}
		}
	}
}

// search is for what that kernel leaves: it finds the extreme, and then looks for it.
func (r *argMax[T]) search(row, room []T) int {
	best := extreme(row, r.Least, room)
	if r.Last || isNaN(best) {
		return r.scanRow(row)
	}
	return simd.Skip(row, worseSide(r.Least), best)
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
