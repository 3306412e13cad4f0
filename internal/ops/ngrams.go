package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// NGrams counts runs of int64 words along the last axis, which becomes float32
// with a count for each column.
type NGrams struct {
	Shortest, Longest int
	// MostSkipped is how many words may lie between each two of a run.
	MostSkipped int

	// The runs are a tree, whose root is 0.
	children map[branch]int
	columns  map[int]int
	width    int
}

type branch struct {
	parent int
	word   int64
}

// Add has a run of words counted in a column.
func (o *NGrams) Add(words []int64, column int) {
	if o.children == nil {
		o.children = map[branch]int{}
		o.columns = map[int]int{}
	}
	at := 0
	for _, word := range words {
		if o.children[branch{at, word}] == 0 {
			o.children[branch{at, word}] = len(o.children) + 1
		}
		at = o.children[branch{at, word}]
	}
	o.columns[at] = column
	o.width = max(o.width, column+1)
}

func (o NGrams) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	needType(r.In[0], tensor.Int64)
	r.Declare(tensor.Float32)
	if !r.Ranked() {
		return
	}
	dims := slices.Clone(r.Dims(0))
	dims[graph.Axis(-1, len(dims))] = graph.Int(o.width)
	r.Shape(0, dims)
}

func (o NGrams) Run(c *Call) {
	x, y := load[int64](c, c.In[0]), c.Out[0].Floats()
	rows, length, _ := Around(c.In[0].Dims, -1)
	clear(y)
	for row := range rows {
		words := x[row*length:][:length]
		for skip := range min(o.MostSkipped, length) + 1 {
			graph.Check(c.Context.Err())
			for start := range words {
				o.count(y[row*o.width:], words[start:], skip)
			}
		}
	}
}

// count adds the runs that begin with the first word.
func (o NGrams) count(counts []float32, words []int64, skip int) {
	shortest := max(o.Shortest, generic.Pick(skip > 0, 2, 1)) // a lone word counts once, and not for each skip
	for at, taken := 0, 0; taken < o.Longest && taken*(skip+1) < len(words); {
		at = o.children[branch{at, words[taken*(skip+1)]}]
		if at == 0 {
			return
		}
		taken++
		if column, ends := o.columns[at]; ends && taken >= shortest {
			counts[column]++
		}
	}
}
