package tensor

import (
	"fmt"
	"math/bits"
	"sync"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
)

// Allocator supplies host memory. It must be safe for concurrent use.
type Allocator interface {
	// Allocate returns that many zero bytes, aligned for any element type.
	Allocate(bytes int) ([]byte, error)
	// Free takes back a block that Allocate returned.
	Free(block []byte)
}

// Alloc returns a new tensor of zeros on the CPU. Strings always come from
// the collector.
func Alloc(allocator Allocator, meta Meta) (_ *Tensor, err error) {
	defer memory.Catch(&err)
	size, err := meta.ByteSize()
	if err != nil {
		return nil, err
	}
	meta.LoD = meta.LoD.clone()
	t := &Tensor{meta: meta, place: device.CPU}
	if meta.DType == String {
		if err := memory.DefaultBudget().Check(size); err != nil {
			return nil, fmt.Errorf("%v %w", meta, err)
		}
		t.strings = memory.Make[string](meta.Shape.Size())
		return t, nil
	}
	block, err := allocator.Allocate(size)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", meta, err)
	}
	if len(block) != size || size > 0 && memory.Address(block)%8 != 0 {
		return nil, fmt.Errorf("%v: the allocator did not return %d aligned bytes", meta, size)
	}
	t.bytes = block[:size:size]
	if allocator != DefaultAllocator() {
		t.lease = &lease{free: func() { allocator.Free(block) }}
	}
	return t, nil
}

// DefaultAllocator returns memory aligned to 64 bytes, which the collector
// frees. It refuses a block that is too large for the machine.
func DefaultAllocator() Allocator { return collected{} }

type collected struct{}

func (collected) Allocate(bytes int) (_ []byte, err error) {
	defer memory.Catch(&err)
	if err := memory.DefaultBudget().Check(bytes); err != nil {
		return nil, err
	}
	return memory.Zeroed(bytes), nil
}

func (collected) Free([]byte) {}

// Pool is an Allocator that reuses the memory of released tensors. Memory that
// is never released goes to the collector. The zero Pool is ready to use.
type Pool struct {
	mu    sync.Mutex
	idle  map[int][][]byte // by capacity
	stats PoolStats
}

// PoolStats is a Pool's use, in bytes unless said otherwise.
type PoolStats struct {
	InUse int // handed out and not released
	Peak  int // the most that was in use at once
	Idle  int // kept for reuse

	Allocations int // calls of Allocate
	Reuses      int // those that took idle memory
}

// Allocate implements [Allocator].
func (p *Pool) Allocate(bytes int) ([]byte, error) {
	if err := memory.DefaultBudget().Check(bytes); err != nil {
		return nil, err
	}
	capacity := sizeClass(bytes)
	block := p.take(capacity)
	if block == nil {
		return p.grow(capacity, bytes)
	}
	clear(block[:bytes])
	return block[:bytes], nil
}

func (p *Pool) grow(capacity, bytes int) (block []byte, err error) {
	defer func() {
		if err != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.stats.InUse -= capacity
		}
	}()
	defer memory.Catch(&err)
	return memory.Zeroed(capacity)[:bytes], nil
}

func (p *Pool) take(capacity int) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats.Allocations++
	p.stats.InUse += capacity
	p.stats.Peak = max(p.stats.Peak, p.stats.InUse)
	blocks := p.idle[capacity]
	if len(blocks) == 0 {
		return nil
	}
	last := len(blocks) - 1
	block := blocks[last]
	blocks[last] = nil
	p.idle[capacity] = blocks[:last]
	p.stats.Idle -= capacity
	p.stats.Reuses++
	return block
}

// Free implements [Allocator].
func (p *Pool) Free(block []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle == nil {
		p.idle = map[int][][]byte{}
	}
	p.idle[cap(block)] = append(p.idle[cap(block)], block)
	p.stats.InUse -= cap(block)
	p.stats.Idle += cap(block)
}

// Stats reports the pool's use.
func (p *Pool) Stats() PoolStats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stats
}

// Trim lets the collector have the idle memory.
func (p *Pool) Trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = nil
	p.stats.Idle = 0
}

// sizeClass rounds up to one of four sizes in each doubling, so that blocks of
// nearly one size stand in for each other and waste under a quarter.
func sizeClass(bytes int) int {
	step := max(memory.Alignment, 1<<bits.Len(uint(bytes))>>3)
	return max(step, generic.RoundUp(bytes, step))
}
