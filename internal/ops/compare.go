package ops

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Compare gives a boolean for each pair of elements. For "greater", swap the
// inputs.
type Compare uint8

// The comparisons. Only NotEqual holds for NaN.
const (
	Equal Compare = iota
	NotEqual
	Less
	LessOrEqual
)

func (o Compare) Name() string { return [...]string{"Equal", "NotEqual", "Less", "LessOrEqual"}[o] }

func (Compare) elementwise() {}

func (o Compare) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	if dtype := r.SameDType(0); dtype != tensor.String {
		needReal(dtype)
	}
	r.Declare(tensor.Bool)
	broadcastAll(r)
	trackEach(r, func(x []graph.Dim) graph.Dim { return o.symbolic(x[0], x[1]) })
}

func (o Compare) symbolic(x, y graph.Dim) graph.Dim {
	var holds bool
	switch {
	case x.Equal(y):
		holds = o == Equal || o == LessOrEqual
	case y.AtLeast(x.Add(graph.Int(1))):
		holds = o != Equal
	case x.AtLeast(y.Add(graph.Int(1))):
		holds = o == NotEqual
	default:
		return graph.Unknown
	}
	return graph.Int(generic.Pick(holds, 1, 0))
}

func (o Compare) Run(c *Call) {
	if c.In[0].DType != tensor.String {
		byClass(o, c, c.In[0].DType, compareNumbers[float64], compareNumbers[int64], compareNumbers[uint64])
		return
	}
	x, y := repeated(c, c.In[0]), repeated(c, c.In[1])
	compare(o, c.Out[0], x.Strings, y.Strings)
}

func compareNumbers[T graph.Wide](o Compare, c *Call) {
	out := c.Out[0]
	compare(o, out, loadBroadcast[T](c, c.In[0], out.Dims), loadBroadcast[T](c, c.In[1], out.Dims))
}

func compare[T graph.Wide | string](o Compare, out *graph.Array, x, y []T) {
	truths := memory.Cast[bool](out.Bytes)
	for i := range truths {
		switch o {
		case Equal:
			truths[i] = x[i] == y[i]
		case NotEqual:
			truths[i] = x[i] != y[i]
		case Less:
			truths[i] = x[i] < y[i]
		default:
			truths[i] = x[i] <= y[i]
		}
	}
}

// Where takes each element from its second input where its first is true, and
// from its third elsewhere.
type Where struct{}

func (Where) elementwise() {}

func (Where) Infer(r *graph.Rule) {
	r.Tensors(3, 3)
	if r.In[0].DType != tensor.Bool {
		graph.Failf("the condition is %v, want bool", r.In[0].DType)
	}
	r.Declare(r.SameDType(1))
	broadcastAll(r)
	trackEach(r, func(x []graph.Dim) graph.Dim {
		if !x[0].IsConst() {
			return graph.Unknown
		}
		return generic.Pick(x[0].Int() != 0, x[1], x[2])
	})
}

func (Where) Run(c *Call) {
	out := c.Out[0]
	c.Copy(BroadcastRegion(c.In[2].Dims, out.Dims), out, c.In[2])
	condition := repeated(c, c.In[0]).Bytes
	yes := repeated(c, c.In[1])
	for start := 0; start < len(condition); start++ {
		end := start
		for end < len(condition) && condition[end] != 0 {
			end++
		}
		if end > start {
			copyRun(out, start, &yes, start, end-start)
			start = end
		}
	}
}

// repeated returns an input broadcast to the shape of the first output.
func repeated(c *Call, a *graph.Array) graph.Array {
	dims := c.Out[0].Dims
	if a.Size() == graph.Size(dims) {
		return *a
	}
	whole := graph.Array{DType: a.DType, Dims: dims}
	if size := graph.ByteSize(a.DType, dims, c.Budget); a.DType == tensor.String {
		whole.Strings = make([]string, whole.Size())
	} else {
		whole.Bytes = Scratch[byte](c.Workspace, size)
	}
	region := BroadcastRegion(a.Dims, dims)
	region.Copy(&whole, a)
	return whole
}
