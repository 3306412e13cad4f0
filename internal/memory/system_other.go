//go:build !linux

package memory

import "runtime"

func adviseHugePages([]byte) {}

// available is a guess: only Linux is asked.
func available() uint64 {
	if runtime.GOARCH == "wasm" {
		return 2 << 30
	}
	return 32 << 30
}
