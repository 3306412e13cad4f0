package ops

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Shape gives the dimensions of its input as a list of int64.
type Shape struct{}

func (Shape) measuring() {}

func (Shape) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	r.Declare(tensor.Int64)
	r.Shape(0, []graph.Dim{graph.Unknown})
	if !r.Ranked() {
		return
	}
	dims := r.Dims(0)
	r.Shape(0, []graph.Dim{graph.Int(len(dims))})
	track(&r.Out[0], dims)
}

func (Shape) Run(c *Call) {
	produce(c, c.Out[0], func(y []int64) {
		for i, d := range c.In[0].Dims {
			y[i] = int64(d)
		}
	})
}

// Formula is shape arithmetic that has been folded: a scalar or a list whose
// elements are expressions in the dimensions of its inputs.
type Formula struct {
	DType  tensor.DType
	Scalar bool
	Elems  []graph.Dim
	// Sources are the values that the symbols in Elems came from. The inputs
	// stand for them, in order.
	Sources []Value
}

func (Formula) measuring() {}

func (o Formula) Infer(r *graph.Rule) {
	r.Declare(o.DType)
	r.Shape(0, generic.Pick(o.Scalar, nil, []graph.Dim{graph.Int(len(o.Elems))}))
	if !r.Ranked() {
		return
	}
	elems := make([]graph.Dim, len(o.Elems))
	for i, d := range o.Elems {
		elems[i] = d.Substitute(func(s graph.Source) graph.Dim {
			dims := r.Dims(slices.Index(o.Sources, s.Value))
			return dims[graph.Axis(s.Axis, len(dims))]
		})
	}
	track(&r.Out[0], elems)
}

func (o Formula) Run(c *Call) {
	elems := c.Rule.Out[0].Elems
	if elems == nil || slices.Contains(elems, graph.Unknown) {
		graph.Failf("%s has no value for these shapes", graph.FormatDims(o.Elems))
	}
	produce(c, c.Out[0], func(y []int64) {
		for i, d := range elems {
			y[i] = d.Int64()
		}
	})
}

// Range counts from its first input up to, but without, its second, in steps of
// its third.
type Range struct{}

func (Range) Infer(r *graph.Rule) {
	r.Tensors(3, 3)
	r.Declare(needReal(r.SameDType(0)))
	for _, t := range r.In {
		if t.Size().Differs(graph.Int(1)) {
			graph.Failf("start, limit and step must be single numbers, got %v", t)
		}
	}
	r.Shape(0, []graph.Dim{graph.Unknown})
	step, known := r.In[2].Scalar()
	if known && (step == 0 || math.IsNaN(step)) {
		graph.Failf("the step is %v", step)
	}
	if r.In[0].DType.IsFloat() {
		start, hasStart := r.In[0].Scalar()
		limit, hasLimit := r.In[1].Scalar()
		if count := math.Ceil((limit - start) / step); known && hasStart && hasLimit && count < 1<<62 {
			r.Shape(0, []graph.Dim{graph.Int(int64(max(count, 0)))})
		}
		return
	}
	var bounds [3]graph.Dim
	for i := range bounds {
		elems, ok := r.In[i].Contents()
		if !ok {
			return
		}
		bounds[i] = elems[0]
	}
	if distance, step := bounds[1].Sub(bounds[0]), bounds[2]; step.IsConst() {
		direction := graph.Int(sign(step.Int64()))
		r.Shape(0, []graph.Dim{distance.Mul(direction).CeilDiv(step.Mul(direction)).Max(graph.Int(0))})
	}
}

func (o Range) Run(c *Call) {
	byClass(o, c, c.In[0].DType, count[float64], count[int64], count[uint64])
}

func count[T graph.Wide](_ Range, c *Call) {
	start, step := load[T](c, c.In[0])[0], load[T](c, c.In[2])[0]
	produce(c, c.Out[0], func(y []T) {
		for i := range y {
			y[i] = start + T(i)*step
		}
	})
}
