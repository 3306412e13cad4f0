//go:build !unix

package simd

import "testing"

// guarded has no guard pages here, so only stray writes within a buffer show.
func guarded(_ *testing.T, n int) []float32 { return make([]float32, n) }
