package exec

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// LiveValues returns, by slot, a dense copy of each value that the steps up to one have made and a later step reads.
func (f *Frame) LiveValues(step int) map[int][]byte {
	live := map[int][]byte{}
	for _, later := range f.plan.steps[step+1:] {
		for _, slot := range later.in {
			v := &f.values[slot]
			if f.plan.slots[slot].producer > step || later.measures || v.width() == 0 || len(v.Bytes) == 0 {
				continue
			}
			dense := graph.NewArray(v.DType, v.Dims, f.workspace.Budget)
			region := ops.ViewOf(&v.Array).Into(ops.ViewOf(&dense))
			region.Copy(&dense, &v.Array)
			live[slot] = dense.Bytes
		}
	}
	return live
}
