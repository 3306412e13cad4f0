//go:build !purego

package simd

import "golang.org/x/sys/unix"

// requestTiles asks the system to save AMX's tiles, for all the threads of the process.
func requestTiles() bool {
	const requestPermission, tileData = 0x1023, 18 // ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA
	_, _, errno := unix.RawSyscall(unix.SYS_ARCH_PRCTL, requestPermission, tileData, 0)
	return errno == 0
}
