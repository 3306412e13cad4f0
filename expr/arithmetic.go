package expr

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func binary[A, B Operand](name string, op graph.Op, a A, b B) *Var {
	x, y := pair(name, a, b)
	return applyToElements(name, op, x, y)
}

// Add returns a + b.
func Add[A, B Operand](a A, b B) *Var { return binary("Add", ops.Add, a, b) }

// Sub returns a - b.
func Sub[A, B Operand](a A, b B) *Var { return binary("Sub", ops.Sub, a, b) }

// Mul returns a · b.
func Mul[A, B Operand](a A, b B) *Var { return binary("Mul", ops.Mul, a, b) }

// Div returns a / b. Integers round toward zero, as in Go.
func Div[A, B Operand](a A, b B) *Var { return binary("Div", ops.Div, a, b) }

// FloorDiv returns a / b rounded down, as Python's // does. So FloorDiv(a, b)·b + Mod(a, b) is a.
func FloorDiv[A, B Operand](a A, b B) *Var {
	x, y := pair("FloorDiv", a, b)
	return applyToElements("FloorDiv", ops.FloorDiv{}, x, y)
}

// Mod returns the remainder of a / b that has the sign of b, as in NumPy.
func Mod[A, B Operand](a A, b B) *Var { return binary("Mod", ops.Mod, a, b) }

// Pow returns a to the power of b.
func Pow[A, B Operand](a A, b B) *Var { return binary("Pow", ops.Pow, a, b) }

// Maximum returns the greater of each pair of elements, or NaN if either is.
func Maximum[A, B Operand](a A, b B) *Var { return binary("Maximum", ops.Max, a, b) }

// Minimum returns the lesser of each pair of elements, or NaN if either is.
func Minimum[A, B Operand](a A, b B) *Var { return binary("Minimum", ops.Min, a, b) }

// Clip returns x, raised to low and then lowered to high.
func Clip[A, B Operand](x *Var, low A, high B) *Var {
	return binary("Clip", ops.Min, binary("Clip", ops.Max, x, low), high)
}

// Equal returns the booleans a == b.
func Equal[A, B Operand](a A, b B) *Var { return binary("Equal", ops.Equal, a, b) }

// NotEqual returns the booleans a != b.
func NotEqual[A, B Operand](a A, b B) *Var { return binary("NotEqual", ops.NotEqual, a, b) }

// Less returns the booleans a < b.
func Less[A, B Operand](a A, b B) *Var { return binary("Less", ops.Less, a, b) }

// LessEqual returns the booleans a <= b.
func LessEqual[A, B Operand](a A, b B) *Var { return binary("LessEqual", ops.LessOrEqual, a, b) }

// Greater returns the booleans a > b.
func Greater[A, B Operand](a A, b B) *Var { return binary("Greater", ops.Less, b, a) }

// GreaterEqual returns the booleans a >= b.
func GreaterEqual[A, B Operand](a A, b B) *Var { return binary("GreaterEqual", ops.LessOrEqual, b, a) }

// IsNaN returns the booleans that say where x is NaN.
func IsNaN(x *Var) *Var { return binary("IsNaN", ops.NotEqual, x, x) }

// And is logical on booleans, and bitwise on integers.
func And[A, B Operand](a A, b B) *Var { return binary("And", ops.And, a, b) }

// Or is logical on booleans, and bitwise on integers.
func Or[A, B Operand](a A, b B) *Var { return binary("Or", ops.Or, a, b) }

// Xor is logical on booleans, and bitwise on integers.
func Xor[A, B Operand](a A, b B) *Var { return binary("Xor", ops.Xor, a, b) }

// Not returns the booleans that say where x is false or zero.
func Not(x *Var) *Var {
	if x != nil && x.DType() == tensor.Bool {
		return binary("Not", ops.Xor, x, true)
	}
	return binary("Not", ops.Equal, x, 0)
}

// Where takes each element from a where the boolean condition holds, and from b elsewhere.
func Where[A, B Operand](condition *Var, a A, b B) *Var {
	x, y := pair("Where", a, b)
	return applyToElements("Where", ops.Where{}, condition, x, y)
}

// Cast converts x to another element type. Floats become integers by rounding
// toward zero, and integers wrap.
func Cast(x *Var, to tensor.DType) *Var {
	if x != nil && x.DType() == to {
		return applyToElements("Cast", ops.Identity{}, x)
	}
	return applyToElements("Cast", ops.Cast{To: to}, x)
}
