package graph

import (
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/tensor"
)

// EachRow shows visit the rows of a matrix of floats, as float32.
func (c *Constant) EachRow(budget memory.Budget, visit func(index int, row []float32)) {
	var buffer []byte
	row := make([]float32, c.dims[1])
	rowBytes := ByteSize(c.dtype, c.dims[1:], budget)
	c.BorrowRows(&buffer, budget, func(first int, band *Array) {
		for i := range band.Dims[0] {
			widenFloats(row, c.dtype, band.Bytes[i*rowBytes:][:rowBytes])
			visit(first+i, row)
		}
	})
}

// MapRows returns a float32 constant, whose rows change makes of those of a matrix of floats.
// It can be read in bands if the matrix can.
func (c *Constant) MapRows(budget memory.Budget, change func(index int, row []float32)) *Value {
	width := c.dims[1]
	rowBytes := ByteSize(c.dtype, c.dims[1:], budget)
	readAt := func(dst []byte, offset int) error {
		floats, first := memory.Cast[float32](dst), offset/(4*width)
		source, err := c.bytesAt(first*rowBytes, len(floats)/width*rowBytes, budget)
		if err != nil {
			return err
		}
		widenFloats(floats, c.dtype, source)
		for i := range len(floats) / width {
			change(first+i, floats[i*width:][:width])
		}
		return nil
	}
	v := Deferred(tensor.Float32, c.dims, c.Cost+1, func(dst []byte) error { return readAt(dst, 0) })
	if c.readAt != nil || c.data != nil {
		v.Constant.readAt = readAt
	}
	return v
}

func (c *Constant) bytesAt(offset, size int, budget memory.Budget) ([]byte, error) {
	if c.readAt == nil {
		return c.Load(budget).Bytes[offset:][:size], nil
	}
	part := memory.Raw(size)
	return part, c.readAt(part, offset)
}
