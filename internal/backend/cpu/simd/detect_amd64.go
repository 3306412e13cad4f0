//go:build !purego

package simd

import "golang.org/x/sys/cpu"

// detect returns those of some features that can be used.
func detect(wanted Features) Features { return permitted(processorFeatures()&wanted, requestTiles) }

// permitted leaves out AMX if the system refuses it.
func permitted(features Features, request func() bool) Features {
	if features.Has(AMX) && !request() {
		return features &^ AMX
	}
	return features
}

// processorFeatures relies on package cpu to ask whether the system saves the vector registers.
func processorFeatures() (features Features) {
	x := &cpu.X86
	for feature, present := range map[Features]bool{
		AVX2:       x.HasAVX2 && x.HasFMA,
		AVXVNNI:    x.HasAVXVNNI,
		AVX512:     x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512BW && x.HasAVX512VL && x.HasBMI2,
		AVX512VNNI: x.HasAVX512VNNI,
		AVX512BF16: x.HasAVX512BF16,
		AMX:        x.HasAMXTile && x.HasAMXInt8 && x.HasAMXBF16,
	} {
		if present {
			features |= feature
		}
	}
	return features
}
