//go:build !purego

package simd

import "golang.org/x/sys/cpu"

// detect returns those of some features that can be used. It takes NEON for granted, as Go itself does.
func detect(wanted Features) Features {
	features := NEON | matrixFeatures()
	if cpu.ARM64.HasASIMDDP {
		features |= NEONDot
	}
	return features & wanted
}
