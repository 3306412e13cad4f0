package graph

import (
	"github.com/skiff/skiff/internal/base/memory"
)

// A BandReader returns the bytes of some rows, which may be in buffer. Several goroutines may call it at once.
type BandReader func(buffer *[]byte, first, rows int) []byte

// Bands returns a reader of a matrix. One that cannot be read in parts is loaded now.
func (c *Constant) Bands(budget memory.Budget) BandReader {
	rowBytes := ByteSize(c.dtype, c.dims[1:], budget)
	if c.readAt == nil {
		whole := c.Load(budget).Bytes
		return func(_ *[]byte, first, rows int) []byte { return whole[first*rowBytes:][:rows*rowBytes] }
	}
	return func(buffer *[]byte, first, rows int) []byte {
		band := c.within(buffer, []int{rows, c.dims[1]}, budget)
		Check(c.readAt(band.Bytes, first*rowBytes))
		return band.Bytes
	}
}

// Stacked returns the constant that has the rows of some matrices in turn. It can be read in bands if they all can.
func Stacked(parts []*Value, budget memory.Budget) *Value {
	if len(parts) == 1 {
		return parts[0]
	}
	first := parts[0].Constant
	dims, cost, banded := []int{0, first.dims[1]}, 0, true
	for _, part := range parts {
		c := part.Constant
		dims[0] += c.dims[0]
		cost += c.Cost
		banded = banded && (c.readAt != nil || c.data != nil)
	}
	readAt := func(dst []byte, offset int) error {
		for _, part := range parts {
			c := part.Constant
			size := ByteSize(c.dtype, c.dims, budget)
			if n := min(size-offset, len(dst)); n > 0 {
				c.readPart(dst[:n], offset, budget)
				dst = dst[n:]
			}
			offset = max(offset-size, 0)
		}
		return nil
	}
	v := Deferred(first.dtype, dims, cost, func(dst []byte) error { return readAt(dst, 0) })
	if banded {
		v.Constant.readAt = readAt
	}
	return v
}

func (c *Constant) readPart(dst []byte, offset int, budget memory.Budget) {
	if c.readAt != nil {
		Check(c.readAt(dst, offset))
	} else {
		copy(dst, c.Load(budget).Bytes[offset:])
	}
}
