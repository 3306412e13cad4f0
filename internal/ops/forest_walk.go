package ops

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

const (
	// forestRows is how many rows go through a tree while it is in the cache.
	forestRows = 64
	// forestWalkers is how many walks from a root to a leaf are made together. None
	// waits for another, so the processor overlaps their loads.
	forestWalkers = 512
)

func (o Forest) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	if dtype := r.In[0].DType; dtype != tensor.Float32 && dtype != tensor.Float64 {
		graph.Failf("the features are %v, want float32 or float64", dtype)
	}
	r.Declare(r.In[0].DType)
	if !r.Ranked() {
		return
	}
	x := r.Dims(0)
	if len(x) != 2 || graph.Int(o.width-1).AtLeast(x[1]) {
		graph.Failf("the input is %v, want rows of at least %d features", r.In[0], o.width)
	}
	r.Shape(0, []graph.Dim{x[0], graph.Int(o.targets)})
}

func (o Forest) Run(c *Call) {
	if c.In[0].DType == tensor.Float32 {
		runForest[float32](o.forest, c)
	} else {
		runForest[float64](o.forest, c)
	}
}

func runForest[T float32 | float64](f *forest, c *Call) {
	x := memory.Cast[T](c.In[0].Bytes)
	y := memory.Cast[T](c.Out[0].Bytes)
	rows, width := c.In[0].Dims[0], c.In[0].Dims[1]
	block := max(min(rows, forestRows, math.MaxInt32/max(len(f.columns), 1)), 1)
	allOrdinals := scratchEach[uint64](c, block, len(f.columns))
	allScores := scratchEach[float64](c, block, f.targets)
	inBlocks(c, rows, block, func(worker, first, end int) {
		ordinals := allOrdinals(worker)
		scores := allScores(worker)[:(end-first)*f.targets]
		for row := first; row < end; row++ {
			features := x[row*width:][:width]
			dst := ordinals[(row-first)*len(f.columns):]
			for i, column := range f.columns {
				dst[i] = ordinal(float64(features[column]))
			}
		}
		f.score(scores, ordinals, end-first)
		for i, score := range scores {
			y[first*f.targets+i] = T(score)
		}
	})
}

// score joins the votes for each row in the order of the trees, however the
// rows are shared out.
func (f *forest) score(scores []float64, ordinals []uint64, rows int) {
	extreme := f.fn == Maximum || f.fn == Minimum
	for i := range scores {
		scores[i] = generic.Pick(extreme, math.NaN(), 0)
	}
	var leaves [forestWalkers]int32
	for roots := f.roots; len(roots) > 0; {
		trees := min(len(roots), forestWalkers/rows)
		f.walk(&leaves, roots[:trees], ordinals, rows)
		for tree := range trees {
			f.tally(scores, leaves[tree*rows:][:rows], extreme)
		}
		roots = roots[trees:]
	}
	for i, score := range scores {
		if f.fn == Mean {
			scores[i] /= float64(max(len(f.roots), 1))
		} else if extreme && score != score {
			scores[i] = 0
		}
	}
}

// walk finds the link to the leaf that each row reaches in each tree.
func (f *forest) walk(leaves *[forestWalkers]int32, roots []int32, ordinals []uint64, rows int) {
	type walker struct{ slot, row int32 }
	var walkers [forestWalkers]walker
	live, ranges := 0, f.ranges
	for tree, root := range roots {
		for row := range rows {
			slot := tree*rows + row
			leaves[slot] = root
			walkers[live] = walker{int32(slot), int32(row * len(f.columns))}
			live += int(^root>>31) & 1
		}
	}
	for live > 0 {
		kept := 0
		for _, w := range walkers[:live] {
			at := &leaves[w.slot&(forestWalkers-1)]
			r := &ranges[*at]
			inside := 0
			if ordinals[w.row+r.column]-r.low <= r.span {
				inside = 1
			}
			next := r.next[inside]
			*at, walkers[kept&(forestWalkers-1)] = next, w
			kept += int(uint32(^next) >> 31)
		}
		live = kept
	}
}

// tally takes in the votes of one leaf for each row.
func (f *forest) tally(scores []float64, leaves []int32, extreme bool) {
	if votes, targets := f.votes, f.targets; f.starts == nil && !extreme {
		for row, link := range leaves {
			scores[row*targets+votes[^link].Target] += votes[^link].Weight
		}
		return
	}
	for row, link := range leaves {
		first, end := ^link, ^link+1
		if f.starts != nil {
			first, end = f.starts[first], f.starts[end]
		}
		for _, vote := range f.votes[first:end] {
			switch score := &scores[row*f.targets+vote.Target]; {
			case !extreme:
				*score += vote.Weight
			case !generic.Pick(f.fn == Maximum, *score >= vote.Weight, *score <= vote.Weight):
				*score = vote.Weight
			}
		}
	}
}
