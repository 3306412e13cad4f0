//go:build !purego && !linux

package simd

// matrixFeatures has none: those kernels have been tested only on Linux.
func matrixFeatures() Features { return 0 }
