package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
)

// Relabeling is a viewer that keeps the elements and their order.
type Relabeling interface {
	Viewer
	relabels()
}

type relabel struct{}

func (relabel) relabels() {}

func (relabel) Views(_ *graph.Rule, source View) []View { return []View{source} }

// Identity gives its input, of any kind.
type Identity struct{ relabel }

func (Identity) Infer(r *graph.Rule) {
	if len(r.In) != 1 {
		graph.Failf("wrong number of inputs: %d", len(r.In))
	}
	r.Out = append(r.Out, r.In[0])
	r.Out[0].Data = nil
	trackSame(r)
}

// Reshape gives its first input the dimensions that its second lists. One may
// be -1, and takes what is left.
type Reshape struct {
	relabel
	// ZeroCopies makes a 0 stand for the input's dimension at that position.
	ZeroCopies bool
}

func (o Reshape) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	r.Declare(r.In[0].DType)
	if !r.Counted(1) {
		return
	}
	x, target := &r.In[0], r.Contents(1)
	dims, open := slices.Clone(target), -1
	for i, d := range target {
		switch {
		case d == graph.Int(-1) && open < 0:
			open = i
			dims[i] = graph.Int(1)
		case d.IsConst() && d.Int() < 0:
			graph.Failf("cannot reshape to %s", graph.FormatDims(target))
		case d == graph.Int(0) && o.ZeroCopies:
			dims[i] = graph.Unknown
			if x.Ranked {
				dims[i] = x.Dims[graph.Axis(i, len(x.Dims))]
			}
		case !d.AtLeast(graph.Int(0)) && !slices.ContainsFunc(x.Dims, d.Equal):
			dims[i] = graph.Unknown // it may turn out to be -1
		}
	}
	if open >= 0 {
		dims[open] = graph.Unknown
		if x.Ranked {
			dims[open] = leftOver(x.Dims, slices.Delete(slices.Clone(dims), open, open+1))
		}
	}
	_, numeric := graph.Numbers(target)
	if size := graph.Product(dims); size.Differs(x.Size()) || size == graph.Unknown && numeric && x.Static() {
		graph.Failf("cannot reshape %v to %s", x, graph.FormatDims(target))
	}
	r.Shape(0, dims)
	trackSame(r)
}

// leftOver divides the product of have by that of used. Dimensions in both
// cancel first, which keeps symbols simple and lets an empty batch through.
func leftOver(have, used []graph.Dim) graph.Dim {
	have, divisor := slices.Clone(have), graph.Int(1)
	for _, d := range used {
		if i := slices.IndexFunc(have, d.Equal); i >= 0 {
			have = slices.Delete(have, i, i+1)
		} else {
			divisor = divisor.Mul(d)
		}
	}
	return graph.Product(have).Div(divisor)
}

// Squeeze drops the axes that its second input lists, or with no such input
// every axis of length 1.
type Squeeze struct{ relabel }

func (Squeeze) Infer(r *graph.Rule) {
	r.Tensors(1, 2)
	r.Declare(r.In[0].DType)
	if !r.Ranked(0) || !r.Counted(1) {
		return
	}
	in := r.Dims(0)
	if len(r.In) == 1 {
		if !r.In[0].Static() {
			r.Starved = true
			return
		}
		r.Shape(0, slices.DeleteFunc(slices.Clone(in), graph.Int(1).Equal))
		trackSame(r)
		return
	}
	listed := r.Contents(1)
	axes, known := graph.Numbers(listed)
	if !known {
		r.Shape(0, graph.Unknowns(max(len(in)-len(listed), 0)))
		return
	}
	axes = graph.Axes(axes, len(in))
	var dims []graph.Dim
	for i, d := range in {
		if !slices.Contains(axes, i) {
			dims = append(dims, d)
		} else if d.Differs(graph.Int(1)) {
			graph.Failf("axis %d of %v does not have length 1", i, r.In[0])
		}
	}
	r.Shape(0, dims)
	trackSame(r)
}

// Unsqueeze inserts axes of length 1 at the positions in the result that its
// second input lists.
type Unsqueeze struct{ relabel }

func (Unsqueeze) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	r.Declare(r.In[0].DType)
	if !r.Ranked(0) || !r.Counted(1) {
		return
	}
	in, listed := r.Dims(0), r.Contents(1)
	r.Shape(0, graph.Unknowns(len(in)+len(listed)))
	axes, known := graph.Numbers(listed)
	if !known {
		return
	}
	dims := r.Out[0].Dims
	axes = graph.Axes(axes, len(dims))
	for i := range dims {
		if slices.Contains(axes, i) {
			dims[i] = graph.Int(1)
		} else {
			dims[i], in = in[0], in[1:]
		}
	}
	trackSame(r)
}

// Flatten makes a matrix, whose rows are the axes before Axis.
type Flatten struct {
	relabel
	Axis int
}

func (o Flatten) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	r.Declare(r.In[0].DType)
	r.Shape(0, graph.Unknowns(2))
	if !r.Ranked() {
		return
	}
	in, cut := r.Dims(0), o.Axis
	if cut != len(in) {
		cut = graph.Axis(cut, len(in))
	}
	r.Shape(0, []graph.Dim{graph.Product(in[:cut]), graph.Product(in[cut:])})
}
