package gpu

import (
	"fmt"
	"regexp"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// The formulas of the element-wise operators, in terms of X and Y, and of a
// function's parameters A and B. An operator with none runs on the CPU.
var (
	floatFunctions = map[ops.Function]string{
		ops.Same: "X", ops.Neg: "-X", ops.Abs: "fabs(X)",
		ops.Sign: "X > 0 ? 1.0f : X < 0 ? -1.0f : X", ops.Square: "X * X",
		ops.Floor: "floor(X)", ops.Ceil: "ceil(X)", ops.Round: "rint(X)",
		ops.Reciprocal: "1.0f / X", ops.Sqrt: "sqrt(X)",
		ops.Exp: "exp(X)", ops.Log: "log(X)", ops.Log1p: "log1p(X)", ops.Erf: "erf(X)",
		ops.Sin: "sin(X)", ops.Cos: "cos(X)", ops.Tan: "tan(X)",
		ops.Asin: "asin(X)", ops.Acos: "acos(X)", ops.Atan: "atan(X)",
		ops.Sinh: "sinh(X)", ops.Cosh: "cosh(X)", ops.Tanh: "tanh(X)",
		ops.Asinh: "asinh(X)", ops.Acosh: "acosh(X)", ops.Atanh: "atanh(X)",
		ops.Sigmoid:         "sigmoid(X)",
		ops.Softplus:        "Max(X, 0.0f) + log1p(exp(-fabs(X)))",
		ops.Softsign:        "X / (1.0f + fabs(X))",
		ops.Silu:            "X * sigmoid(X)",
		ops.Gelu:            "0.5f * X * erfc(X * -0.70710678f)",
		ops.GeluTanh:        "X * sigmoid(1.59576912f * (X + 0.044715f * X * X * X))",
		ops.Affine:          "A * X + B",
		ops.Clip:            "clip(X, A, B)",
		ops.LeakyRelu:       "X < 0 ? A * X : X",
		ops.ThresholdedRelu: "X > A ? X : 0.0f",
		ops.Elu:             "X < 0 ? A * expm1(X) : X",
		ops.ScaledTanh:      "A * tanh(B * X)",
		ops.HardSigmoid:     "clip(A * X + B, 0.0f, 1.0f)",
		ops.HardSwish:       "X * clip(A * X + B, 0.0f, 1.0f)",
	}
	integerFunctions = map[ops.Function]string{
		ops.Same: "X", ops.Floor: "X", ops.Ceil: "X", ops.Round: "X", ops.Neg: "0 - (u64)X", ops.Square: "(u64)X * X",
		ops.Abs: "X < 0 ? 0 - (u64)X : X", ops.Sign: "(X > 0) - (X < 0)",
	}

	floatBinaries = map[ops.Binary]string{
		ops.Add: "X + Y", ops.Sub: "X - Y", ops.Mul: "X * Y", ops.Div: "X / Y", ops.Pow: "pow(X, Y)",
		ops.Max: "Max(X, Y)", ops.Min: "Min(X, Y)", ops.PRelu: "X < 0 ? X * Y : X",
		ops.Rem: "fmod(X, Y)", ops.Mod: "TOWARD(fmod(X, Y), Y)",
	}
	// In C only unsigned numbers wrap, and the least number cannot be divided by -1.
	integerBinaries = map[ops.Binary]string{
		ops.Add: "(u64)X + Y", ops.Sub: "(u64)X - Y", ops.Mul: "(u64)X * Y",
		ops.Max: "Max(X, Y)", ops.Min: "Min(X, Y)", ops.PRelu: "X < 0 ? (u64)X * Y : X",
		ops.Div: "Y == 0 ? 0 : Y < 0 && Y + 1 == 0 ? 0 - (u64)X : X / Y",
		ops.Rem: "REMAINDER(X, Y)", ops.Mod: "TOWARD(REMAINDER(X, Y), Y)",
		ops.And: "X & Y", ops.Or: "X | Y", ops.Xor: "X ^ Y",
		ops.ShiftLeft: "(u64)Y < 64 ? (u64)X << Y : 0", ops.ShiftRight: "(u64)Y < 64 ? X >> Y : X >> 63 >> 1",
	}

	comparisons = map[ops.Compare]string{
		ops.Equal: "X == Y", ops.NotEqual: "X != Y", ops.Less: "X < Y", ops.LessOrEqual: "X <= Y",
	}
)

var variable = regexp.MustCompile(`\b[XYZAB]\b`)

// formula returns that of a node, in terms of X, Y and Z, or "".
func formula(n *graph.Node) string {
	floats := n.In[0].DType.IsFloat()
	switch op := n.Op.(type) {
	case ops.Unary:
		if floats {
			return floatFunctions[op.Fn]
		}
		return integerFunctions[op.Fn]
	case ops.Binary:
		if floats {
			return floatBinaries[op]
		}
		return integerBinaries[op]
	case ops.Compare:
		return comparisons[op]
	case ops.Where:
		return "X ? Y : Z"
	case ops.Cast:
		return castFormula(op, floats)
	}
	return ""
}

func castFormula(op ops.Cast, fromFloat bool) string {
	switch {
	case op.To == tensor.Bool:
		return "X != 0"
	case op.Saturate && op.To.IsInteger() && op.To.Bits() > 16: // float32 cannot hold the limits
		return ""
	case op.Saturate && op.To.IsInteger():
		low, high := ops.Limits(op.To)
		return fmt.Sprintf("(i64)((float)X > %[1]v ? clip((float)X, %[1]v, %[2]v) : %[1]v)", low, high)
	case fromFloat && op.To.IsInteger() && op.To != tensor.Uint64:
		return "(i64)X"
	}
	return "X"
}
