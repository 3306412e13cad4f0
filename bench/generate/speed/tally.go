package main

import (
	"cmp"
	"log"
	"maps"
	"slices"
	"time"

	"github.com/skiff/skiff/internal/exec"
)

// tally sums the time of steps, by their operators and kernels.
type tally map[string]time.Duration

func (t tally) add(e exec.Event) { t[e.Op+", "+e.Kernel] += e.Duration }

func (t tally) print(what string, count int) {
	for _, name := range slices.SortedFunc(maps.Keys(t), func(a, b string) int { return cmp.Compare(t[b], t[a]) }) {
		log.Printf("%9.3f ms in %s: %s", 1e3*t[name].Seconds()/float64(count), what, name)
	}
}
