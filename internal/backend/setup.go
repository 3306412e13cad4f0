package backend

import (
	"sync/atomic"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Setup is what the kernels of some plans share while they are made. Plans that are
// made with one Setup hold each packed constant once between them.
type Setup struct {
	Place   device.Place
	Budget  memory.Budget
	Threads int
	Shortcuts

	staging []byte
	// slab is what is left of the last that weights were cut from, and cut their sum.
	slab    []byte
	cut     int
	packed  map[packKey]any
	remote  []*tensor.Tensor
	holders atomic.Int32
}

// Shortcuts are the ways to compute in float32 that round more than the plain one.
type Shortcuts struct {
	// Winograd allows fewer multiplications for a 3×3 convolution.
	Winograd bool
	// SplitFactors and HalfFactors are for attention, and for products of two values that are not
	// constants. They allow each factor to be held as the sum of two bfloat16, or in 16 bits alone.
	SplitFactors, HalfFactors bool
}

// ShortcutsAt returns those that a precision allows. Products by constant weights
// are chosen for one at a time, by the compiler.
func ShortcutsAt(precision device.Precision) Shortcuts {
	withinTolerance := precision != device.High
	return Shortcuts{Winograd: withinTolerance, SplitFactors: withinTolerance, HalfFactors: precision == device.Low}
}

type packKey struct {
	constant *graph.Constant
	form     any
}

// Pack returns what pack makes of a constant, with [Setup.Borrow] or
// [Setup.BorrowRows]. Nodes that ask for the same constant and form, which must be
// comparable, share the result.
func Pack[T any](s *Setup, v *graph.Value, form any, pack func() T) T {
	key := packKey{v.Constant, form}
	if s.packed == nil {
		s.packed = map[packKey]any{}
	}
	if _, ok := s.packed[key]; !ok {
		s.packed[key] = pack()
	}
	return s.packed[key].(T)
}

// Allocate returns aligned memory with unspecified contents, for packed weights. Those of a large model are
// cut from slabs, since a matrix that is smaller than a huge page would not get one.
func (s *Setup) Allocate(size int) []byte {
	const largestSlab, piecesPerSlab = 32 << 20, 4
	size = graph.ByteSize(tensor.Uint8, []int{size}, s.Budget)
	room := memory.RoundUp(size)
	s.cut += room
	if room > len(s.slab) {
		slabSize := min(s.cut/2, largestSlab)
		if room > slabSize/piecesPerSlab {
			return memory.Raw(size)
		}
		s.slab = memory.Raw(slabSize)
	}
	piece := s.slab[:size:size]
	s.slab = s.slab[room:]
	return piece
}

// Workers returns how many [Setup.InParallel] may have.
func (s *Setup) Workers() int { return max(s.Threads, 1) }

// InParallel does some parts of the packing of one constant. No two calls at once have the same worker.
func (s *Setup) InParallel(parts int, do func(worker, part int)) {
	team := parallel.NewTeam(s.Threads)
	team.Begin()
	defer team.End()
	team.For(parts, parallel.Func(do))
}

// Borrow returns the contents of a constant, until the next is borrowed.
func (s *Setup) Borrow(v *graph.Value) *graph.Array { return v.Constant.Borrow(&s.staging, s.Budget) }

// BorrowRows is Borrow in bands, which keeps a huge matrix from being held twice.
func (s *Setup) BorrowRows(v *graph.Value, visit func(first int, band *graph.Array)) {
	v.Constant.BorrowRows(&s.staging, s.Budget, visit)
}

// Load returns the contents of a constant, shared by all nodes that ask.
func (s *Setup) Load(v *graph.Value) *graph.Array {
	return Pack(s, v, nil, func() *graph.Array { return v.Constant.Load(s.Budget) })
}

// LoadRemote is Load, into the place's memory.
func (s *Setup) LoadRemote(v *graph.Value) *graph.Array {
	return Pack(s, v, s.Place, func() *graph.Array { return s.Upload(s.Borrow(v)) })
}

// Upload returns a copy of an array in the place's memory, which lasts until the last Release.
func (s *Setup) Upload(a *graph.Array) *graph.Array {
	moved := a.To(s.Place)
	s.remote = append(s.remote, moved.Remote.Owner)
	return &moved
}

// Finish lets go of all that only the making of kernels needs.
func (s *Setup) Finish() {
	s.staging, s.slab = nil, nil
	s.packed = nil
}

// Hold keeps what was uploaded until a matching Release.
func (s *Setup) Hold() { s.holders.Add(1) }

// Release hands back what was uploaded, unless another holder needs it.
func (s *Setup) Release() {
	if s.holders.Add(-1) > 0 {
		return
	}
	for _, t := range s.remote {
		t.Release()
	}
}
