//go:build !purego

package simd

import "golang.org/x/sys/cpu"

// detect relies on package cpu to ask whether the system saves the registers.
func detect() (features Features) {
	x := &cpu.X86
	if x.HasAVX2 && x.HasFMA {
		features |= AVX2
	}
	if x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512BW && x.HasAVX512VL && x.HasBMI2 {
		features |= AVX512
	}
	if x.HasAVX512VNNI {
		features |= AVX512VNNI
	}
	return features
}
