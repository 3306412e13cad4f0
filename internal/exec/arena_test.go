package exec

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/base/memory"
)

func TestLiveBlocksNeverOverlap(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var a arena
		var live []*block
		for step := range 60 {
			if len(live) > 0 && random.IntN(5) < 2 {
				i := random.IntN(len(live))
				a.release(live[i], step)
				live = slices.Delete(live, i, i+1)
				continue
			}
			b := &block{size: 1 + random.IntN(1<<random.IntN(12)), refs: 1}
			a.reserve(b, memory.DefaultBudget())
			if b.offset%memory.Alignment != 0 || b.offset+b.size > a.top {
				t.Fatalf("seed %d: %d bytes at %d, in an arena of %d", seed, b.size, b.offset, a.top)
			}
			for _, other := range live {
				if b.offset < other.offset+other.size && other.offset < b.offset+b.size {
					t.Fatalf("seed %d: %d bytes at %d overlap %d at %d",
						seed, b.size, b.offset, other.size, other.offset)
				}
			}
			live = append(live, b)
		}
		for _, b := range live {
			a.release(b, 60)
		}
		if want := []gap{{0, a.top}}; !slices.Equal(a.gaps, want) {
			t.Fatalf("seed %d: an empty arena has the gaps %v, want %v", seed, a.gaps, want)
		}
	}
}
