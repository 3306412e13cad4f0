package exec

import (
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// keptRows are the most for which an expert keeps its frame. A model has thousands of experts,
// and for more rows a new frame costs little beside their products.
const keptRows = 4

// runMixture runs each expert once, on the rows that chose it.
func (r *control) runMixture(c *ops.Call) {
	choices, weights := memory.Cast[int64](c.In[1].Bytes), c.In[2].Floats()
	chosen, width := c.In[1].Dims[1], c.In[0].Dims[1]
	x, y := c.In[0].Floats(), c.Out[0].Floats()
	// picks has, for each expert, its places among the choices.
	picks := make([][]int, len(r.plans))
	for at, expert := range choices {
		if expert < 0 || expert >= int64(len(picks)) {
			graph.Failf("%s", ops.UnknownID(expert, int64(len(picks))))
		}
		picks[expert] = append(picks[expert], at)
	}
	clear(y)
	for expert, places := range picks {
		if len(places) == 0 {
			continue
		}
		rows := graph.NewArray(tensor.Float32, []int{len(places), width}, c.Budget)
		for i, at := range places {
			copy(rows.Floats()[i*width:], x[at/chosen*width:][:width])
		}
		results := r.runExpert(c, expert, rows)
		for i, at := range places {
			sums, weight := y[at/chosen*width:][:width], weights[at]
			for j, result := range results[i*width:][:width] {
				sums[j] += weight * result
			}
		}
	}
}

func (r *control) runExpert(c *ops.Call, expert int, rows graph.Array) []float32 {
	f := r.frame(c, expert)
	f.In[0] = rows
	clear(f.Out)
	f.runInside(rows.Footprint())
	result := f.Out[0]
	if result.DType != rows.DType || !slices.Equal(result.Dims, rows.Dims) {
		graph.Failf("expert %d makes %v of %v", expert, result.Type(), rows.Type())
	}
	if rows.Dims[0] <= keptRows {
		r.frames[expert] = f.rest()
	} else {
		f.Close()
		r.frames[expert] = nil
	}
	return result.Floats()
}
