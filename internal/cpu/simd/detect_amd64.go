//go:build !purego

package simd

import "golang.org/x/sys/cpu"

func detect() instructionSet {
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		return avx2
	}
	return portable
}
