package memory

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

const hugePage = 2 << 20

// adviseHugePages spares large blocks most page faults and TLB misses where
// the kernel gives huge pages only on request.
func adviseHugePages(block []byte) {
	skip := int(-Address(block) % hugePage)
	if whole := (len(block) - skip) / hugePage; whole > 0 {
		_ = syscall.Madvise(block[skip:skip+whole*hugePage], syscall.MADV_HUGEPAGE) // only a hint
	}
}

// Discard gives the system the pages of a block whose contents nobody needs, without waiting for the collector.
func Discard(block []byte) {
	page := os.Getpagesize()
	skip := int(-Address(block) % uintptr(page))
	if whole := (len(block) - skip) / page; whole > 0 {
		_ = syscall.Madvise(block[skip:skip+whole*page], syscall.MADV_DONTNEED) // only a hint
	}
}

func readLimits() limits {
	l := limits{physical: unlimited, backed: unlimited, group: groupLimit(os.DirFS("/")), addresses: unlimited}
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) == nil {
		ram, swap := uint64(info.Totalram), uint64(info.Totalswap) //nolint:unconvert // 32 bits on some processors
		l.physical = ram * uint64(info.Unit)
		l.backed = (ram + swap) * uint64(info.Unit)
	}
	var space syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_AS, &space) == nil {
		l.addresses = space.Cur
	}
	return l
}

func addressesInUse() uint64 {
	text, _ := os.ReadFile("/proc/self/statm")
	first, _, _ := strings.Cut(string(text), " ")
	pages, _ := strconv.ParseUint(first, 10, 64)
	return pages * uint64(os.Getpagesize())
}
