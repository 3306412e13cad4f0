package mpi

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// The program and its supervisor share one bucket of memory. The program fills it, sends a request
// down one pipe, and reads one byte from another when the result is in the bucket.

// bucketBytes is large enough that a network's latency is a small part of a message's time.
const bucketBytes = 8 << 20

// placeVariable tells the program that it has a supervisor, and holds "RANK/COUNT".
const placeVariable = "SKIFF_MPI_PLACE"

// The descriptors that the program inherits.
const (
	bucketFD = 3 + iota
	requestsFD
	repliesFD
)

type operation int64

const (
	sumFloat32 operation = iota
	sumFloat64
	broadcast
	end // the supervisor asks for this itself, once the program has ended
)

// request is what a rank wants to do next. Its fields are exported for encoding/binary.
type request struct {
	Operation operation
	Bytes     int64
	// From is the rank that broadcasts.
	From int64
	// Status is the program's exit status, at the end.
	Status int64
}

func (r request) matches(other request) bool {
	return r.Operation == other.Operation && r.Bytes == other.Bytes && r.From == other.From
}

func (r request) String() string {
	switch r.Operation {
	case end:
		return fmt.Sprintf("has ended with status %d", r.Status)
	case broadcast:
		return fmt.Sprintf("waits for %d bytes from rank %d", r.Bytes, r.From)
	}
	return fmt.Sprintf("waits for a sum of %d bytes", r.Bytes)
}

func mapBucket(f *os.File) ([]byte, error) {
	bucket, err := unix.Mmap(int(f.Fd()), 0, bucketBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return bucket, os.NewSyscallError("mmap", err)
}
