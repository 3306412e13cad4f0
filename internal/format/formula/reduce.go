package formula

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/ops"
)

// LogSumExp folds the listed axes, or all if the list is nil. It takes the greatest
// element out first, so that exp cannot overflow.
func LogSumExp(b *ops.Builder, x, axes value, keep bool) value {
	reduce := func(op ops.Reduce, terms value) value {
		if axes == nil {
			return b.Op(op, terms)
		}
		return b.Op(op, terms, axes)
	}
	peak := reduce(ops.Reduce{Fn: ops.Maximum, Keep: true}, x)
	finite := b.Op(ops.Less, b.Apply(ops.Abs, peak), ops.Like(x, math.Inf(1)))
	peak = b.Where(finite, peak, ops.Like(x, 0))
	powers := b.Apply(ops.Exp, b.Sub(x, peak))
	logSum := b.Apply(ops.Log, reduce(ops.Reduce{Fn: ops.Sum, Keep: keep}, powers))
	return b.Add(logSum, reduce(ops.Reduce{Fn: ops.Maximum, Keep: keep}, peak))
}

// Scan gives the running results of an associative function, such as running products.
type Scan struct {
	Combine func(b *ops.Builder, x, y value) value
	// Identity is the constant that Combine leaves other numbers unchanged by.
	Identity  value
	Exclusive bool // of the element itself
	Reverse   bool
}

// Along scans the one axis in a list. Each trip doubles how many elements a result covers.
func (s Scan) Along(b *ops.Builder, x, axis value) value {
	length := take(b, b.Shape(x), axis)
	if s.Exclusive {
		x = s.shift(b, x, b.Op(ops.Min, length, ops.Int(1)), axis)
	}
	double := func(c *format.Closure, _, _ value, carried []value) []value {
		results, span := carried[0], carried[1]
		doubled := b.Add(span, span)
		unfinished := b.Op(ops.Less, doubled, c.Capture(length))
		earlier := s.shift(b, results, span, c.Capture(axis))
		return []value{unfinished, s.Combine(b, results, earlier), doubled}
	}
	going := b.Op(ops.Less, ops.Int(1), length)
	return format.Loop(b, length, going, []value{x, ops.Int(1)}, double)[0]
}

// shift moves the elements on in the direction of the scan, and fills in with the identity.
func (s Scan) shift(b *ops.Builder, x, by, axis value) value {
	amounts := b.Mul(by, generic.Pick(s.Reverse, ops.Ints(-1, 1), ops.Ints(1, -1)))
	shifted := b.Op(ops.Pad{}, x, amounts, s.Identity, axis)
	return b.ReshapeTo(shifted, b.Shape(x))
}
