package cpu

import (
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
)

// convert fills the block y from x. One of them is floats, and the other is not.
// Neither is a Scalar, since a chain converts only values of its own shape.
func convert(y, x *operand, scale, zero float32, rows, cols int) {
	floats, codes := x, y
	if x.bytes != nil {
		floats, codes = y, x
	}
	c := simd.Conversion{
		Format: block.Formats[codes.dtype], Rows: rows, Cols: cols, Scale: scale, Zero: zero,
		Floats: floats.Data, FloatStride: floats.Stride, Codes: codes.bytes,
		CodeStride: codes.Stride * codes.dtype.Bits() / 8,
	}
	if x.Stride == cols && y.Stride == cols {
		c.Rows, c.Cols = 1, rows*cols
	}
	if codes == y {
		k := simd.Narrow{Conversion: c}
		k.Run()
		return
	}
	k := simd.Widen{Conversion: c}
	k.Run()
}
