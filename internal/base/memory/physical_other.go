//go:build !linux && !darwin && !windows

package memory

func physicalMemory() uint64 { return 0 }
