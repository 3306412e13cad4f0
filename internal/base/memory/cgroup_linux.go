package memory

import (
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// groupLimit returns the least limit of the process's cgroup and those above it.
// Within a container the group's own folder is the mount's root.
func groupLimit(root fs.FS) uint64 {
	least := uint64(unlimited)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups) + "0::/\n0:memory:/") {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		mount, file := "sys/fs/cgroup", "memory.max"
		if strings.Contains(controllers, "memory") { // version 1
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if controllers != "" {
			continue
		}
		least = min(least, leastUpFrom(root, mount, group, file))
	}
	return least
}

// leastUpFrom returns the least number in a file of a group and of those above it.
func leastUpFrom(root fs.FS, mount, group, file string) uint64 {
	least := uint64(unlimited)
	group = path.Clean("/" + group)
	for {
		text, _ := fs.ReadFile(root, path.Join(mount, group, file))
		number := strings.TrimSpace(string(text))
		if limit, err := strconv.ParseUint(number, 10, 64); err == nil {
			least = min(least, limit)
		}
		if group == "/" {
			return least
		}
		group = path.Dir(group)
	}
}
