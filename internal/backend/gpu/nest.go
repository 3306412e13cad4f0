package gpu

import (
	"slices"
)

// nest is loops that step through some arrays together, the innermost first.
type nest struct {
	sizes   []int
	strides [][]int // for each array
}

// newNest returns the fewest loops that go through dims, given each array's strides along them.
func newNest(dims []int, strides ...[]int) nest {
	n := nest{strides: make([][]int, len(strides))}
	for axis, size := range slices.Backward(dims) {
		if size == 1 {
			continue
		}
		last := len(n.sizes) - 1
		merges := last >= 0
		for i := 0; merges && i < len(strides); i++ {
			merges = strides[i][axis] == n.strides[i][last]*n.sizes[last]
		}
		if merges {
			n.sizes[last] *= size
			continue
		}
		n.sizes = append(n.sizes, size)
		for i := range strides {
			n.strides[i] = append(n.strides[i], strides[i][axis])
		}
	}
	return n
}
