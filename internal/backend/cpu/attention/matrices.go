package attention

import (
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/graph"
)

// matrices is an operand whose last two axes are a matrix, and whose others are a batch.
type matrices struct {
	data   []float32
	batch  []int // strides
	stride int
}

func (m *matrices) measure(a *graph.Array, batchRank int) {
	m.batch, m.stride = block.MatrixStrides(a, batchRank)
}

// at returns the data from a row of one matrix on, given the dimensions of the batch.
func (m *matrices) at(batch []int, matrix, row int) []float32 {
	start := block.BatchOffset(matrix, batch, m.batch) + row*m.stride
	return m.data[min(start, len(m.data)):]
}
