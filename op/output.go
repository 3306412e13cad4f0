package op

import (
	"reflect"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// held returns the tensor that the scope has for an output, if it fits.
func (r *run) held(output int, meta tensor.Meta) *tensor.Tensor {
	t, ok := r.scope.Get(r.graph.Outputs[output].Name)
	place := r.engine.config.Backend.Place
	if !ok || t.Released() || t.DType() != meta.DType || t.Shape() != meta.Shape || t.Place() != place {
		return nil
	}
	return t
}

// destinations returns memory for a kernel's outputs: the scope's own where
// nothing else in the call shares it.
func (r *run) destinations() []*tensor.Tensor {
	var taken []*tensor.Tensor
	for _, t := range r.sources {
		taken = append(taken, t)
	}
	for i, out := range r.engine.settle(r.graph).Outputs {
		if !out.Static() {
			const problem = "whose shape depends on the data or overflows"
			graph.Failf("a device's kernel cannot be given the output %v, %s", out.Type, problem)
		}
		meta := tensor.Meta{DType: out.DType, Shape: tensor.ShapeOf(ops.MustBeKnown(out.Type)...)}
		t := r.held(i, meta)
		if t == nil || overlapsAny(t, taken) {
			t = r.allocate(r.engine.config.Backend.Place, meta)
		}
		taken = append(taken, t)
	}
	return taken[len(r.sources):]
}

// deliver puts the results in the scope. No name changes unless all can.
func (r *run) deliver(results []*tensor.Tensor) {
	place := r.engine.config.Backend.Place
	final := slices.Clone(results)
	for i, result := range results {
		if held := r.held(i, result.Meta()); held != nil {
			final[i] = held
		} else if result.Place() != place {
			final[i] = r.allocate(place, result.Meta())
		}
	}
	for i, result := range results {
		if final[i] != result {
			graph.Check(tensor.Copy(r.ctx, final[i], result))
		}
	}
	r.loans = slices.DeleteFunc(r.loans, func(t *tensor.Tensor) bool { return slices.Contains(final, t) })
	for i, out := range r.graph.Outputs {
		_, holder := r.scope.find(out.Name)
		t, label := final[i], r.labels[i]
		if r.user != nil && t.Layout() != label.Layout { // Paddle's operators know no Layout
			t = t.WithLayout(label.Layout)
		}
		holder.Set(out.Name, withLoD(t, label.LoD))
	}
}

// withLoD returns t with these sequences, or with none if they don't fit its rows.
func withLoD(t *tensor.Tensor, lod tensor.LoD) *tensor.Tensor {
	if slices.EqualFunc(t.LoD(), lod, slices.Equal) {
		return t
	}
	if view, err := t.WithLoD(lod); err == nil {
		return view
	}
	return withLoD(t, nil)
}

// overlapsAny reports whether t may share memory with one of some others.
func overlapsAny(t *tensor.Tensor, others []*tensor.Tensor) bool {
	return slices.ContainsFunc(others, func(other *tensor.Tensor) bool {
		switch {
		case !t.Place().IsHost() || !other.Place().IsHost():
			if t.Place() != other.Place() {
				return false
			}
			return !reflect.ValueOf(t.Buffer()).Comparable() || t.Buffer() == other.Buffer()
		case t.DType() == tensor.String || other.DType() == tensor.String:
			return t.DType() == other.DType()
		}
		return memory.Overlap(t.Bytes(), other.Bytes())
	})
}
