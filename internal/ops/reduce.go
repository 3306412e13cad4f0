package ops

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Reduction is a way to fold many numbers into one.
type Reduction uint8

// The reductions. Of no elements they give their identity, and Mean gives NaN.
const (
	Sum Reduction = iota
	Mean
	Product
	Maximum
	Minimum
)

var reductions = [...]struct {
	name string
	step Binary
}{Sum: {"Sum", Add}, Mean: {"Mean", Add}, Product: {"Prod", Mul}, Maximum: {"Max", Max}, Minimum: {"Min", Min}}

// Step returns the operator that folds two numbers.
func (fn Reduction) Step() Binary { return reductions[fn].step }

// Reduce folds the axes of its first input that its second lists, or with no
// such input all of them.
type Reduce struct {
	Fn   Reduction
	Keep bool // the folded axes, with length 1
}

func (o Reduce) Name() string { return "Reduce" + reductions[o.Fn].name }

// Axes returns the folded axes, if they are known.
func (Reduce) Axes(r *graph.Rule) ([]int, bool) {
	if !r.Ranked(0) || !r.Counted(1) {
		return nil, false
	}
	if len(r.In) == 1 {
		return Sequence(len(r.Dims(0))), true
	}
	axes, known := graph.Numbers(r.Contents(1))
	return graph.Axes(axes, len(r.Dims(0))), known
}

func (o Reduce) Infer(r *graph.Rule) {
	r.Tensors(1, 2)
	r.Declare(needReal(r.In[0].DType))
	if !r.Ranked(0) {
		return
	}
	in := r.Dims(0)
	if o.Keep {
		r.Shape(0, graph.Unknowns(len(in)))
	}
	if !r.Counted(1) {
		return
	}
	axes, known := o.Axes(r)
	if !known {
		r.Shape(0, graph.Unknowns(max(len(in)-generic.Pick(o.Keep, 0, len(r.Contents(1))), 0)))
		return
	}
	r.Shape(0, folded(in, o.Keep, axes...))
	if o.Fn == Product && len(axes) == 1 && trackable(&r.In[0]) {
		track(&r.Out[0], []graph.Dim{graph.Product(tracked(&r.In[0]))})
	}
}

func folded(in []graph.Dim, keep bool, axes ...int) []graph.Dim {
	var dims []graph.Dim
	for i, d := range in {
		if !slices.Contains(axes, i) {
			dims = append(dims, d)
		} else if keep {
			dims = append(dims, graph.Int(1))
		}
	}
	return dims
}

func (o Reduce) Run(c *Call) {
	byClass(o, c, c.Out[0].DType, reduce[float64], reduce[int64], reduce[uint64])
}

func reduce[T graph.Wide](o Reduce, c *Call) {
	in, x := c.In[0], load[T](c, c.In[0])
	var room [tensor.MaxRank]int
	kept := append(room[:0], in.Dims...)
	if len(c.In) == 1 {
		kept = nil
	} else {
		for _, axis := range load[int64](c, c.In[1]) {
			kept[graph.Axis(int(axis), len(kept))] = 1
		}
	}
	// The region pairs each result, as its source, with the elements that it folds.
	region := BroadcastRegion(kept, in.Dims)
	inner, step := region.Inner(), reductions[o.Fn].step
	produce(c, c.Out[0], func(y []T) {
		start := identity[T](step, c.Out[0].DType)
		for i := range y {
			y[i] = start
		}
		region.Rows(func(result, at int) {
			for _, value := range x[at:][:inner.Size] {
				y[result] = combine(step, y[result], value)
				result += inner.From
			}
		})
		if n := len(x) / len(y); o.Fn == Mean && (n > 0 || c.Out[0].DType.IsFloat()) {
			for i := range y {
				y[i] /= T(n)
			}
		}
	})
}

// CastReduce is a [Reduce] of its input as another type, such as a sum of bytes in 64 bits.
type CastReduce struct {
	Reduce Reduce
	To     tensor.DType
}

func (o CastReduce) Name() string { return o.Reduce.Name() }

func (o CastReduce) Infer(r *graph.Rule) {
	o.Reduce.Infer(r)
	r.Out[0].DType, r.Out[0].Elems = needReal(o.To), nil
}

func (o CastReduce) Expand(b *Builder, in []Value) []Value {
	return b.Node(o.Reduce, append([]Value{b.Cast(in[0], o.To)}, in[1:]...)...)
}

// identity returns the element of dtype that step leaves others unchanged with.
func identity[T graph.Wide](step Binary, dtype tensor.DType) T {
	highest := ^uint64(0) >> (64 - dtype.Bits())
	switch {
	case step == Add:
		return 0
	case step == Mul:
		return 1
	case dtype.IsFloat():
		return T(math.Inf(generic.Pick(step == Max, -1, 1)))
	case dtype.IsUnsigned() || dtype == tensor.Bool:
		return T(generic.Pick(step == Max, 0, highest))
	}
	return T(generic.Pick(step == Max, ^int64(highest>>1), int64(highest>>1)))
}

// CumSum gives the running sums of its first input along the axis that its
// second names.
type CumSum struct {
	Exclusive bool // of the element itself
	Reverse   bool
}

func (CumSum) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	r.Declare(needReal(r.In[0].DType))
	if axis := r.In[1]; !axis.DType.IsInteger() || axis.Size().Differs(graph.Int(1)) {
		graph.Failf("the axis is %v, want one integer", axis)
	}
	if !r.ShapeLike(0, 0) {
		return
	}
	if axis, ok := r.In[1].Ints(); ok {
		graph.Axis(axis[0], len(r.Dims(0)))
	}
}

// Axis returns the one that a call sums along.
func (CumSum) Axis(c *Call) int { return int(load[int64](c, c.In[1])[0]) }

func (o CumSum) Run(c *Call) {
	byClass(o, c, c.In[0].DType, cumSum[float64], cumSum[int64], cumSum[uint64])
}

func cumSum[T graph.Wide](o CumSum, c *Call) {
	x := load[T](c, c.In[0])
	outer, length, inner := Around(c.In[0].Dims, o.Axis(c))
	produce(c, c.Out[0], func(y []T) {
		for line := range outer * inner {
			var sum T
			for i := range length {
				at := (line/inner*length+generic.Pick(o.Reverse, length-1-i, i))*inner + line%inner
				y[at] = generic.Pick(o.Exclusive, sum, sum+x[at])
				sum += x[at]
			}
		}
	})
}
