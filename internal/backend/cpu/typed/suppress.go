package typed

import (
	"math"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Suppress returns the kernel of an [ops.Suppress].
func Suppress(*graph.Node, *backend.Setup) *backend.Kernel {
	return &backend.Kernel{Name: work.KernelName("suppression"), New: func() backend.Runner { return &suppress{} }}
}

// suppress holds each box against a vector of the kept ones at a time.
type suppress struct {
	most         int
	limit, least float32
	rows         []int64
}

func (*suppress) Bind(*ops.Call) {}

func (r *suppress) Run(c *ops.Call) {
	batch, classes, count := ops.Around(c.In[1].Dims, 1)
	r.most = int(min(max(elements[int64](c.In[2])[0], 0), int64(count)))
	r.limit, r.least = c.In[3].Floats()[0], c.In[4].Floats()[0]
	if !(r.limit >= 0) { // then even boxes that do not meet may suppress each other
		ops.Suppress{}.Run(c)
		return
	}
	candidates, spare := ops.Scratch[int64](c.Workspace, count), ops.Scratch[int64](c.Workspace, count)
	kept := ops.Scratch[float32](c.Workspace, len(simd.Box{})*r.most)
	r.rows = r.rows[:0]
	for line := 0; line < batch*classes && r.most > 0; line++ {
		image, class := line/classes, line%classes
		corners := elements[[4]float32](c.In[0])[image*count:]
		ranked := r.rank(c.In[1].Floats()[line*count:][:count], candidates[:0], spare)
		for _, box := range r.keep(c, corners, ranked, kept) {
			r.rows = append(r.rows, int64(image), int64(class), box)
		}
	}
	copy(elements[int64](c.Allocate(0, len(r.rows)/3, 3)), r.rows)
}

// rank returns the boxes that score enough, the best first. With no least score, those that score NaN come last.
func (r *suppress) rank(scores []float32, candidates, spare []int64) []int64 {
	takesAll := math.IsInf(float64(r.least), -1)
	for i := 0; i < len(scores); i++ {
		if !(scores[i] > r.least) && !takesAll {
			i += max(simd.Skip(scores[i:], simd.Below, r.least), 1) - 1
			continue
		}
		candidates = append(candidates, int64(i))
	}
	order := ranking[float32]{x: scores, spare: spare}
	order.sort(candidates)
	unscored := 0
	for unscored < len(candidates) && isNaN(scores[candidates[unscored]]) {
		unscored++
	}
	copy(spare, candidates[:unscored])
	copy(candidates[copy(candidates, candidates[unscored:]):], spare)
	return candidates
}

// keep leaves in ranked the boxes that no better one suppresses.
func (r *suppress) keep(c *ops.Call, corners [][4]float32, ranked []int64, kept []float32) []int64 {
	count := 0
	for _, index := range ranked {
		if count == r.most {
			break
		}
		given := corners[index]
		box := simd.Box{
			min(given[0], given[2]), min(given[1], given[3]),
			max(given[0], given[2]), max(given[1], given[3]),
		}
		box[4] = (box[2] - box[0]) * (box[3] - box[1])
		if box.Overlaps(kept, count, r.most, r.limit) {
			continue
		}
		graph.Check(c.Context.Err())
		for i, number := range box {
			kept[i*r.most+count] = number
		}
		ranked[count] = index
		count++
	}
	return ranked[:count]
}
