//go:build !windows && (!unix || aix)

package hub

import "os"

// heldElsewhere is false on systems without flock, where the hash alone guards the cache.
func heldElsewhere(*os.File) bool { return false }
