package ops

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Function is a function of one number.
type Function uint8

// The functions; the table below defines them.
const (
	Same Function = iota
	Neg
	Abs
	Sign
	Square
	Floor
	Ceil
	Round
	Reciprocal
	Sqrt
	Exp
	Log
	Log1p
	Sin
	Cos
	Tan
	Asin
	Acos
	Atan
	Sinh
	Cosh
	Tanh
	Asinh
	Acosh
	Atanh
	Erf
	Sigmoid
	Softplus
	Softsign
	Silu
	Gelu
	GeluTanh
	Affine
	Clip
	LeakyRelu
	ThresholdedRelu
	Elu
	ScaledTanh
	HardSigmoid
	HardSwish
	// Functions counts those above.
	Functions
)

// Unary applies a function to each element. The zero Unary changes nothing.
type Unary struct {
	Fn          Function
	Alpha, Beta float64
}

// Relu is max(x, 0), for floats.
var Relu = Unary{Fn: Clip, Beta: math.Inf(1)}

var functions = [...]struct {
	name    string
	float   func(x, alpha, beta float64) float64
	integer func(x int64) int64 // nil if integers go by way of floats
}{
	Same:       {"Same", of(same[float64]), same[int64]},
	Neg:        {"Neg", of(func(x float64) float64 { return -x }), func(x int64) int64 { return -x }},
	Abs:        {"Abs", of(math.Abs), func(x int64) int64 { return max(x, -x) }},
	Sign:       {"Sign", of(sign[float64]), sign[int64]},
	Square:     {"Square", of(func(x float64) float64 { return x * x }), func(x int64) int64 { return x * x }},
	Floor:      {"Floor", of(math.Floor), same[int64]},
	Ceil:       {"Ceil", of(math.Ceil), same[int64]},
	Round:      {"Round", of(math.RoundToEven), same[int64]},
	Reciprocal: {name: "Reciprocal", float: of(func(x float64) float64 { return 1 / x })},
	Sqrt:       {name: "Sqrt", float: of(math.Sqrt)},
	Exp:        {name: "Exp", float: of(exp)},
	Log:        {name: "Log", float: of(log)},
	Log1p:      {name: "Log1p", float: of(math.Log1p)},
	Sin:        {name: "Sin", float: of(math.Sin)},
	Cos:        {name: "Cos", float: of(math.Cos)},
	Tan:        {name: "Tan", float: of(math.Tan)},
	Asin:       {name: "Asin", float: of(math.Asin)},
	Acos:       {name: "Acos", float: of(math.Acos)},
	Atan:       {name: "Atan", float: of(math.Atan)},
	Sinh:       {name: "Sinh", float: of(sinh)},
	Cosh:       {name: "Cosh", float: of(cosh)},
	Tanh:       {name: "Tanh", float: of(math.Tanh)},
	Asinh:      {name: "Asinh", float: of(math.Asinh)},
	Acosh:      {name: "Acosh", float: of(math.Acosh)},
	Atanh:      {name: "Atanh", float: of(math.Atanh)},
	Erf:        {name: "Erf", float: of(math.Erf)},
	Sigmoid:    {name: "Sigmoid", float: of(sigmoid)},
	Softplus:   {name: "Softplus", float: of(softplus)},
	Softsign:   {name: "Softsign", float: of(func(x float64) float64 { return x / (1 + math.Abs(x)) })},
	Silu:       {name: "Silu", float: of(func(x float64) float64 { return x * sigmoid(x) })},
	Gelu:       {name: "Gelu", float: of(func(x float64) float64 { return x / 2 * math.Erfc(-x/math.Sqrt2) })},
	GeluTanh: {name: "GeluTanh", float: of(func(x float64) float64 {
		return x * sigmoid(2*math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))
	})},
	Affine:          {name: "Affine", float: func(x, a, b float64) float64 { return a*x + b }},
	Clip:            {name: "Clip", float: func(x, low, high float64) float64 { return min(max(x, low), high) }},
	LeakyRelu:       {name: "LeakyRelu", float: func(x, a, _ float64) float64 { return leak(x, a) }},
	ThresholdedRelu: {name: "ThresholdedRelu", float: thresholdedRelu},
	Elu:             {name: "Elu", float: elu},
	ScaledTanh:      {name: "ScaledTanh", float: func(x, a, b float64) float64 { return a * math.Tanh(b*x) }},
	HardSigmoid:     {name: "HardSigmoid", float: hardSigmoid},
	HardSwish:       {name: "HardSwish", float: func(x, a, b float64) float64 { return x * hardSigmoid(x, a, b) }},
}

func of(f func(float64) float64) func(x, _, _ float64) float64 {
	return func(x, _, _ float64) float64 { return f(x) }
}

func same[T graph.Wide](x T) T { return x }

func sign[T float64 | int64](x T) T { return generic.Pick(x > 0, 1, generic.Pick(x < 0, -1, x)) }

// nearOverflow is an x from which math.Exp gives +Inf too soon on some processors.
const nearOverflow = 709

func exp(x float64) float64 {
	if x > nearOverflow {
		return math.Exp(x/2) * math.Exp(x/2)
	}
	return math.Exp(x)
}

func cosh(x float64) float64 {
	if half := math.Abs(x) / 2; 2*half > nearOverflow {
		return math.Exp(half) / 2 * math.Exp(half)
	}
	return math.Cosh(x)
}

func sinh(x float64) float64 {
	if math.Abs(x) > nearOverflow {
		return math.Copysign(cosh(x), x)
	}
	return math.Sinh(x)
}

// log makes a denormal normal, since math.Log misreads those on some processors.
func log(x float64) float64 {
	if x < 0x1p-1022 {
		return math.Log(x*0x1p64) - 64*math.Ln2
	}
	return math.Log(x)
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// softplus is log(1 + exp(x)), arranged so that a large x cannot overflow.
func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }

func thresholdedRelu(x, threshold, _ float64) float64 { return generic.Pick(x > threshold, x, 0) }

func elu(x, alpha, _ float64) float64 { return generic.Pick(x < 0, alpha*math.Expm1(x), x) }

func hardSigmoid(x, alpha, beta float64) float64 { return min(max(alpha*x+beta, 0), 1) }

func leak[T graph.Wide](x, slope T) T { return generic.Pick(x < 0, slope*x, x) }

func (o Unary) Name() string { return generic.Pick(o == Relu, "Relu", functions[o.Fn].name) }

func (Unary) elementwise() {}

func (o Unary) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	r.Declare(needReal(r.In[0].DType))
	r.ShapeLike(0, 0)
	if o.Fn == Neg {
		trackEach(r, func(x []graph.Dim) graph.Dim { return graph.Int(0).Sub(x[0]) })
	}
}

// At returns the function's value at x.
func (o Unary) At(x float64) float64 { return functions[o.Fn].float(x, o.Alpha, o.Beta) }

func (o Unary) Run(c *Call) {
	x, integer := c.In[0], functions[o.Fn].integer
	switch {
	case x.DType.IsUnsigned() && o.Fn == Abs:
		copy(c.Out[0].Bytes, x.Bytes)
	case x.DType.IsUnsigned() && o.Fn == Sign:
		mapEach(c, func(x uint64) uint64 { return min(x, 1) })
	case x.DType.IsInteger() && integer != nil:
		mapEach(c, integer)
	case x.DType.IsUnsigned() && o.Fn == Clip:
		mapEach(c, clipping[uint64](o, x.DType))
	case x.DType.IsInteger() && o.Fn == Clip:
		mapEach(c, clipping[int64](o, x.DType))
	default:
		mapEach(c, o.At)
	}
}

// clipping keeps the integers within the limits whole, which floats would not.
func clipping[T int64 | uint64](o Unary, dtype tensor.DType) func(T) T {
	low := saturated[T](o.Alpha, dtype)
	high := saturated[T](o.Beta, dtype)
	return func(x T) T { return min(max(x, low), high) }
}

func mapEach[T graph.Wide](c *Call, f func(T) T) {
	x := load[T](c, c.In[0])
	produce(c, c.Out[0], func(y []T) {
		for i := range y {
			y[i] = f(x[i])
		}
	})
}
