package mpi

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/skiff/skiff/internal/base/library"
)

// session is a library that has joined its job.
type session struct {
	*mpiLibrary
	rank, count int
	// requests has the latest of each rank. The library writes to it between calls, so it is pinned for good.
	requests []request
	pinner   runtime.Pinner
}

// call turns a function's result into an error. Most failures end the job inside the library.
//
//go:uintptrescapes
func call(f *library.Function, args ...uintptr) error {
	if code := int32(f.Call(args...)); code != 0 {
		return fmt.Errorf("%s failed with code %d", f.Name, code)
	}
	return nil
}

func (l *mpiLibrary) start() (*session, error) {
	var provided, rank, count int32
	if err := call(&l.initThread, 0, 0, l.threadFunneled, uintptr(unsafe.Pointer(&provided))); err != nil {
		return nil, err
	}
	err := errors.Join(
		call(&l.commRank, l.commWorld, uintptr(unsafe.Pointer(&rank))),
		call(&l.commSize, l.commWorld, uintptr(unsafe.Pointer(&count))),
	)
	if err != nil {
		return nil, err
	}
	s := &session{mpiLibrary: l, rank: int(rank), count: int(count), requests: make([]request, count)}
	s.pinner.Pin(&s.requests[0])
	return s, nil
}

// transfer is an exchange that has begun. Its memory must stay where it is until it is done.
type transfer struct{ handle uintptr }

// begin starts what every rank has asked for, in place in the bucket.
func (s *session) begin(r request, bucket []byte) (*transfer, error) {
	t := &transfer{}
	data, handle := unsafe.Pointer(&bucket[0]), unsafe.Pointer(&t.handle)
	if r.Operation == broadcast {
		count, from := uintptr(r.Bytes), uintptr(r.From)
		return t, call(&s.ibcast, uintptr(data), count, s.byteType, from, s.commWorld, uintptr(handle))
	}
	count, dtype := uintptr(r.Bytes/4), s.floatType
	if r.Operation == sumFloat64 {
		count, dtype = uintptr(r.Bytes/8), s.doubleType
	}
	return t, call(&s.iallreduce, s.inPlace, uintptr(data), count, dtype, s.sum, s.commWorld, uintptr(handle))
}

// beginGather starts to fill s.requests with that of each rank.
func (s *session) beginGather(own request) (*transfer, error) {
	t := &transfer{}
	s.requests[s.rank] = own
	all, handle := unsafe.Pointer(&s.requests[0]), unsafe.Pointer(&t.handle)
	return t, call(&s.iallgather, s.inPlace, 0, s.byteType,
		uintptr(all), unsafe.Sizeof(own), s.byteType, s.commWorld, uintptr(handle))
}

// advance does some of a transfer's work, and reports whether it is done.
func (s *session) advance(t *transfer) (bool, error) {
	var isDone int32
	err := call(&s.test, uintptr(unsafe.Pointer(&t.handle)), uintptr(unsafe.Pointer(&isDone)), s.statusIgnore)
	return isDone != 0, err
}

// abort asks the launcher to end every rank.
func (s *session) abort() { s.abortJob.Call(s.commWorld, 1) }

// exit leaves the job, and ends this process. MPICH takes leave of its launcher in
// a handler that C's exit runs and os.Exit does not.
func (s *session) exit(status int) error {
	if err := call(&s.finalize); err != nil {
		return err
	}
	s.exitProcess.Call(uintptr(status))
	return errors.New("the C library's exit returned")
}
