package ops

// Access is how far from dense an array may be for a kernel.
type Access uint8

const (
	// Dense is row-major with no gaps.
	Dense Access = iota
	// Pitched allows one gap after each run of the last axis.
	Pitched
	// Strided allows any strides that are not negative, if the last is 1.
	Strided
	// Packed is for a constant that the kernel has its own copy of. The array
	// has dimensions, and no memory.
	Packed
)
