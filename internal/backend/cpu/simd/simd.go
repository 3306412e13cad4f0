// Package simd holds the vector kernels of the CPU back end.
//
// A kernel is a struct of arguments with a Run method. Run checks that its
// slices reach their last element, and panics if not. It then calls the best
// assembly that the processor has the [Features] for, or the kernel's portable
// twin where there is none. Every kernel keeps these rules:
//
//   - Strides count elements, and are not negative.
//   - It neither allocates nor changes its arguments, and touches no memory
//     but the elements that they describe.
//   - A result does not depend on its place in a tile or a tail, nor on how
//     the caller cuts the work. It may differ between instruction sets.
//
// Kernels on []float32, such as [Unary], [Binary] and [Reduce], are those that networks spend their time in.
// Kernels on [Blocks] and bytes, such as [Map], [Zip] and [Total], take any element type.
//
// In assembly, the products, Depthwise, the softmaxes, the Winograd transforms
// and Window's FoldDot treat denormals as zero. Go cannot preempt assembly, so
// callers should keep a call under about 100 µs.
package simd

//go:generate go run -C _generate . ..

// A Clamp, when On, limits results to [Min, Max]. NaN passes through it.
type Clamp struct {
	On       bool
	Min, Max float32
}

func (c Clamp) apply(x float32) float32 {
	if c.On {
		return clip(x, c.Min, c.Max)
	}
	return x
}

func clip(x, low, high float32) float32 {
	if x < low {
		x = low
	}
	if x > high {
		x = high
	}
	return x
}

// reach panics unless s holds n > 0 elements from start on.
func reach[T any](s []T, start, n int) { _ = s[start:][n-1] }

// reachOptional is reach for a slice that may be nil.
func reachOptional(s []float32, start, n int) {
	if s != nil {
		reach(s, start, n)
	}
}

func roundUpToLanes(n int) int { return GemmTile().wholeVectors(n) }
