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

func available() uint64 {
	least := ^uint64(0)
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) == nil {
		least = uint64(info.Totalram) * uint64(info.Unit) //nolint:unconvert // 32 bits on some processors
	}
	var space syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_AS, &space) == nil {
		least = min(least, space.Cur)
	}
	for _, file := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(file)
		if limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
			least = min(least, limit)
		}
	}
	return least
}
