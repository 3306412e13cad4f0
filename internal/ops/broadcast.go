package ops

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// BroadcastDims returns the shape that two broadcast to, as in NumPy.
func BroadcastDims(a, b []graph.Dim) []graph.Dim {
	long, short := a, b
	if len(a) < len(b) {
		long, short = b, a
	}
	dims, shared := long, true
	for i, d := range short {
		at := i + len(long) - len(short)
		joined := long[at].Broadcast(d)
		if joined == graph.Unknown && long[at].Differs(d) {
			graph.Failf("shapes %s and %s do not broadcast", graph.FormatDims(a), graph.FormatDims(b))
		}
		if joined != long[at] {
			if shared {
				dims = slices.Clone(long)
				shared = false
			}
			dims[at] = joined
		}
	}
	return dims
}

// Fits reports whether part provably broadcasts to whole without enlarging it.
func Fits(part, whole []graph.Dim) bool {
	if len(part) > len(whole) {
		return false
	}
	for i, d := range part {
		if at := whole[i+len(whole)-len(part)]; d != graph.Int(1) && !d.Equal(at) {
			return false
		}
	}
	return true
}

// broadcastAll gives the first output the shape that all inputs broadcast to, if they are ranked.
func broadcastAll(r *graph.Rule) {
	if !r.Ranked() {
		return
	}
	dims := r.Dims(0)
	for i := 1; i < len(r.In); i++ {
		dims = BroadcastDims(dims, r.Dims(i))
	}
	r.Shape(0, dims)
}

// agree returns the better known of two dimensions that must be equal.
func agree(a, b graph.Dim, what string) graph.Dim {
	if a.Differs(b) {
		graph.Failf("%s: %v and %v differ", what, a, b)
	}
	if b.IsConst() {
		return b
	}
	return a
}

// Trackable reports whether t is small enough, and of a type, for shape arithmetic.
func Trackable(t *graph.Type) bool {
	return (t.DType == tensor.Int64 || t.DType == tensor.Int32 || t.DType == tensor.Bool) &&
		t.Static() && t.Rank() <= 1 && t.Size().Int() <= graph.MaxElems
}

// tracked returns the elements of a trackable type, known or not.
func tracked(t *graph.Type) []graph.Dim {
	if elems, ok := t.Contents(); ok {
		return elems
	}
	return graph.Unknowns(t.Size().Int())
}

// track records the elements of a trackable output.
func track(t *graph.Type, elems []graph.Dim) {
	known := false
	for _, d := range elems {
		if t.DType == tensor.Int32 && d.IsConst() && (d.Int64() < math.MinInt32 || d.Int64() > math.MaxInt32) {
			return // it would wrap
		}
		known = known || d != graph.Unknown
	}
	if known {
		t.Elems = elems
	}
}

// trackEach tracks the elements of an element-wise operator's output.
func trackEach(r *graph.Rule, fn func(x []graph.Dim) graph.Dim) {
	if !Trackable(&r.Out[0]) {
		return
	}
	in := make([][]graph.Dim, len(r.In))
	for i := range r.In {
		if !Trackable(&r.In[i]) {
			return
		}
		in[i] = tracked(&r.In[i])
	}
	elems := make([]graph.Dim, r.Out[0].Size().Int())
	args := make([]graph.Dim, len(in))
	for at := range elems {
		for i := range in {
			args[i] = in[i][at%len(in[i])]
		}
		elems[at] = fn(args)
	}
	track(&r.Out[0], elems)
}

// trackSame tracks an output that holds the first input's elements in order.
func trackSame(r *graph.Rule) {
	if Trackable(&r.In[0]) && Trackable(&r.Out[0]) {
		track(&r.Out[0], tracked(&r.In[0]))
	}
}
