package paddle

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Paddle's quantisation is symmetric, and a scale is the number that the greatest code stands for.
// Programs keep codes in floats. Here those floats are a Dequantize of int8 by a step of 1, so that
// whatever reads them can find the bytes, and the compiler can give them to the integer kernels.

// quantizer maps the numbers from -scale to scale onto the codes from -top to top.
type quantizer struct {
	*node
	scale value // a scalar, or shaped to broadcast along an axis
	top   float64
	// halvesAway rounds halves away from zero and not to even, and has no code of -top-1.
	halvesAway bool
}

var byteZero = ops.Scalar(tensor.Int8, 0)

// asFloats returns the float32 codes that a program has for some bytes.
func (n *node) asFloats(bytes value) value {
	return n.Op(ops.Dequantize{}, bytes, ops.Scalar(tensor.Float32, 1), byteZero)
}

// bytesBehind undoes asFloats. It returns nil for any other value.
func bytesBehind(codes value) value {
	if _, ok := graph.Producer[ops.Dequantize](codes); !ok {
		return nil
	}
	step, isKnown := codes.Node.In[1].Scalar()
	return generic.Pick(isKnown && step == 1, codes.Node.In[0], nil)
}

// bytesOf returns codes as int8, or nil if they are not known to fit that.
func (n *node) bytesOf(codes value) value {
	if codes.DType == tensor.Int8 {
		return codes
	}
	isNoByte := func(x float64) bool { return !isWhole(x) || x < math.MinInt8 || x > math.MaxInt8 }
	if overflows, isKnown := anyElement(codes, isNoByte); isKnown && !overflows {
		return n.Cast(codes, tensor.Int8)
	}
	return bytesBehind(codes)
}

// weightsFor returns weights as codes if those are what they and the input x of their product hold.
// A frozen program multiplies the codes themselves, and scales the result.
func (n *node) weightsFor(x, weights value) value {
	if bytesBehind(x) == nil || weights.DType != tensor.Float32 {
		return weights
	}
	if bytes := n.bytesOf(weights); bytes != nil {
		return n.asFloats(bytes)
	}
	return weights
}

// step returns what a code of 1 stands for, as a constant if that is one number.
func (q quantizer) step() value {
	if scale, ok := q.scale.Scalar(); ok {
		return ops.Like(q.scale, scale/q.top)
	}
	return q.Div(q.scale, ops.Like(q.scale, q.top))
}

func (q quantizer) dequantize(codes value) value {
	if bytes := q.bytesOf(codes); bytes != nil {
		return q.Op(ops.Dequantize{}, bytes, q.step(), byteZero)
	}
	return q.Mul(q.Cast(codes, q.scale.DType), q.step())
}

// tinyScale is the greatest scale that Paddle takes for zero.
const tinyScale = 1e-30

// quantize returns codes with the element type of x.
func (q quantizer) quantize(x value) value {
	if x.DType != tensor.Float32 || q.top > math.MaxInt8 {
		return q.rounded(x)
	}
	if scale, ok := q.scale.Scalar(); ok && scale > tinyScale && x.Constant == nil {
		return q.asFloats(q.quantizeActivations(x, scale))
	}
	return q.asFloats(q.Cast(q.rounded(x), tensor.Int8))
}

// rounded finds codes in Paddle's own arithmetic, so that weights get exactly its codes.
func (q quantizer) rounded(x value) value {
	scale := q.Cast(q.scale, x.DType)
	divisor := q.Where(q.Op(ops.Less, ops.Like(x, tinyScale), scale), scale, q.plus(scale, 1e-6))
	factor := q.Scale(q.Apply(ops.Reciprocal, divisor), q.top)
	if !q.halvesAway {
		codes := q.Apply(ops.Round, q.Mul(x, factor))
		return q.Op(ops.Unary{Fn: ops.Clip, Alpha: -q.top - 1, Beta: q.top}, codes)
	}
	size := q.Op(ops.Min, q.Apply(ops.Abs, x), scale)
	return q.Mul(q.Apply(ops.Sign, x), q.roundHalfUp(q.Mul(size, factor)))
}

// roundHalfUp is exact, where adding ½ would round the float just below it.
func (n *node) roundHalfUp(x value) value {
	floor := n.Apply(ops.Floor, x)
	return n.Where(n.below(n.Sub(x, floor), 0.5), floor, n.plus(floor, 1))
}

// quantizeActivations returns int8, from the operator that a product can take into its epilogue.
func (q quantizer) quantizeActivations(x value, scale float64) value {
	step, least := scale/q.top, -q.top-1
	if q.halvesAway {
		step *= 1 - 0x1p-22 // the least that is sure to tip a half, which Quantize would round to even
		least = -q.top
	}
	activation, _ := graph.Producer[ops.Unary](x)
	isAboveLeast := activation.Fn == ops.Clip && activation.Alpha >= 0
	if q.top < math.MaxInt8 || least > math.MinInt8 && !isAboveLeast {
		x = q.Op(ops.Unary{Fn: ops.Clip, Alpha: least * step, Beta: q.top * step}, x)
	}
	return q.Op(ops.Quantize{}, x, ops.Like(x, step), byteZero)
}

// anyElement reports whether a constant has a number that passes a test. That is not known of other values,
// nor of a constant that cannot be read, whose fault comes when the model is loaded and not when it is inspected.
func anyElement(x value, passes func(float64) bool) (found, isKnown bool) {
	if x.Constant == nil || !graph.IsReal(x.DType) {
		return false, false
	}
	search := func(_ int, band *graph.Array) {
		found = found || slices.ContainsFunc(graph.Values[float64](band), passes)
	}
	isKnown = graph.Succeeds(func() { x.Constant.BorrowRows(new([]byte), memory.DefaultBudget(), search) })
	return found, isKnown
}
