package graph

import (
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/tensor"
)

// Constant is contents that no run changes. A large one stays in its file, or
// is a recipe over others, until a kernel packs it: so loading holds one copy
// of the weights, and the graph can still read the originals later.
type Constant struct {
	dtype tensor.DType
	dims  []int
	data  *Array
	read  func(dst []byte) error
	// readAt is set if some whole rows can be read alone.
	readAt func(dst []byte, offset int) error
	// Cost counts the reads and operators that one load takes.
	Cost int
}

// Const returns a constant value that borrows a dense array.
func Const(a *Array) *Value {
	v := &Value{Type: a.Type(), Constant: &Constant{dtype: a.DType, dims: a.Dims, data: a}}
	v.Data = a
	return v
}

// Deferred returns a constant value whose bytes read supplies on demand.
func Deferred(dtype tensor.DType, dims []int, cost int, read func(dst []byte) error) *Value {
	return &Value{
		Type:     TensorType(dtype, Dims(dims)...),
		Constant: &Constant{dtype: dtype, dims: dims, read: read, Cost: cost},
	}
}

// Stored is Deferred for bytes that can be read from any offset.
func Stored(dtype tensor.DType, dims []int, readAt func(dst []byte, offset int) error) *Value {
	v := Deferred(dtype, dims, 1, func(dst []byte) error { return readAt(dst, 0) })
	v.Constant.readAt = readAt
	return v
}

// Load returns the contents, which the caller must not change.
func (c *Constant) Load(budget memory.Budget) *Array {
	var fresh []byte
	return c.Borrow(&fresh, budget)
}

// Borrow is Load for contents that are needed only until buffer is used again.
func (c *Constant) Borrow(buffer *[]byte, budget memory.Budget) *Array {
	if c.data != nil {
		return c.data
	}
	a := c.within(buffer, c.dims, budget)
	Check(c.read(a.Bytes))
	return a
}

// BandRows divides the height of every band of [Constant.BorrowRows] but the last.
const BandRows = 64

// BorrowRows is Borrow for a few rows at a time, if the source allows that, and
// otherwise for all at once.
func (c *Constant) BorrowRows(buffer *[]byte, budget memory.Budget, visit func(first int, band *Array)) {
	const bandBytes = 1 << 20
	if c.readAt == nil || len(c.dims) == 0 || c.dtype.Bits() < 8 || Size(c.dims) == 0 {
		visit(0, c.Borrow(buffer, budget))
		return
	}
	rowBytes := ByteSize(c.dtype, c.dims[1:], budget)
	for first, step := 0, max(bandBytes/BandRows/rowBytes, 1)*BandRows; first < c.dims[0]; first += step {
		band := c.within(buffer, append([]int{min(step, c.dims[0]-first)}, c.dims[1:]...), budget)
		Check(c.readAt(band.Bytes, first*rowBytes))
		visit(first, band)
	}
}

func (c *Constant) within(buffer *[]byte, dims []int, budget memory.Budget) *Array {
	size := ByteSize(c.dtype, dims, budget)
	if cap(*buffer) < size {
		*buffer = memory.Raw(size)
	}
	return &Array{DType: c.dtype, Dims: dims, Bytes: (*buffer)[:size]}
}

// ReadInto fills dst with the bytes of the contents.
func (c *Constant) ReadInto(dst []byte) {
	if c.data != nil {
		copy(dst, c.data.Bytes)
		return
	}
	Check(c.read(dst))
}
