package typed

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// CumSum returns the kernel of an [ops.CumSum]. Float32 is summed in float64, as in its definition.
func CumSum(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	if n.In[0].DType == tensor.Bool {
		return nil
	}
	return runners[ops.CumSum]{
		newCumSum[float32, float64], newCumSum[float64, float64],
		newCumSum[int8, int8], newCumSum[int16, int16], newCumSum[int32, int32], newCumSum[int64, int64],
		newCumSum[int8, int8], newCumSum[int16, int16], newCumSum[int32, int32], newCumSum[int64, int64],
	}.kernel("cumulative sum", n.Op.(ops.CumSum), n.In[0].DType)
}

type cumSum[T, Sum simd.Number] struct {
	ops.CumSum
	lines
	x, y []T
	sums work.PerWorker[Sum]
}

func newCumSum[T, Sum simd.Number](op ops.CumSum) backend.Runner { return &cumSum[T, Sum]{CumSum: op} }

func (*cumSum[T, Sum]) Bind(*ops.Call) {}

func (r *cumSum[T, Sum]) Run(c *ops.Call) {
	r.lines = linesOf(c.In[0], r.Axis(c))
	r.shareBands(c.Workspace)
	r.x, r.y = elements[T](c.In[0]), elements[T](c.Out[0])
	r.sums = work.NewPerWorker[Sum](c.Workspace, min(r.inner, band))
	c.Team.For(r.parts, r)
}

func (r *cumSum[T, Sum]) Do(worker, part int) {
	for unit, end := parallel.Share(r.units, r.parts, part); unit < end; unit++ {
		matrix, col, cols := r.bandAt(unit)
		start := matrix*r.length*r.inner + col
		if r.inner == 1 {
			r.sumRow(r.y[start:][:r.length], r.x[start:][:r.length])
		} else {
			r.sumColumns(r.y[start:], r.x[start:], r.sums.Of(worker)[:cols])
		}
	}
}

func (r *cumSum[T, Sum]) sumRow(y, x []T) {
	if r.Exclusive && r.Reverse {
		y[len(y)-1] = 0
		x = x[1:]
	} else if r.Exclusive {
		y[0] = 0
		y, x = y[1:], x[:len(x)-1]
	}
	y = y[:len(x)]
	var sum Sum
	if r.Reverse {
		for i := len(x) - 1; i >= 0; i-- {
			sum += Sum(x[i])
			y[i] = T(sum)
		}
		return
	}
	for i, term := range x {
		sum += Sum(term)
		y[i] = T(sum)
	}
}

func (r *cumSum[T, Sum]) sumColumns(y, x []T, sums []Sum) {
	clear(sums)
	for i := range r.length {
		at := generic.Pick(r.Reverse, r.length-1-i, i) * r.inner
		results, terms := y[at:][:len(sums)], x[at:][:len(sums)]
		if r.Exclusive {
			for col, term := range terms {
				results[col] = T(sums[col])
				sums[col] += Sum(term)
			}
			continue
		}
		for col, term := range terms {
			sum := sums[col] + Sum(term)
			sums[col], results[col] = sum, T(sum)
		}
	}
}
