package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Suppress keeps the best boxes of each class that do not overlap a better one.
// Its inputs are opposite corners [batch, boxes, 4], scores [batch, classes, boxes],
// the most to keep of a class, the greatest intersection over union that is allowed,
// and the score to beat. It gives int64 rows of an image, a class and a box.
type Suppress struct{}

func (Suppress) sizing() {}

func (Suppress) Infer(r *graph.Rule) {
	r.Tensors(5, 5)
	r.Declare(tensor.Int64)
	r.Shape(0, []graph.Dim{graph.Unknown, graph.Int(3)})
	needOne(r.In[2], tensor.Int64, "the most boxes")
	needOne(r.In[3], tensor.Float32, "the limit of overlap")
	needOne(r.In[4], tensor.Float32, "the least score")
	needType(r.In[0], tensor.Float32)
	needType(r.In[1], tensor.Float32)
	if !r.Ranked(0, 1) {
		return
	}
	boxes, scores := r.Dims(0), r.Dims(1)
	if len(scores) != 3 || !graph.MayEqual(boxes, []graph.Dim{scores[0], scores[2], graph.Int(4)}) {
		graph.Failf("want boxes [batch, n, 4] and scores [batch, classes, n], got %v and %v", r.In[0], r.In[1])
	}
}

func (Suppress) Run(c *Call) {
	batch, classes, count := Around(c.In[1].Dims, 1)
	most := memory.Cast[int64](c.In[2].Bytes)[0]
	limit := c.In[3].Floats()[0]
	least := c.In[4].Floats()[0]
	ranking, rows := Scratch[int](c.Workspace, count), []int64{}
	for line := 0; line < batch*classes && count > 0; line++ {
		boxes := memory.Cast[box](c.In[0].Bytes)[line/classes*count:]
		scores := c.In[1].Floats()[line*count:][:count]
		ranking = ranking[:0]
		for i, score := range scores {
			if score > least || math.IsInf(float64(least), -1) {
				ranking = append(ranking, i)
			}
		}
		slices.SortFunc(ranking, func(i, j int) int { return cmp.Or(cmp.Compare(scores[j], scores[i]), i-j) })
		var kept []box
		for _, i := range ranking {
			if int64(len(kept)) >= most {
				break
			}
			b := boxes[i].ordered()
			if !slices.ContainsFunc(kept, func(better box) bool { return b.overlap(better) > limit }) {
				graph.Check(c.Context.Err())
				kept = append(kept, b)
				rows = append(rows, int64(line/classes), int64(line%classes), int64(i))
			}
		}
	}
	copy(memory.Cast[int64](c.Allocate(0, len(rows)/3, 3).Bytes), rows)
}

// box is two opposite corners.
type box [4]float32

func (b box) ordered() box {
	return box{min(b[0], b[2]), min(b[1], b[3]), max(b[0], b[2]), max(b[1], b[3])}
}

func (b box) area() float32 { return float32(max(b[2]-b[0], 0) * max(b[3]-b[1], 0)) }

// overlap is in float32, as the thresholds that it is compared with are.
func (b box) overlap(o box) float32 {
	shared := box{max(b[0], o[0]), max(b[1], o[1]), min(b[2], o[2]), min(b[3], o[3])}.area()
	return generic.Pick(shared > 0, shared/(b.area()+o.area()-shared), 0)
}
