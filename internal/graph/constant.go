package graph

import (
	"github.com/skiff/skiff/internal/memory"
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
	size := ByteSize(c.dtype, c.dims, budget)
	if cap(*buffer) < size {
		*buffer = memory.Raw(size)
	}
	a := &Array{DType: c.dtype, Dims: c.dims, Bytes: (*buffer)[:size]}
	Check(c.read(a.Bytes))
	return a
}

// ReadInto fills dst with the bytes of the contents.
func (c *Constant) ReadInto(dst []byte) {
	if c.data != nil {
		copy(dst, c.data.Bytes)
		return
	}
	Check(c.read(dst))
}
