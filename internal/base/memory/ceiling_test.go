package memory

import (
	"errors"
	"testing"
)

func TestCeiling(t *testing.T) {
	const gib = 1 << 30
	open := limits{physical: 16 * gib, backed: 20 * gib, group: unlimited, addresses: unlimited}
	grouped, narrow := open, open
	grouped.group, narrow.addresses = 2*gib, 8*gib
	for _, c := range []struct {
		name string
		limits
		n uint64
		use
		want bool
	}{
		{"into swap", open, 9 * gib, use{held: 9 * gib}, true},
		{"past swap", open, 11 * gib, use{held: 9 * gib}, false},
		{"up to the cgroup's limit", grouped, gib, use{held: gib}, false},
		{"past the addresses", narrow, 3 * gib, use{addresses: 5 * gib}, false},
		{"into addresses that are free again", narrow, 2 * gib, use{addresses: 7 * gib, reusable: 5 * gib}, true},
	} {
		if got := c.allow(c.n, c.use); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

func TestExhaustionIsAnError(t *testing.T) {
	defer func(real func() limits) { system = real }(system)
	system = func() limits { return limits{backed: 1 << 20, group: unlimited, addresses: unlimited} }
	allocate := func() (err error) {
		defer Catch(&err)
		Raw(checkEvery)
		return nil
	}
	for range 2 { // the first must leave no lock held
		if _, ok := errors.AsType[Exhausted](allocate()); !ok {
			t.Error("the allocation was allowed")
		}
	}
}
