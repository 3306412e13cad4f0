package filelock

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// heldElsewhere tries to lock f. A file system without locks counts as success.
func heldElsewhere(f *os.File) bool {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, new(windows.Overlapped))
	return errors.Is(err, windows.ERROR_LOCK_VIOLATION)
}
