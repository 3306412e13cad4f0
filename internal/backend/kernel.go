package backend

import "github.com/skiff/skiff/internal/ops"

// Kernel is a way to compute one node, shared by all runs.
type Kernel struct {
	Name string
	New  func() Runner
	// Reads has an entry for each input, or stops short of those that are dense.
	Reads   []ops.Access
	Writes  ops.Access
	Aliases Aliasing
	// Settings lists the inputs that a device's kernel reads in host memory.
	Settings []int
}

// Access returns what the kernel can take as one input.
func (k *Kernel) Access(input int) ops.Access {
	if input < len(k.Reads) {
		return k.Reads[input]
	}
	return ops.Dense
}

// Aliasing says which inputs a kernel's outputs may share their memory with.
type Aliasing uint8

const (
	// NoInput shares memory with an output.
	NoInput Aliasing = iota
	// AnyInput of the output's type and size may be the very memory of the output.
	AnyInput
	// UpdatesFirstInput is for a kernel that writes only part of its output. The output
	// starts as the first input: its very memory if nothing reads that later, or else a copy.
	UpdatesFirstInput
	// UpdatesFirstTwoInputs is that for the second output and the second input too.
	UpdatesFirstTwoInputs
)

// Updated returns how many outputs start as the inputs in their places.
func (a Aliasing) Updated() int {
	switch a {
	case UpdatesFirstInput:
		return 1
	case UpdatesFirstTwoInputs:
		return 2
	}
	return 0
}

// Allows reports whether an output may be written over an input.
func (a Aliasing) Allows(input, output int) bool {
	return a == AnyInput || input == output && input < a.Updated()
}

// Runner computes one step, for one run at a time.
type Runner interface {
	// Bind is called whenever shapes may have changed. The arrays of c have
	// their dimensions and strides, but no memory yet.
	Bind(c *ops.Call)
	// Run writes every element of the outputs, and allocates nothing. It is not
	// called if they are all empty.
	Run(c *ops.Call)
}

// Decliner is the runner of a composite operator, which may leave a run to the operator's definition.
type Decliner interface {
	Runner
	// Declined reports whether the last Run did so.
	Declined() bool
}
