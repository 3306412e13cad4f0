package memory

import (
	"errors"
	"fmt"
	"math"
	"sync"
)

// Budget is a limit on bytes. Go cannot recover from running out of memory,
// so sizes that come from outside are checked against one first.
type Budget int

// DefaultBudget is three quarters of the memory of the machine, the cgroup or
// the address space, whichever is least.
var DefaultBudget = sync.OnceValue(func() Budget {
	l := system()
	least := min(l.physical, l.group, l.addresses)
	return Budget(min(least/4*3, math.MaxInt/2))
})

// Check returns an error if n bytes are too many.
func (b Budget) Check(n int) error {
	if n < 0 || n > int(b) {
		return fmt.Errorf("needs %s, %w of %s", Format(n), ErrOverBudget, Format(int(b)))
	}
	return nil
}

// ErrOverBudget is in the errors of [Budget.Check].
var ErrOverBudget = errors.New("over the memory limit")

// Format writes a number of bytes for people.
func Format(n int) string {
	value, unit := float64(n), 0
	units := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	for ; value >= 1024; unit++ {
		value /= 1024
	}
	return fmt.Sprintf("%.4g %s", value, units[unit])
}
