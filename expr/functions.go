package expr

import "github.com/skiff/skiff/internal/ops"

func unary(name string, fn ops.Function, x *Var) *Var {
	return applyToElements(name, ops.Unary{Fn: fn}, x)
}

// ofFloats is for a function whose values an integer type could not hold.
func ofFloats(name string, op ops.Unary, x *Var) *Var {
	if x != nil && !x.DType().IsFloat() {
		panic(misuse(name, "want a floating-point type, got %v: use Cast", x.DType()))
	}
	return applyToElements(name, op, x)
}

// Neg returns -x.
func Neg(x *Var) *Var { return unary("Neg", ops.Neg, x) }

// Abs returns the magnitude of x.
func Abs(x *Var) *Var { return unary("Abs", ops.Abs, x) }

// Sign returns -1, 0 or 1.
func Sign(x *Var) *Var { return unary("Sign", ops.Sign, x) }

// Square returns x · x.
func Square(x *Var) *Var { return unary("Square", ops.Square, x) }

// Floor rounds down.
func Floor(x *Var) *Var { return unary("Floor", ops.Floor, x) }

// Ceil rounds up.
func Ceil(x *Var) *Var { return unary("Ceil", ops.Ceil, x) }

// Round rounds to the nearest whole number, and halves to the even one.
func Round(x *Var) *Var { return unary("Round", ops.Round, x) }

// Reciprocal returns 1 / x.
func Reciprocal(x *Var) *Var { return ofFloats("Reciprocal", ops.Unary{Fn: ops.Reciprocal}, x) }

// Sqrt returns the square root.
func Sqrt(x *Var) *Var { return ofFloats("Sqrt", ops.Unary{Fn: ops.Sqrt}, x) }

// Exp returns e to the power of x.
func Exp(x *Var) *Var { return ofFloats("Exp", ops.Unary{Fn: ops.Exp}, x) }

// Log returns the natural logarithm.
func Log(x *Var) *Var { return ofFloats("Log", ops.Unary{Fn: ops.Log}, x) }

// Log1p returns log(1 + x), accurately for a small x.
func Log1p(x *Var) *Var { return ofFloats("Log1p", ops.Unary{Fn: ops.Log1p}, x) }

// Sin returns the sine.
func Sin(x *Var) *Var { return ofFloats("Sin", ops.Unary{Fn: ops.Sin}, x) }

// Cos returns the cosine.
func Cos(x *Var) *Var { return ofFloats("Cos", ops.Unary{Fn: ops.Cos}, x) }

// Tan returns the tangent.
func Tan(x *Var) *Var { return ofFloats("Tan", ops.Unary{Fn: ops.Tan}, x) }

// Asin returns the inverse sine.
func Asin(x *Var) *Var { return ofFloats("Asin", ops.Unary{Fn: ops.Asin}, x) }

// Acos returns the inverse cosine.
func Acos(x *Var) *Var { return ofFloats("Acos", ops.Unary{Fn: ops.Acos}, x) }

// Atan returns the inverse tangent.
func Atan(x *Var) *Var { return ofFloats("Atan", ops.Unary{Fn: ops.Atan}, x) }

// Sinh returns the hyperbolic sine.
func Sinh(x *Var) *Var { return ofFloats("Sinh", ops.Unary{Fn: ops.Sinh}, x) }

// Cosh returns the hyperbolic cosine.
func Cosh(x *Var) *Var { return ofFloats("Cosh", ops.Unary{Fn: ops.Cosh}, x) }

// Tanh returns the hyperbolic tangent.
func Tanh(x *Var) *Var { return ofFloats("Tanh", ops.Unary{Fn: ops.Tanh}, x) }

// Erf returns the error function.
func Erf(x *Var) *Var { return ofFloats("Erf", ops.Unary{Fn: ops.Erf}, x) }

// Sigmoid returns 1 / (1 + exp(-x)).
func Sigmoid(x *Var) *Var { return ofFloats("Sigmoid", ops.Unary{Fn: ops.Sigmoid}, x) }

// Softplus returns log(1 + exp(x)).
func Softplus(x *Var) *Var { return ofFloats("Softplus", ops.Unary{Fn: ops.Softplus}, x) }

// Silu returns x · sigmoid(x).
func Silu(x *Var) *Var { return ofFloats("Silu", ops.Unary{Fn: ops.Silu}, x) }

// Gelu returns x · Φ(x), where Φ is the standard normal distribution function.
func Gelu(x *Var) *Var { return ofFloats("Gelu", ops.Unary{Fn: ops.Gelu}, x) }

// Relu returns max(x, 0).
func Relu(x *Var) *Var {
	if x != nil && !x.DType().IsFloat() {
		return binary("Relu", ops.Max, x, 0)
	}
	return applyToElements("Relu", ops.Relu, x)
}

// LeakyRelu returns x, times slope where it is negative.
func LeakyRelu(x *Var, slope float64) *Var {
	return ofFloats("LeakyRelu", ops.Unary{Fn: ops.LeakyRelu, Alpha: slope}, x)
}

// Elu returns x, or alpha · (exp(x) - 1) where it is negative.
func Elu(x *Var, alpha float64) *Var { return ofFloats("Elu", ops.Unary{Fn: ops.Elu, Alpha: alpha}, x) }

// HardSwish returns x · clip(x/6 + 1/2, 0, 1).
func HardSwish(x *Var) *Var {
	return ofFloats("HardSwish", ops.Unary{Fn: ops.HardSwish, Alpha: 1.0 / 6, Beta: 0.5}, x)
}
