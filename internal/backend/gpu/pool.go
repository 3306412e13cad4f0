package gpu

import (
	"errors"
	"fmt"
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
)

// pool keeps freed device memory for reuse, since a driver's own calls are slow
// and may wait for the queue. With one queue, in order, memory can be reused at
// once: its new work comes after its old.
type pool struct {
	device driver.Device
	info   driver.Info
	// keeps has the pool hold its memory even when none is in use.
	keeps bool

	mu             sync.Mutex
	idle           map[int][]driver.Memory // by size
	used, held     int                     // bytes in buffers, and from the driver
	usedAfterSweep int
}

// buffer is a loan from a pool.
type buffer struct {
	pool     *pool
	memory   driver.Memory
	size     int
	released atomic.Bool
	// faults are those of the work that last wrote the buffer.
	faults atomic.Pointer[faults]
}

const (
	// leastSweep is how far use may grow before forgotten buffers are looked for. The
	// collector cannot see device memory, so it would not run for that.
	leastSweep = 512 << 20
	// cleanUpTime lets the clean-ups that a collection starts do their work.
	cleanUpTime = 20 * time.Millisecond
)

func (p *pool) allocate(bytes int) (*buffer, error) {
	if bytes < 0 || bytes > p.info.Largest {
		return nil, fmt.Errorf("%w: %s is more than the %s that it gives at once",
			driver.ErrNoMemory, memory.Format(bytes), memory.Format(p.info.Largest))
	}
	size := min(sizeClass(bytes), p.info.Largest)
	if p.sweepIsDue() {
		runtime.GC()
	}
	m, err := p.take(size)
	if errors.Is(err, driver.ErrNoMemory) {
		runtime.GC()
		time.Sleep(cleanUpTime)
		p.trim()
		m, err = p.take(size)
	}
	if err != nil {
		return nil, err
	}
	b := &buffer{pool: p, memory: m, size: size}
	if memory.Poisoned {
		err = p.device.Write(m, 0, memory.Raw(size))
	}
	return b, err
}

// sizeClass wastes under a quarter of a small buffer, and little of a large one.
func sizeClass(bytes int) int {
	step := min(max(256, 1<<bits.Len(uint(bytes))>>3), 2<<20)
	return max(step, generic.CeilDiv(bytes, step)*step)
}

func (p *pool) sweepIsDue() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	due := p.used > 2*p.usedAfterSweep+leastSweep
	if due || p.used < p.usedAfterSweep {
		p.usedAfterSweep = p.used
	}
	return due
}

func (p *pool) take(size int) (m driver.Memory, err error) {
	m, stale := p.reuse(size)
	if m != 0 {
		return m, nil
	}
	if stale {
		p.trim()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Some drivers give memory that they lack, and fail at its first use.
	err = driver.ErrNoMemory
	if p.held+size <= p.info.Memory {
		m, err = p.device.Allocate(size)
	}
	if err != nil {
		return 0, fmt.Errorf("%w: wanted %s, with %s of %s in use",
			err, memory.Format(size), memory.Format(p.used), memory.Format(p.info.Memory))
	}
	p.used, p.held = p.used+size, p.held+size
	return m, nil
}

// reuse returns idle memory, or else whether much is idle in sizes that are no longer asked for.
func (p *pool) reuse(size int) (m driver.Memory, stale bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if idle := p.idle[size]; len(idle) > 0 {
		m = idle[len(idle)-1]
		p.idle[size] = idle[:len(idle)-1]
		p.used = p.used + size
	}
	return m, p.held-p.used > p.used+leastSweep
}

// trim frees the idle memory. That may wait for the queue, so it holds no lock.
func (p *pool) trim() {
	p.mu.Lock()
	all := p.idle
	p.idle, p.held = nil, p.used
	p.mu.Unlock()
	for _, idle := range all {
		for _, m := range idle {
			_ = p.device.Free(m) // a device that is lost says so at the next wait
		}
	}
}

// retrying gives a second try to a call that fails for want of memory, as any may
// where the driver allocates late.
func (p *pool) retrying(call func() error) error {
	err := call()
	if errors.Is(err, driver.ErrNoMemory) {
		p.trim()
		err = call()
	}
	return err
}

// Release returns all memory to the driver once none is in use.
func (b *buffer) Release() {
	if b.released.Swap(true) {
		return
	}
	p := b.pool
	p.mu.Lock()
	if p.idle == nil {
		p.idle = map[int][]driver.Memory{}
	}
	p.idle[b.size] = append(p.idle[b.size], b.memory)
	p.used -= b.size
	unused := p.used == 0
	p.mu.Unlock()
	if unused && !p.keeps {
		p.trim()
	}
}

// span returns the memory, and fails unless it has the given bytes.
func (b *buffer) span(offset, bytes int) driver.Memory {
	if b.released.Load() {
		graph.CheckDevice(errors.New("the device's memory was released"))
	}
	if offset < 0 || bytes < 0 || offset+bytes > b.size {
		graph.CheckDevice(fmt.Errorf("%d bytes at %d lie outside a buffer of %d", bytes, offset, b.size))
	}
	return b.memory
}

func (b *buffer) failures() faults {
	if list := b.faults.Load(); list != nil {
		return *list
	}
	return nil
}
