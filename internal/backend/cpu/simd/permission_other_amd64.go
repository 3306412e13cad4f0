//go:build !purego && !linux

package simd

// requestTiles declines, since tiles have been tested only as Linux grants them.
func requestTiles() bool { return false }
