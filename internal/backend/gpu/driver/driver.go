// Package driver is the little that the kernels need of a vendor's library.
package driver

import "errors"

// GroupSize is the number of threads in each group of every launch.
const GroupSize = 256

// ErrNoMemory is matched by a failure for want of device memory.
var ErrNoMemory = errors.New("out of device memory")

// Memory is an allocation on a device. It is never zero.
type Memory uint64

// Kernel is a compiled function, which lasts until its device is closed.
type Kernel uintptr

// Info describes a device.
type Info struct {
	Name string
	// Compiler changes whenever a binary from Compile may no longer serve.
	Compiler string
	// Memory is the device's, and Largest the most that one allocation may have, in bytes.
	Memory, Largest int
}

// Device has one queue, which does its work in the order of the calls. Any
// goroutines may call it at once, and no call keeps the caller's memory.
type Device interface {
	Info() Info
	Allocate(bytes int) (Memory, error)
	// Free lets the work queued so far finish with the memory.
	Free(Memory) error
	// Write queues a copy to the device.
	Write(dst Memory, offset int, src []byte) error
	// Read waits for the work queued so far, and copies from the device.
	Read(dst []byte, src Memory, offset int) error
	// Copy queues a copy between ranges that do not overlap.
	Copy(dst Memory, dstOffset int, src Memory, srcOffset, bytes int) error
	// Compile turns source into a binary for Load. Its error has the compiler's log.
	Compile(source string) ([]byte, error)
	Load(binary []byte, function string) (Kernel, error)
	// Launch queues a row of groups. The kernel's parameters are a pointer for
	// each of buffers, and then one struct, passed by value, with these bytes.
	Launch(k Kernel, groups int, buffers []Memory, args []byte) error
	// Finish waits for the work queued so far.
	Finish() error
	Close() error
}

// Launch is the arguments of [Device.Launch].
type Launch struct {
	Kernel  Kernel
	Groups  int
	Buffers []Memory
	Args    []byte
}

// Graph is some launches, which the device has prepared to make again. It is never zero.
type Graph uintptr

// Recorder is a Device that can queue many launches with one call.
type Recorder interface {
	// Record queues nothing.
	Record(launches []*Launch) (Graph, error)
	// Replay queues the launches, in order.
	Replay(Graph) error
	// Forget lets the work queued so far finish with the graph.
	Forget(Graph) error
}

// Multiplier is a Device with the vendor's library for matrix products.
type Multiplier interface {
	// Multiply queues a product.
	Multiply(Product) error
}

// Type is that of a matrix's elements.
type Type int

// The types.
const (
	Float32 Type = iota
	Float16
	BFloat16
)

// Product is Y = A·B for a batch of matrices, where A is M×K and B is K×N. Y and
// the sums are float32. No size is zero.
type Product struct {
	M, N, K, Batch int
	A, B, Y        Matrix
	// Factors is the type of A and B.
	Factors Type
	// TransposeB says that B is stored as N rows of K.
	TransposeB bool
	// Half lets factors of float32 be rounded to half precision.
	Half bool
	// Accumulates adds the product to Y.
	Accumulates bool
}

// Matrix is row-major.
type Matrix struct {
	Memory Memory
	Offset int // in bytes
	// Pitch is the elements from one row to the next, and Next from one matrix to the next.
	Pitch, Next int
}
