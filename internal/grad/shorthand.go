package grad

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// sumTo undoes the broadcasting of like to the shape of v.
func (d *node) sumTo(v, like value) value {
	if v == nil {
		return nil
	}
	extra := rank(v) - rank(like)
	axes := ops.Sequence(extra)
	for axis, length := range like.Dims {
		switch whole := v.Dims[extra+axis]; {
		case length.Equal(whole):
		case length == graph.Int(1):
			axes = append(axes, extra+axis)
		case !length.IsConst():
			v = d.sumIfRepeated(v, extra+axis, d.Dim(like, axis))
		}
	}
	if len(axes) > 0 {
		v = d.Reduce(ops.Sum, v, axes...)
	}
	return d.shaped(v, like)
}

// sumIfRepeated sums an axis if, at run time, a length turns out to be 1.
func (d *node) sumIfRepeated(v value, axis int, length value) value {
	shape := d.Shape(v)
	isRepeated := d.Op(ops.Equal, length, ops.Ints(1))
	repeats := d.Where(isRepeated, d.Dim(v, axis), ops.Ints(1))
	before := d.Slice(shape, 0, 0, axis)
	after := d.Slice(shape, 0, axis+1, v.Rank())
	split := d.ReshapeTo(v, before, repeats, length, after)
	return d.Op(ops.Reduce{Fn: ops.Sum}, split, ops.Ints(axis))
}

// shaped returns the elements of v in the shape of like.
func (d *node) shaped(v, like value) value {
	if v.Ranked && like.Ranked && graph.EqualDims(v.Dims, like.Dims) {
		return v
	}
	return d.Op(ops.Reshape{}, v, d.Shape(like))
}

// count returns the number of elements of v, with rank 0.
func (d *node) count(v value) value { return d.Op(ops.Reduce{Fn: ops.Product}, d.Shape(v)) }

// indicator is 1 where a comparison holds, and 0 elsewhere.
func (d *node) indicator(op ops.Compare, a, b value) value { return d.Cast(d.Op(op, a, b), a.DType) }

func (d *node) affine(x value, times, plus float64) value {
	return d.Op(ops.Unary{Fn: ops.Affine, Alpha: times, Beta: plus}, x)
}

// known returns the numbers in a list that a rule cannot do without.
func known(list value, what string) []int {
	numbers, ok := list.Ints()
	if !ok {
		graph.Failf("%s must be known before the run", what)
	}
	return numbers
}

func rank(v value) int {
	if !v.Ranked {
		graph.Failf("the rank of %v must be known before the run", v.Type)
	}
	return v.Rank()
}

// plus adds two terms, of which either may be nil.
func plus(b *ops.Builder, x, y value) value {
	switch {
	case x == nil:
		return y
	case y == nil:
		return x
	}
	return b.Add(x, y)
}
