package memory

import "golang.org/x/sys/unix"

func physicalMemory() uint64 {
	size, _ := unix.SysctlUint64("hw.memsize")
	return size
}
