package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
)

// Scattering says how scattered updates meet the elements that are there.
type Scattering struct {
	Combine bool // instead of replacing
	By      Binary
}

// ScatterElements undoes GatherElements: it gives its first input, with its
// third written at the indices in its second.
type ScatterElements struct {
	Axis int
	Scattering
}

func (o ScatterElements) Infer(r *graph.Rule) {
	o.infer(r)
	if r.Ranked() {
		checkElementIndices(r, o.Axis)
		checkUpdates(r, r.Dims(1))
	}
}

func (o ScatterElements) Run(c *Call) {
	o.run(c, func(visit func(i, at, n int)) { eachElement(c, o.Axis, func(i, at int) { visit(i, at, 1) }) })
}

// ScatterND undoes GatherND in the same way.
type ScatterND struct{ Scattering }

func (o ScatterND) Infer(r *graph.Rule) {
	o.infer(r)
	if knowsTuples(r) {
		checkUpdates(r, tupleSlices(r, 0))
	}
}

func (o ScatterND) Run(c *Call) {
	o.run(c, func(visit func(i, at, n int)) { eachTuple(c, 0, visit) })
}

func (s Scattering) infer(r *graph.Rule) {
	r.Tensors(3, 3)
	declareIndexed(r)
	if r.In[2].DType != r.In[0].DType {
		graph.Failf("the updates are %v, want %v", r.In[2].DType, r.In[0].DType)
	}
	if s.Combine {
		needReal(r.In[0].DType)
		if !slices.Contains([]Binary{Add, Sub, Mul, Max, Min}, s.By) {
			graph.Failf("cannot combine updates by %s", s.By.Name())
		}
	}
	r.ShapeLike(0, 0)
}

func (s Scattering) run(c *Call, each func(visit func(i, at, n int))) {
	x, y := c.In[0], c.Out[0]
	switch {
	case !s.Combine:
		copyRun(y, 0, x, 0, x.Size())
		each(func(i, at, n int) { copyRun(y, at, c.In[2], i, n) })
	case x.DType.IsFloat():
		accumulate[float64](c, s.By, each)
	case x.DType.IsUnsigned():
		accumulate[uint64](c, s.By, each)
	default:
		accumulate[int64](c, s.By, each)
	}
}

func accumulate[T graph.Wide](c *Call, by Binary, each func(visit func(i, at, n int))) {
	updates := load[T](c, c.In[2])
	produce(c, c.Out[0], func(y []T) {
		copy(y, load[T](c, c.In[0]))
		each(func(i, at, n int) {
			for j := range n {
				y[at+j] = combine(by, y[at+j], updates[i+j])
			}
		})
	})
}
