//go:build !purego

package simd

import "golang.org/x/sys/cpu"

// detect takes NEON for granted, as Go itself does.
func detect() Features {
	if cpu.ARM64.HasASIMDDP {
		return NEON | NEONDot
	}
	return NEON
}
