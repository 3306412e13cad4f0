// Package backend says what a device must offer to run graphs.
//
// A [Backend] is one value: its kernels, its copies, its queue and what it can do.
// The compiler and the planner are handed it. Only the kernels that a program adds with
// op.AddKernel are found by the name of their place.
package backend

import (
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Backend is how one place computes. It never changes once it is in use.
type Backend struct {
	Place device.Place
	// Optimizes says that graphs go through the compiler's passes.
	Optimizes bool

	// Host has the tuned kernels that work in host memory. It may be nil.
	Host *Table
	// NewCopier, if set, makes the host's tuned kernel for moving data.
	NewCopier func() ops.Copier

	// Device has the kernels that work in the place's own memory, and NewQueue is how
	// a run reaches them. Both are nil unless values stay there between steps.
	Device   *Table
	NewQueue func() Queue

	// Products are the arithmetics that the place has beside float32, the fastest first.
	Products []ProductKernel
	// Offloads, if set, reports whether the place takes a node as part of an [ops.Group].
	// It also lists the inputs that its kernel reads, since the others only give shapes.
	Offloads func(n *graph.Node) (operands []int, ok bool)
}

// Provider is a [device.Driver] that brings a back end of its own.
type Provider interface {
	Backend() *Backend
}

// Reference returns the back end that has only the operators' own definitions.
func Reference() *Backend { return &Backend{Place: device.Reference} }

// KeepsValues reports whether plans keep their values in the place's memory.
func (b *Backend) KeepsValues() bool { return b.NewQueue != nil }

// OnHost returns the part of the back end that the CPU does.
func (b *Backend) OnHost() *Backend {
	host := &Backend{Place: b.Place, Optimizes: b.Optimizes, Host: b.Host, NewCopier: b.NewCopier}
	if !b.Place.IsHost() {
		host.Place = device.CPU
	}
	return host
}

// ProductKernel describes one way to multiply by constant weights.
type ProductKernel struct {
	ops.Arithmetic
	// Takes reports whether the kernel can compute a product, as it is encoded, whose weights
	// have some dimensions. If that would round anything, it must also be worth the loss.
	Takes func(p ops.EncodedProduct, dims []int) bool
	// ServesRows says that the place has a kernel for the [ops.TiedRows] of such a product.
	ServesRows bool
}
