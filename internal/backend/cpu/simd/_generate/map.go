package main

import "math"

func init() { addKeyedFamily("map", floatSets, mapVariants) }

// A function is the formula of one of package ops's. It asks for α and β only if it needs them.
type function struct {
	name     string
	elements []element
	bundle   int
	formula  func(t typed, x Values) Values
}

func (t typed) alpha() Values { return t.parameter("Alpha") }
func (t typed) beta() Values  { return t.parameter("Beta") }

func (t typed) parameter(name string) Values {
	wide := t.b.Of(float64s).Spread(t.b.Arg(name))
	return t.b.convert(widened(wide, 8/t.bytes), float64s, t.element)
}

func (t typed) leaky(x, slope Values) Values {
	return t.Choose(t.IsLess(x, t.Const(0)), t.Mul(x, slope), x)
}

func (t typed) hardSigmoid(x Values) Values {
	return t.Clip(t.MulAdd(x, t.alpha(), t.beta()), t.Const(0), t.Const(1))
}

func (t typed) sign(x Values) Values {
	return t.Choose(t.IsLess(x, t.Const(0)), t.Const(-1), t.Choose(t.IsLess(t.Const(0), x), t.Const(1), x))
}

func (t typed) softplus(x Values) Values {
	return t.Add(t.log1p(t.exp(t.Neg(t.Abs(x)))), t.AtLeast(x, t.Const(0)))
}

func (t typed) elu(x Values) Values {
	below := t.expm1(t.Clip(x, t.Const(-saturation), t.Const(0)))
	return t.Choose(t.IsLess(x, t.Const(0)), t.Mul(below, t.alpha()), x)
}

func (t typed) geluTanh(x Values) Values {
	const scale = 2 * math.Sqrt2 / math.SqrtPi
	inner := t.Mul(x, t.MulAdd(t.Mul(x, x), t.Const(scale*0.044715), t.Const(scale)))
	return t.Div(x, t.onePlusExpNeg(inner))
}

// functions leave out those on float32 that the family "unary" has.
func functions() []function {
	const short, long, longest = 4, 2, 1
	doubles, signedOnes := []element{float64s}, []element{float64s, int32s, int64s, int8s}
	single := func(op vectorOp) func(typed, Values) Values {
		return func(t typed, x Values) Values { return t.Map(op, x) }
	}
	return []function{
		{"Neg", signedOnes, short, typed.Neg},
		{"Abs", signedOnes, short, typed.Abs},
		{"Square", signedOnes, short, func(t typed, x Values) Values { return t.Mul(x, x) }},
		{"Sign", wordElements, long, typed.sign},
		{"Floor", doubles, short, single(opFloor)},
		{"Ceil", doubles, short, single(opCeil)},
		{"Round", doubles, short, single(opRound)},
		{"Sqrt", doubles, short, single(opSqrt)},
		{"Reciprocal", doubles, short, func(t typed, x Values) Values { return t.Div(t.Const(1), x) }},
		{"Affine", doubles, short, func(t typed, x Values) Values { return t.MulAdd(x, t.alpha(), t.beta()) }},
		{"Clip", doubles, short, func(t typed, x Values) Values { return t.Clip(x, t.alpha(), t.beta()) }},
		{"LeakyRelu", doubles, long, func(t typed, x Values) Values { return t.leaky(x, t.alpha()) }},
		{"HardSigmoid", doubles, short, typed.hardSigmoid},
		{"HardSwish", doubles, long, func(t typed, x Values) Values { return t.Mul(x, t.hardSigmoid(x)) }},
		{"ThresholdedRelu", floatElements, long, func(t typed, x Values) Values {
			return t.Choose(t.IsLess(t.alpha(), x), x, t.Const(0))
		}},
		{"Softsign", floatElements, long, func(t typed, x Values) Values {
			return t.Div(x, t.Add(t.Abs(x), t.Const(1)))
		}},

		{"Exp", doubles, long, typed.exp},
		{"Log", doubles, longest, typed.log},
		{"Tanh", doubles, long, typed.tanh},
		{"Sigmoid", doubles, long, func(t typed, x Values) Values { return t.Div(t.Const(1), t.onePlusExpNeg(x)) }},
		{"Silu", doubles, long, func(t typed, x Values) Values { return t.Div(x, t.onePlusExpNeg(x)) }},
		{"GeluTanh", doubles, long, typed.geluTanh},
		{"ScaledTanh", floatElements, long, func(t typed, x Values) Values {
			return t.Mul(t.tanh(t.Mul(x, t.beta())), t.alpha())
		}},
		{"Elu", floatElements, long, typed.elu},
		{"Softplus", floatElements, longest, typed.softplus},
		{"Log1p", floatElements, longest, typed.log1p},
		{"Sin", floatElements, long, typed.sin},
		{"Cos", floatElements, long, typed.cos},
		{"Tan", floatElements, long, typed.tan},
		{"Asin", floatElements, long, typed.asin},
		{"Acos", floatElements, long, typed.acos},
		{"Atan", floatElements, longest, typed.atan},
		{"Sinh", floatElements, long, typed.sinh},
		{"Cosh", floatElements, long, typed.cosh},
		{"Asinh", floatElements, longest, typed.asinh},
		{"Acosh", floatElements, longest, typed.acosh},
		{"Atanh", floatElements, longest, typed.atanh},
	}
}

func mapVariants(instructionSet) (variants []variant) {
	for _, f := range functions() {
		for _, e := range f.elements {
			name := "map" + f.name + e.name
			variants = append(variants, variant{"Map", name, e.key("ops." + f.name), func(b *builder) {
				b.eachSpan(f.bundle, e, []element{e}, func(w blockWalk, in []*block, y *block) {
					x, _ := w.Load(in[0])
					w.Store(y, f.formula(b.Of(e), x))
				})
			}})
		}
	}
	return variants
}
