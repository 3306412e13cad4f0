//go:build !purego

package simd

import "golang.org/x/sys/unix"

// matrixFeatures reads the system's list of capabilities, since package cpu does not report bf16.
func matrixFeatures() (features Features) {
	const secondCapabilities, i8mm, bf16 = 26, 1 << 13, 1 << 14 // AT_HWCAP2 and its bits
	entries, _ := unix.Auxv()
	for _, entry := range entries {
		if entry[0] == secondCapabilities && entry[1]&i8mm != 0 {
			features |= NEONI8MM
		}
		if entry[0] == secondCapabilities && entry[1]&bf16 != 0 {
			features |= NEONBF16
		}
	}
	return features
}
