package engine

import (
	"sync/atomic"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
)

// filler stands in for an input that is left out and is then full of one number,
// such as a mask. One plan thus serves with the input and without. Inputs are
// never written, so all runs share the longest row of that number yet needed.
type filler struct{ row atomic.Pointer[[]byte] }

func (f *filler) fill(dst, element *graph.Array, dims []int, budget memory.Budget) {
	size := graph.ByteSize(element.DType, dims, budget)
	row := f.row.Load()
	if row == nil || len(*row) < size {
		longer := memory.Raw(size)
		for done := copy(longer, element.Bytes); done < size; {
			done += copy(longer[done:], longer[:done])
		}
		row = &longer
		f.row.Store(row)
	}
	*dst = graph.Array{DType: element.DType, Dims: dims, Bytes: (*row)[:size]}
}
