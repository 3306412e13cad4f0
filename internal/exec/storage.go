package exec

import (
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// storage is bytes in the host's memory, or else in the device's.
type storage struct {
	bytes  []byte
	remote *graph.Remote
}

func storageOf(a *graph.Array) storage { return storage{a.Bytes, a.Remote} }

// newStorage returns memory with unspecified contents, on the place if remote is set.
func newStorage(place device.Place, remote bool, size int) storage {
	if remote {
		return storage{remote: graph.NewRemote(place, tensor.Uint8, []int{size}).Remote}
	}
	return storage{bytes: memory.Raw(size)}
}

// holds reports whether s is on the given side, and has room for some bytes.
func (s storage) holds(remote bool, size int) bool {
	if s.remote == nil {
		return !remote && size <= cap(s.bytes)
	}
	room, _ := s.remote.Owner.Meta().ByteSize() // checked when it was made
	return remote && size <= room
}

func (s storage) cut(offset, size int) storage {
	if s.remote == nil {
		return storage{bytes: s.bytes[offset : offset+size]}
	}
	at := *s.remote
	at.Offset += offset
	return storage{remote: &at}
}

// overlaps is for inputs and results, which on a device begin their buffers.
func (s storage) overlaps(other storage) bool {
	if s.remote != nil && other.remote != nil {
		return s.remote.Buffer == other.remote.Buffer
	}
	return memory.Overlap(s.bytes, other.bytes)
}

func (s storage) startsWith(other storage) bool {
	if s.remote != nil && other.remote != nil {
		return *s.remote == *other.remote
	}
	return len(s.bytes) > 0 && memory.Address(s.bytes) == memory.Address(other.bytes)
}

// fill points an array at s.
func (s storage) fill(a *graph.Array) { a.Bytes, a.Remote = s.bytes, s.remote }

// release hands device memory back. The collector has the host's.
func (s storage) release() {
	if s.remote != nil {
		s.remote.Owner.Release()
	}
}
