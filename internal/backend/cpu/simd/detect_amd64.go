//go:build !purego

package simd

import "golang.org/x/sys/cpu"

// supported relies on package cpu to ask whether the system saves the registers.
func supported() []instructionSet {
	x := &cpu.X86
	switch {
	case !x.HasAVX2 || !x.HasFMA:
		return nil
	case !x.HasAVX512F || !x.HasAVX512DQ || !x.HasAVX512BW || !x.HasAVX512VL || !x.HasBMI2:
		return []instructionSet{avx2}
	case !x.HasAVX512VNNI:
		return []instructionSet{avx2, avx512}
	}
	return []instructionSet{avx2, avx512, avx512vnni}
}
