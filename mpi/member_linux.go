package mpi

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/ranks"
)

// member is the group of ranks as the program sees it, through its supervisor.
type member struct {
	rank, count int

	mutex             sync.Mutex
	bucket            []byte
	requests, replies *os.File
}

func newMember(place string) (*member, error) {
	m := &member{}
	if _, err := fmt.Sscanf(place, "%d/%d", &m.rank, &m.count); err != nil {
		return nil, fmt.Errorf("%s is %q, but only this package may set it", placeVariable, place)
	}
	// Programs that this one starts are no ranks of the job.
	err := errors.Join(os.Unsetenv(placeVariable), os.Setenv(ranks.LibraryVariable, ranks.NoLibrary))
	if err != nil {
		return nil, err
	}
	unix.CloseOnExec(requestsFD)
	unix.CloseOnExec(repliesFD)
	m.requests = os.NewFile(requestsFD, "requests")
	m.replies = os.NewFile(repliesFD, "replies")
	shared := os.NewFile(bucketFD, "bucket")
	defer shared.Close()
	m.bucket, err = mapBucket(shared)
	return m, err
}

func (m *member) Rank() int  { return m.rank }
func (m *member) Count() int { return m.count }

func (m *member) SumFloat32(parts ...[]float32) error {
	return m.exchange(request{Operation: sumFloat32}, generic.Map(parts, bytesOf))
}

func (m *member) SumFloat64(parts ...[]float64) error {
	return m.exchange(request{Operation: sumFloat64}, generic.Map(parts, bytesOf))
}

func (m *member) Broadcast(from int, parts ...[]byte) error {
	return m.exchange(request{Operation: broadcast, From: int64(from)}, parts)
}

func bytesOf[T any](elements []T) []byte {
	size := len(elements) * int(unsafe.Sizeof(elements[0]))
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), size)
}

// exchange sends the parts through the bucket, and overwrites them with the results.
func (m *member) exchange(r request, parts [][]byte) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, pieces := range buckets(parts, len(m.bucket)) {
		r.Bytes = 0
		for _, piece := range pieces {
			r.Bytes += int64(copy(m.bucket[r.Bytes:], piece))
		}
		if err := m.ask(r); err != nil {
			return fmt.Errorf("rank %d has lost its MPI supervisor: %w", m.rank, err)
		}
		results := m.bucket
		for _, piece := range pieces {
			results = results[copy(piece, results):]
		}
	}
	return nil
}

func (m *member) ask(r request) error {
	if err := binary.Write(m.requests, binary.NativeEndian, r); err != nil {
		return err
	}
	_, err := m.replies.Read(make([]byte, 1))
	return err
}

// buckets joins and cuts parts, so that each list of pieces but the last has size bytes.
func buckets(parts [][]byte, size int) (lists [][][]byte) {
	room := 0
	for _, part := range parts {
		for len(part) > 0 {
			if room == 0 {
				lists = append(lists, nil)
				room = size
			}
			taken := min(len(part), room)
			last := len(lists) - 1
			lists[last] = append(lists[last], part[:taken])
			part = part[taken:]
			room -= taken
		}
	}
	return lists
}
