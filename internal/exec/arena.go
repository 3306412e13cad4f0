package exec

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/memory"
)

// never is later than every step.
const never = math.MaxInt

// block is memory that values share: one's own, its views, and what is written
// in place in it.
type block struct {
	memory      []byte
	refs        int // the values in it that are alive
	first, last int // the steps that first write it and last read it
	size        int
	started     bool

	inArena bool
	offset  int

	// A result that cannot be written where it belongs while inputs are still
	// read is written to spare, and copied to destination at the end.
	spare, destination []byte
}

// arena hands out offsets as steps are bound, and then backs them with memory.
type arena struct {
	memory  []byte
	top     int
	gaps    []gap // in order
	pending []*block
}

type gap struct{ start, end int }

func (a *arena) reset() { a.top, a.gaps, a.pending = 0, a.gaps[:0], a.pending[:0] }

// reserve puts a block in the smallest gap that fits, or else at the top.
func (a *arena) reserve(b *block, budget memory.Budget) {
	size, best := memory.RoundUp(b.size), -1
	b.inArena, a.pending = true, append(a.pending, b)
	for i, g := range a.gaps {
		if g.end-g.start >= size && (best < 0 || g.end-g.start < a.gaps[best].end-a.gaps[best].start) {
			best = i
		}
	}
	if best < 0 {
		if best = len(a.gaps) - 1; best < 0 || a.gaps[best].end != a.top {
			best, a.gaps = best+1, append(a.gaps, gap{a.top, a.top})
		}
		a.top = a.gaps[best].start + size
		a.gaps[best].end = a.top
		if err := budget.Check(a.top); err != nil {
			graph.Failf("the run %w", err)
		}
	}
	b.offset = a.gaps[best].start
	if a.gaps[best].start += size; a.gaps[best].start == a.gaps[best].end {
		a.gaps = slices.Delete(a.gaps, best, best+1)
	}
}

// release drops one value of a block, at a step.
func (a *arena) release(b *block, step int) {
	if b.refs--; b.refs > 0 {
		return
	}
	if b.last = step; !b.inArena || b.size == 0 {
		return
	}
	freed := gap{b.offset, b.offset + memory.RoundUp(b.size)}
	i, _ := slices.BinarySearchFunc(a.gaps, freed.start, func(g gap, start int) int { return g.start - start })
	j := i
	if j < len(a.gaps) && a.gaps[j].start == freed.end {
		freed.end, j = a.gaps[j].end, j+1
	}
	if i > 0 && a.gaps[i-1].end == freed.start {
		freed.start, i = a.gaps[i-1].start, i-1
	}
	a.gaps = slices.Replace(a.gaps, i, j, freed)
}

// commit gives memory to the blocks reserved since the last call. If the arena
// must grow, earlier blocks stay where they are for the rest of the run.
func (a *arena) commit(budget memory.Budget) {
	if a.top > len(a.memory) {
		// Shapes that grow by a little at a time should not each cost an arena.
		a.memory = memory.Raw(min(max(a.top, len(a.memory)/2*3), int(budget)))
	}
	for _, b := range a.pending {
		b.memory = a.memory[b.offset : b.offset+b.size]
	}
	a.pending = a.pending[:0]
}
