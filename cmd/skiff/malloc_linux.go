//go:build cgo

package main

import (
	"math"
	"os"
	"syscall"
)

// Where a C compiler is installed, Go links the C library for its name resolver. That library
// reserves 64 MiB of addresses for each thread that starts, at any time, and under `ulimit -v`
// it would take them from the heap. Only the environment that a process starts with can stop it.
func init() {
	const variable = "MALLOC_ARENA_MAX"
	var addresses syscall.Rlimit
	limited := syscall.Getrlimit(syscall.RLIMIT_AS, &addresses) == nil && addresses.Cur != math.MaxUint64
	if !limited || os.Getenv(variable) != "" {
		return
	}
	if self, err := os.Executable(); err == nil {
		_ = syscall.Exec(self, os.Args, append(os.Environ(), variable+"=1")) // if it fails, there is only less room
	}
}
