package cuda

import (
	"cmp"
	"sync"
	"unsafe"

	"github.com/skiff/skiff/internal/base/generic"
)

const (
	stagingSlots = 4
	slotSize     = 4 << 20
	// stagingAlignment keeps each copy at the start of a cache line.
	stagingAlignment = 64
)

// staging is a ring of page-locked memory that writes pass through. Given Go's
// memory, the driver is free to wait for the queue, or to read it after the call.
// With the ring, a write waits only when the device is a whole lap behind.
type staging struct {
	sync.Mutex
	slots         [stagingSlots]slot
	current, used int
}

// slot is set up at its first use.
type slot struct {
	memory  *[slotSize]byte // the driver's
	drained uintptr         // an event, after the last copy from memory
}

func (d *device) stage(dst uintptr, src []byte) error {
	s := &d.staging
	s.Lock()
	defer s.Unlock()
	for len(src) > 0 {
		if s.used == slotSize {
			if err := d.call(&d.eventRecord, s.slots[s.current].drained, d.stream); err != nil {
				return err
			}
			s.current = (s.current + 1) % stagingSlots
			s.used = 0
		}
		slot := &s.slots[s.current]
		if s.used == 0 {
			if err := d.claim(slot); err != nil {
				return err
			}
		}
		n := copy(slot.memory[s.used:], src)
		staged := &slot.memory[s.used]
		if err := d.call(&d.copyIn, dst, uintptr(unsafe.Pointer(staged)), uintptr(n), d.stream); err != nil {
			return err
		}
		s.used += generic.RoundUp(n, stagingAlignment)
		dst += uintptr(n)
		src = src[n:]
	}
	return nil
}

// claim returns when s may be overwritten.
func (d *device) claim(s *slot) error {
	if s.memory != nil {
		return d.call(&d.eventWait, s.drained)
	}
	if s.drained == 0 {
		if err := d.call(&d.eventCreate, uintptr(unsafe.Pointer(&s.drained)), cuEventDisableTiming); err != nil {
			return err
		}
	}
	return d.call(&d.allocateHost, uintptr(unsafe.Pointer(&s.memory)), slotSize)
}

func (d *device) closeStaging() (err error) {
	for _, s := range d.staging.slots {
		if s.drained != 0 {
			err = cmp.Or(err, d.call(&d.eventDestroy, s.drained))
		}
		if s.memory != nil {
			err = cmp.Or(err, d.call(&d.freeHost, uintptr(unsafe.Pointer(s.memory))))
		}
	}
	clear(d.staging.slots[:])
	return err
}
