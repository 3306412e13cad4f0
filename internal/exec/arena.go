package exec

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
)

// never is later than every step.
const never = math.MaxInt

// maxSlack bounds what an arena takes beyond its need, which no budget counts.
const maxSlack = 8 << 20

// block is memory that values share: one's own, its views, and what is written
// in place in it.
type block struct {
	memory      storage
	refs        int // the values in it that are alive
	first, last int // the steps that first write it and last read it
	size        int
	started     bool

	// loose is the size of memory that a step made for itself, while that is held.
	loose int

	inArena bool
	offset  int

	// A result that cannot be written where it belongs while inputs are still
	// read is written to spare, and copied to destination at the end.
	spare, destination storage
	detoured           bool
}

// arena hands out offsets as steps are bound, and then backs them with memory.
type arena struct {
	remote  bool
	memory  storage
	size    int
	retired []storage // outgrown, but in use until the run ends
	// outgrown is the size of the memory that earlier stages of the run may still be in.
	outgrown int
	top      int
	gaps     []gap // in order
	pending  []*block
}

type gap struct{ start, end int }

func (a *arena) reset() {
	for _, old := range a.retired {
		old.release()
	}
	a.top = 0
	a.gaps = a.gaps[:0]
	a.pending = a.pending[:0]
	a.retired = nil
	a.outgrown = 0
}

func (a *arena) close() {
	a.reset()
	a.memory.release()
	a.memory = storage{}
	a.size = 0
}

// reserve puts a block in the smallest gap that fits, or else at the top.
func (a *arena) reserve(b *block, budget memory.Budget) {
	size, best := memory.RoundUp(b.size), -1
	b.inArena = true
	a.pending = append(a.pending, b)
	for i, g := range a.gaps {
		if g.end-g.start >= size && (best < 0 || g.end-g.start < a.gaps[best].end-a.gaps[best].start) {
			best = i
		}
	}
	if best < 0 {
		best = len(a.gaps) - 1
		if best < 0 || a.gaps[best].end != a.top {
			best = best + 1
			a.gaps = append(a.gaps, gap{a.top, a.top})
		}
		a.top = a.gaps[best].start + size
		a.gaps[best].end = a.top
		if err := budget.Check(a.top); err != nil {
			graph.Failf("the run %w", err)
		}
	}
	b.offset = a.gaps[best].start
	a.gaps[best].start += size
	if a.gaps[best].start == a.gaps[best].end {
		a.gaps = slices.Delete(a.gaps, best, best+1)
	}
}

// release drops one value of a block, at a step.
func (a *arena) release(b *block, step int) {
	b.refs--
	if b.refs > 0 {
		return
	}
	b.last = step
	if !b.inArena || b.size == 0 {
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

// commit gives memory to the blocks reserved since the last call, which may be the
// whole of them. If the arena must grow, earlier blocks stay where they are for the run.
func (a *arena) commit(config *Config, whole bool) {
	if a.top > a.size || a.remote && a.memory.remote == nil && len(a.pending) > 0 {
		// Shapes that grow by a little at a time should not each cost an arena.
		size := min(max(a.top, a.size/2*3), int(config.Budget))
		switch {
		case whole:
			size = min(size, a.top+maxSlack)
			a.memory.release()
			if a.size > maxSlack {
				memory.Discard(a.memory.bytes) // or batches that grow would hold several arenas until a collection
			}
		case a.remote:
			a.retired = append(a.retired, a.memory)
		default:
			a.outgrown += a.size
		}
		a.memory = storage{}
		a.size = 0
		a.memory = newStorage(config.Backend.Place, a.remote, size)
		a.size = size
	}
	for _, b := range a.pending {
		b.memory = a.memory.cut(b.offset, b.size)
	}
	a.pending = a.pending[:0]
}
