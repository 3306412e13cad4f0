package paddle

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// node is what a converter works on. Its slots and attributes have been checked.
type node struct {
	*ops.Builder
	inputs    map[string][]value
	attrs     map[string]any
	sequences []value
	spatial   int
}

// in returns the value in a slot, or nil if it is left out.
func (n *node) in(slot string) value {
	if len(n.inputs[slot]) == 0 {
		return nil
	}
	return n.inputs[slot][0]
}

func (n *node) flag(name string) bool     { return n.attrs[name].(bool) }
func (n *node) int(name string) int       { return n.attrs[name].(int) }
func (n *node) ints(name string) []int    { return n.attrs[name].([]int) }
func (n *node) float(name string) float64 { return n.attrs[name].(float64) }
func (n *node) text(name string) string   { return n.attrs[name].(string) }

// dtype returns the element type that an attribute names, or fallback if it is unset.
func (n *node) dtype(name string, fallback tensor.DType) tensor.DType {
	return generic.Pick(n.int(name) == unset, fallback, dtypes[n.int(name)])
}

// integers returns a list of int64, from the first of the slots that is filled,
// or else from the attribute.
func (n *node) integers(name string, slots ...string) value {
	for _, slot := range slots {
		if parts := n.inputs[slot]; len(parts) > 0 {
			return n.join(parts...)
		}
	}
	switch v := n.attrs[name].(type) {
	case value:
		return n.join(v)
	case int:
		return ops.Ints(v)
	}
	return ops.Ints(n.ints(name)...)
}

// join returns the integers in some values as one list of int64.
func (n *node) join(parts ...value) value {
	lists := generic.Map(parts, func(part value) value {
		if !part.DType.IsInteger() {
			graph.Failf("want integers for a shape, a count or an axis, got %v", part.Type)
		}
		return n.Cast(n.flat(part), tensor.Int64)
	})
	if len(lists) == 1 {
		return lists[0]
	}
	return n.Concat(0, lists...)
}

// fixed is integers for a list that no node can wait for.
func (n *node) fixed(name string, slots ...string) []int {
	list, ok := n.integers(name, slots...).Ints()
	if !ok {
		graph.Failf("%q must be known before the model runs", name)
	}
	return list
}

// axis is fixed for one number.
func (n *node) axis(name string, slots ...string) int {
	list := n.fixed(name, slots...)
	if len(list) != 1 {
		graph.Failf("%q is %v, want one number", name, list)
	}
	return list[0]
}

// number returns a scalar, from the slot if it is filled, or else from the attribute.
func (n *node) number(dtype tensor.DType, name, slot string) value {
	v := n.in(slot)
	if v == nil {
		v, _ = n.attrs[name].(value)
		if v == nil {
			return ops.Scalar(dtype, n.float(name))
		}
	}
	if number, ok := v.Scalar(); ok && v.DType.IsFloat() { // PIR scales even a shape by a float
		return ops.Scalar(dtype, number)
	}
	return n.Cast(n.Reshape(v), dtype)
}

// flat returns the elements of x with rank 1.
func (n *node) flat(x value) value {
	if x.Rank() == 1 {
		return x
	}
	return n.Reshape(x, -1)
}

// floats returns the value in a slot, which must have a floating-point type.
func (n *node) floats(slot string) value {
	x := n.in(slot)
	if !x.DType.IsFloat() {
		graph.Failf("want a floating-point type, got %v", x.DType)
	}
	return x
}

// widened applies a formula to half floats in float32, so that it rounds only once.
func (n *node) widened(x value, formula func(x value) value) value {
	y := formula(n.widen(x))
	return n.Cast(y, x.DType)
}

func (n *node) widen(x value) value {
	return n.Cast(x, generic.Pick(ops.IsHalf(x.DType), tensor.Float32, x.DType))
}

// filled returns a number, with the element type of x, in the shape that some lists make.
func (n *node) filled(x value, number float64, dims ...value) value {
	return n.Op(ops.Expand{}, ops.Like(x, number), n.Concat(0, dims...))
}

// positions returns each element's index along one axis of x, to be broadcast.
func (n *node) positions(x value, axis int) value {
	axis = graph.Axis(axis, x.KnownRank())
	return n.align(n.UpTo(n.Dim(x, axis)), axis, x.Rank())
}

// span is Slice with bounds that are lists of one.
func (n *node) span(x value, axis int, start, end value) value {
	return n.Op(ops.Slice{}, x, start, end, ops.Ints(axis), ops.Ints(1))
}

// along folds one axis away.
func (n *node) along(fn ops.Reduction, x value, axis int) value {
	return n.Op(ops.Reduce{Fn: fn}, x, ops.Ints(axis))
}

// unless returns x, or fails with a reason when the model runs if any of some truths holds.
func (n *node) unless(faults value, reason string, x value) value {
	if known, ok := faults.Ints(); ok && !slices.Contains(known, 1) {
		return x
	}
	isFaulty := n.Op(ops.Reduce{Fn: ops.Maximum}, faults)
	fail := func(*format.Closure) []value {
		graph.Failf("%s", reason)
		return nil
	}
	checked := format.Choose(n.Builder, isFaulty, fail, giving(x))[0]
	return n.ReshapeTo(checked, n.Shape(x))
}

func (n *node) plus(x value, term float64) value { return n.Add(x, ops.Like(x, term)) }

func (n *node) below(x value, bound float64) value { return n.Op(ops.Less, x, ops.Like(x, bound)) }

func (n *node) equals(x value, number float64) value { return n.Op(ops.Equal, x, ops.Like(x, number)) }

// align gives x trailing axes, so that it broadcasts from one axis of some rank on.
func (n *node) align(x value, axis, rank int) value {
	if axis < 0 || axis > rank-x.KnownRank() {
		graph.Failf("%v does not fit %d dimensions from axis %d on", x.Type, rank, axis)
	}
	return n.Unsqueeze(x, ops.Sequence(rank - axis)[x.Rank():]...)
}

// alongAxis applies an operator that keeps the rank. Paddle lets a scalar have
// the axes 0 and -1.
func (n *node) alongAxis(op graph.Op, x value, others ...value) []value {
	if x.Rank() != 0 {
		return n.Node(op, append([]value{x}, others...)...)
	}
	results := n.alongAxis(op, n.flat(x), others...)
	return generic.Map(results, func(y value) value { return n.Reshape(y) })
}

// toEnd is a bound past the end of any axis.
const toEnd = math.MaxInt

// lengthOf returns the size of a list that has an element for each of some axes.
func lengthOf(list value) int {
	size := list.Size()
	if !size.IsConst() || size.Int() > tensor.MaxRank {
		graph.Failf("want a list of a fixed length of at most %d, got %v", tensor.MaxRank, list.Type)
	}
	return size.Int()
}

func saturate(x int64) int { return int(min(max(x, math.MinInt), math.MaxInt)) }
