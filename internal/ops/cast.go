package ops

import (
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Cast converts elements between real and narrow types. A float becomes an integer
// by rounding toward zero.
type Cast struct {
	To tensor.DType
	// Saturate gives the nearest number that an integer or a narrow float can
	// hold, where it would otherwise wrap or overflow. For an integer, NaN gives
	// the least.
	Saturate bool
	Rounding graph.Rounding
}

func (Cast) elementwise() {}

func (o Cast) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	for _, dtype := range []tensor.DType{r.In[0].DType, o.To} {
		if !graph.IsNarrow(dtype) {
			needReal(dtype)
		}
	}
	r.Declare(o.To)
	r.ShapeLike(0, 0)
	if o.To != tensor.Bool && !o.Saturate {
		trackSame(r)
	}
}

func (o Cast) Run(c *Call) {
	from := c.In[0].DType
	switch {
	case !o.Saturate || !o.To.IsInteger():
		byClass(o, c, from, cast[float64], cast[int64], cast[uint64])
	case o.To.IsUnsigned():
		byClass(o, c, from, saturate[float64, uint64], saturate[int64, uint64], saturate[uint64, uint64])
	default:
		byClass(o, c, from, saturate[float64, int64], saturate[int64, int64], saturate[uint64, int64])
	}
}

func saturate[From graph.Wide, To int64 | uint64](o Cast, c *Call) {
	x := load[From](c, c.In[0])
	produce(c, c.Out[0], func(y []To) {
		for i := range y {
			y[i] = saturated[To](x[i], o.To)
		}
	})
}

// saturated returns the integer of some type that is nearest to x, rounding toward zero. NaN gives the least.
func saturated[To int64 | uint64, From graph.Wide](x From, dtype tensor.DType) To {
	low, high := identity[To](Max, dtype), identity[To](Min, dtype)
	switch rounded := float64(x); {
	case !(rounded >= float64(low)):
		return low
	case rounded > float64(high), rounded == float64(high) && x > 0 && isPast(x, high):
		return high
	}
	return To(x)
}

// isPast reports whether x is at least a limit that it equals as a float64, which 64 bits overfill.
func isPast[From graph.Wide, To int64 | uint64](x From, limit To) bool {
	if _, isFloat := any(x).(float64); isFloat {
		return true
	}
	return uint64(x) >= uint64(limit)
}

func cast[T graph.Wide](o Cast, c *Call) {
	if x := load[T](c, c.In[0]); graph.IsNarrow(o.To) {
		graph.Encode(c.Out[0].Bytes, o.To, x, o.Saturate, o.Rounding)
	} else {
		graph.Narrow(c.Out[0].Bytes, o.To, x)
	}
}

// BitCast reads the bits of each element as another type of the same width.
type BitCast struct{ To tensor.DType }

func (o BitCast) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	if from := r.In[0].DType; from == tensor.String || o.To == tensor.String || from.Bits() != o.To.Bits() {
		graph.Failf("cannot read the bits of %v as %v", from, o.To)
	}
	r.Declare(o.To)
	r.ShapeLike(0, 0)
}

func (o BitCast) Run(c *Call) {
	copy(c.Out[0].Bytes, c.In[0].Bytes)
	if o.To == tensor.Bool { // any other byte is no Go bool
		for i, b := range c.Out[0].Bytes {
			c.Out[0].Bytes[i] = min(b, 1)
		}
	}
}

// Limits returns the least and the greatest value of an integer type of up to 32 bits.
func Limits(dtype tensor.DType) (low, high float64) {
	if dtype.IsUnsigned() {
		return 0, math.Ldexp(1, dtype.Bits()) - 1
	}
	return -math.Ldexp(1, dtype.Bits()-1), math.Ldexp(1, dtype.Bits()-1) - 1
}
