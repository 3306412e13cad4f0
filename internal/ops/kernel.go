package ops

import (
	"reflect"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Runner computes one step, for one run at a time.
type Runner interface {
	// Bind is called whenever shapes may have changed. The arrays of c have
	// their dimensions and strides, but no memory yet.
	Bind(c *Call)
	// Run writes every element of the outputs, and allocates nothing. It is not
	// called if they are all empty.
	Run(c *Call)
}

// Access is how far from dense an array may be for a kernel.
type Access uint8

const (
	// Dense is row-major with no gaps.
	Dense Access = iota
	// Pitched allows one gap after each run of the last axis.
	Pitched
	// Strided allows any strides that are not negative, if the last is 1.
	Strided
	// Packed is for a constant that the kernel has its own copy of. The array
	// has dimensions, and no memory.
	Packed
)

// Kernel is a way to compute one node, shared by all runs.
type Kernel struct {
	Name string
	New  func() Runner
	// Reads has an entry for each input, or stops short of those that are Dense.
	Reads  []Access
	Writes Access
	// InPlace allows the output to be the very memory of any input.
	InPlace bool
	// Settings lists the inputs that a device's kernel reads in host memory.
	Settings []int
}

// Access returns what the kernel can take as one input.
func (k *Kernel) Access(input int) Access {
	if input < len(k.Reads) {
		return k.Reads[input]
	}
	return Dense
}

// Setup is what the kernels of one plan share while they are made.
type Setup struct {
	Place     device.Place
	Precision device.Precision
	Budget    memory.Budget

	staging []byte
	packed  map[packKey]any
	remote  []*tensor.Tensor
}

type packKey struct {
	constant *graph.Constant
	form     any
}

// Pack returns what pack makes of a constant, with [Setup.Borrow] or
// [Setup.BorrowRows]. Nodes that ask for the same constant and form, which must be
// comparable, share the result.
func Pack[T any](s *Setup, v Value, form any, pack func() T) T {
	key := packKey{v.Constant, form}
	if s.packed == nil {
		s.packed = map[packKey]any{}
	}
	if _, ok := s.packed[key]; !ok {
		s.packed[key] = pack()
	}
	return s.packed[key].(T)
}

// Load returns the contents of a constant, shared by all nodes that ask.
func (s *Setup) Load(v Value) *graph.Array {
	return Pack(s, v, nil, func() *graph.Array { return v.Constant.Load(s.Budget) })
}

// LoadRemote is Load, into the place's memory.
func (s *Setup) LoadRemote(v Value) *graph.Array {
	return Pack(s, v, s.Place, func() *graph.Array { return s.Upload(s.Borrow(v)) })
}

// Upload returns a copy of an array in the place's memory, which lasts until Release.
func (s *Setup) Upload(a *graph.Array) *graph.Array {
	moved := a.To(s.Place)
	s.remote = append(s.remote, moved.Remote.Owner)
	return &moved
}

// Finish lets go of all that only the making of kernels needs.
func (s *Setup) Finish() { s.staging, s.packed = nil, nil }

// Release hands back what was uploaded.
func (s *Setup) Release() {
	for _, t := range s.remote {
		t.Release()
	}
}

// Borrow returns the contents of a constant, until the next is borrowed.
func (s *Setup) Borrow(v Value) *graph.Array { return v.Constant.Borrow(&s.staging, s.Budget) }

// BorrowRows is Borrow in bands, which keeps a huge matrix from being held twice.
func (s *Setup) BorrowRows(v Value, visit func(first int, band *graph.Array)) {
	v.Constant.BorrowRows(&s.staging, s.Budget, visit)
}

// Factory returns a kernel for a node, or nil if it has none that fits.
type Factory func(n *graph.Node, s *Setup) *Kernel

type kernelKey struct {
	op    reflect.Type
	kind  device.Kind
	dtype tensor.DType
}

var (
	kernels = map[kernelKey]Factory{}
	// Copiers make the region kernel of each kind of device that has one.
	Copiers = map[device.Kind]func() Copier{}
)

// Register adds a kernel for the operators of type T whose first output has an
// element type, or has any if that is Invalid. It is for init functions.
func Register[T graph.Op](kind device.Kind, dtype tensor.DType, factory Factory) {
	kernels[kernelKey{reflect.TypeFor[T](), kind, dtype}] = factory
}

// Tuned returns the kernel that a kind of device has for a node, or nil.
func Tuned(n *graph.Node, kind device.Kind, s *Setup) *Kernel {
	for _, dtype := range [...]tensor.DType{n.Out[0].DType, tensor.Invalid} {
		if factory, ok := kernels[kernelKey{reflect.TypeOf(n.Op), kind, dtype}]; ok {
			if k := factory(n, s); k != nil {
				return k
			}
		}
	}
	return nil
}
