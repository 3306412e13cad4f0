package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Pool gives the maximum, sum or mean of each window of [batch, spatial...,
// channels]. Padding is never the maximum.
type Pool struct {
	Window
	Fn     Reduction
	Kernel []int
	// Ceil keeps a last window that overhangs the padding.
	Ceil bool
	// CountPadding makes a mean count the padding, though never the overhang.
	CountPadding bool
	// Indices adds an output that says where each maximum was: the int64
	// position of its pixel within its image.
	Indices bool
}

func (o Pool) Name() string { return reductions[o.Fn].name + "Pool" }

func (o Pool) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	r.Declare(needReal(r.In[0].DType))
	if o.Indices {
		r.Declare(tensor.Int64)
	}
	if !r.Ranked() {
		return
	}
	o.check(spatial(r))
	if len(o.Kernel) != spatial(r) {
		graph.Failf("a kernel of %v does not fit an input of rank %d", o.Kernel, len(r.Dims(0)))
	}
	dims := slices.Clone(r.Dims(0))
	for axis, kernel := range o.Kernel {
		dims[axis+1] = o.outputs(axis, dims[axis+1], graph.Int(kernel), o.Ceil)
	}
	for i := range r.Out {
		r.Shape(i, dims)
	}
}

// Sweeps returns the window along each spatial axis.
func (o Pool) Sweeps(c *Call) []Sweep { return o.sweeps(c.In[0].Dims, c.Out[0].Dims, o.Kernel) }

// Count returns how many elements along one axis a mean divides by.
func (o Pool) Count(s Sweep, out int) int {
	if o.CountPadding {
		s.In, s.Before = s.Before+s.In+s.After, 0
	}
	first, end := s.Taps(out)
	return end - first
}

func (o Pool) Run(c *Call) { byClass(o, c, c.In[0].DType, pool[float64], pool[int64], pool[uint64]) }

func pool[T graph.Wide](o Pool, c *Call) {
	in := c.In[0]
	x := load[T](c, c.In[0])
	sweeps := o.Sweeps(c)
	last, step := len(in.Dims)-1, reductions[o.Fn].step
	channels, image := in.Dims[last], graph.Size(in.Dims[1:last])
	var indices []int64
	if o.Indices {
		indices = memory.Cast[int64](c.Out[1].Bytes)
		memory.Poison(c.Out[1].Bytes) // -1, for a window that is all padding
	}
	produce(c, c.Out[0], func(y []T) {
		for pixel := range len(y) / channels {
			graph.Check(c.Context.Err())
			results := y[pixel*channels:][:channels]
			for i := range results {
				results[i] = identity[T](step, in.DType)
			}
			eachTap(sweeps, pixel, func(_, input int) {
				for i, value := range x[input*channels:][:channels] {
					wins := value > results[i] || isNaN(value) && !isNaN(results[i])
					if at := pixel*channels + i; o.Indices && (wins || indices[at] < 0) {
						indices[at] = int64(input % image)
					}
					results[i] = combine(step, results[i], value)
				}
			})
			if o.Fn == Mean {
				count, rest := 1, pixel
				for _, s := range slices.Backward(sweeps) {
					count = count * o.Count(s, rest%s.Out)
					rest = rest / s.Out
				}
				for i := range results {
					results[i] /= T(max(count, 1))
				}
			}
		}
	})
}

// TakesQuads reports whether a pool is a maximum over a line or an image of bytes whose channels
// come in fours, which tuned kernels take as they are.
func (o Pool) TakesQuads(x graph.Type) bool {
	if o.Fn != Maximum || o.Indices || len(o.Kernel) > 2 || !IsByte(x.DType) || x.Rank() < 1 {
		return false
	}
	channels := x.Dims[x.Rank()-1]
	return channels.IsConst() && channels.Int()%4 == 0
}
