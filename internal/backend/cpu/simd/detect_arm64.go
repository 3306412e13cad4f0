//go:build !purego

package simd

import "golang.org/x/sys/cpu"

// supported takes NEON for granted, as Go itself does.
func supported() []instructionSet {
	if cpu.ARM64.HasASIMDDP {
		return []instructionSet{neon, neondot}
	}
	return []instructionSet{neon}
}
