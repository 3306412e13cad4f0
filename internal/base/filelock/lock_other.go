//go:build !windows && (!unix || aix)

package filelock

import "os"

// heldElsewhere is false on systems without flock.
func heldElsewhere(*os.File) bool { return false }
