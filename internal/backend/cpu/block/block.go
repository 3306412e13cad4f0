// Package block copies and computes on rows of floats that lie some stride apart.
package block

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// AllStrided is the Reads of a kernel that takes any strides in all its inputs.
var AllStrided = slices.Repeat([]ops.Access{ops.Strided}, 128)

// Formats has the format of each element type that package simd converts.
var Formats = [...]simd.Format{
	tensor.Uint8: simd.Uint8, tensor.Int8: simd.Int8, tensor.Float16: simd.Float16, tensor.BFloat16: simd.BFloat16,
}

// Folds has the kernel of each reduction that has one.
var Folds = map[ops.Reduction]simd.Fold{
	ops.Sum: simd.FoldSum, ops.Mean: simd.FoldSum, ops.Maximum: simd.FoldMax, ops.Minimum: simd.FoldMin,
}

// From is s[at:], or nil for a nil s.
func From(s []float32, at int) []float32 {
	if s == nil {
		return nil
	}
	return s[at:]
}

// Width returns the length of an array's last axis.
func Width(a *graph.Array) int { return a.Dims[len(a.Dims)-1] }

// MatrixStrides returns the strides of an operand's batch axes and of its rows.
func MatrixStrides(a *graph.Array, batchRank int) (batch []int, row int) {
	v := ops.ViewOf(a)
	if len(v.Dims) < 2 {
		return make([]int, batchRank), 0
	}
	strides := v.BroadcastStrides(batchRank + 2)
	return strides[:batchRank], strides[batchRank]
}

// BatchOffset returns where one of the matrices of a batch starts, given the
// strides that the batch's axes have.
func BatchOffset(index int, batch, strides []int) (offset int) {
	for i := len(batch) - 1; i >= 0; i-- {
		offset += index % batch[i] * strides[i]
		index /= batch[i]
	}
	return offset
}

// Copy copies some rows.
func Copy(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	if rows == 1 || dstStride == cols && srcStride == cols {
		copy(dst[:rows*cols], src)
		return
	}
	k := simd.Unary{Fn: simd.Copy, Rows: rows, Cols: cols, X: src, XStride: srcStride, Y: dst, YStride: dstStride}
	k.Run()
}

// transposeSide is the side of a square that is transposed within the cache.
const transposeSide = 64

// Transpose makes the rows of src, which has some rows and columns, the columns of dst.
func Transpose(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	if rows == 0 || cols == 0 {
		return
	}
	height := min(rows, max(transposeSide, transposeSide*transposeSide/cols))
	width := transposeSide * transposeSide / min(height, transposeSide)
	for col := 0; col < cols; col += width {
		for row := 0; row < rows; row += height {
			k := simd.Transpose{
				Rows: min(height, rows-row), Cols: min(width, cols-col),
				X: src[row*srcStride+col:], XStride: srcStride, Y: dst[col*dstStride+row:], YStride: dstStride,
			}
			k.Run()
		}
	}
}
