//go:build !linux

package memory

import (
	"cmp"
	"runtime"
)

func adviseHugePages([]byte) {}

func addressesInUse() uint64 { return 0 }

// readLimits sets no ceiling, since these systems make more swap as they need it.
func readLimits() limits {
	guess := uint64(32 << 30)
	if runtime.GOARCH == "wasm" {
		guess = 2 << 30
	}
	return limits{physical: cmp.Or(physicalMemory(), guess), backed: unlimited, group: unlimited, addresses: unlimited}
}

// Discard leaves a block to the collector.
func Discard([]byte) {}
