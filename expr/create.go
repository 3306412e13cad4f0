package expr

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Number is a Go value that can stand beside a Var.
type Number interface {
	bool | int | int32 | int64 | uint64 | float32 | float64
}

// Operand is a Var, or a Go number, which takes the element type of the Var beside
// it. Two numbers are float32 if either is a float, and otherwise int64 or bool.
type Operand interface{ *Var | Number }

// pair turns two operands into Vars.
func pair[A, B Operand](name string, a A, b B) (x, y *Var) {
	x, isX := any(a).(*Var)
	y, isY := any(b).(*Var)
	switch {
	case isX && isY:
		return x, y
	case isX && x == nil || isY && y == nil:
		panic(misuse(name, "an operand is nil"))
	case isX:
		return x, number(name, x.DType(), b)
	case isY:
		return number(name, y.DType(), a), y
	}
	dtype := naturalType(a)
	if dtype == tensor.Bool || naturalType(b) == tensor.Float32 {
		dtype = naturalType(b)
	}
	return number(name, dtype, a), number(name, dtype, b)
}

func naturalType(n any) tensor.DType {
	switch n.(type) {
	case bool:
		return tensor.Bool
	case float32, float64:
		return tensor.Float32
	}
	return tensor.Int64
}

// number returns a constant of rank 0. An integer type must hold n exactly.
func number(name string, dtype tensor.DType, n any) *Var {
	switch n := n.(type) {
	case bool:
		if n {
			return exactly[int64](name, dtype, 1)
		}
		return exactly[int64](name, dtype, 0)
	case int:
		return exactly(name, dtype, int64(n))
	case int32:
		return exactly(name, dtype, int64(n))
	case int64:
		return exactly(name, dtype, n)
	case uint64:
		return exactly(name, dtype, n)
	case float32:
		return exactly(name, dtype, float64(n))
	}
	return exactly(name, dtype, n.(float64))
}

func exactly[T graph.Wide](name string, dtype tensor.DType, n T) *Var {
	v := must(name, func() value { return ops.Filled(dtype, []T{n}) })
	if !dtype.IsFloat() && (graph.Values[T](v.Data)[0] != n || graph.Values[float64](v.Data)[0] != float64(n)) {
		panic(misuse(name, "%v cannot hold %v: use Cast", dtype, n))
	}
	return constant(v)
}

func constant(v value) *Var { return &Var{data: *v.Data, ready: true} }

// Ints returns a constant list of int64, such as indices or a shape.
func Ints(values ...int) *Var { return constant(ops.Ints(values...)) }

// Full returns a constant whose elements are all n.
func Full[N Number](dtype tensor.DType, n N, dims ...int) *Var {
	return apply("Full", ops.Expand{}, number("Full", dtype, n), Ints(dims...))
}

// Zeros returns a constant of zeros.
func Zeros(dtype tensor.DType, dims ...int) *Var { return Full(dtype, 0, dims...) }

// Ones returns a constant of ones.
func Ones(dtype tensor.DType, dims ...int) *Var { return Full(dtype, 1, dims...) }

// FullLike returns n in the type and the shape of x.
func FullLike[N Number](x *Var, n N) *Var {
	x, fill := pair("FullLike", x, n)
	return compose("FullLike", func(b *ops.Builder, in []value) value {
		return b.Op(ops.Expand{}, in[1], b.Shape(in[0]))
	}, x, fill).along().keepingAxes().result()
}

// Arange counts from start up to, but without, stop.
func Arange[N Number](dtype tensor.DType, start, stop, step N) *Var {
	const name = "Arange"
	if !dtype.IsFloat() {
		bounds := generic.Map([]N{start, stop, step}, func(n N) *Var { return number(name, dtype, n) })
		return apply(name, ops.Range{}, bounds...)
	}
	var bounds []*Var
	for _, n := range []N{start, stop, step} {
		v := number(name, tensor.Float64, n) // in a narrower type the step's rounding could add an element
		if x := graph.Values[float64](&v.data)[0]; math.IsNaN(x) || math.IsInf(x, 0) {
			panic(misuse(name, "from %v to %v in steps of %v: want finite numbers", start, stop, step))
		}
		bounds = append(bounds, v)
	}
	return Cast(apply(name, ops.Range{}, bounds...), dtype)
}

// Range is [Arange] for bounds that may be computed, such as an element of [ShapeOf]. Each has one
// element, and the result has their type.
func Range[A, B, C Operand](start A, stop B, step C) *Var {
	const name = "Range"
	like := firstVar(start, stop, step)
	if like == nil {
		like, _ = pair(name, start, step)
	}
	_, first := pair(name, like, start)
	_, limit := pair(name, like, stop)
	_, stride := pair(name, like, step)
	o := operation{name: name, op: ops.Range{}, in: []*Var{first, limit, stride}, shaping: 3}
	return o.result()
}

func firstVar(operands ...any) *Var {
	for _, operand := range operands {
		if v, ok := operand.(*Var); ok {
			return v
		}
	}
	return nil
}

// Linspace returns count evenly spaced numbers from first to last.
func Linspace(dtype tensor.DType, first, last float64, count int) *Var {
	if count < 0 {
		panic(misuse("Linspace", "the count %d is negative", count))
	}
	positions := Arange(tensor.Float64, 0, count, 1)
	step := (last - first) / math.Max(float64(count-1), 1)
	spaced := Add(Mul(positions, step), first)
	isLast := Equal(positions, max(count-1, 1))
	return Cast(Where(isLast, last, spaced), dtype)
}

// Eye returns a matrix of ones on the diagonal and zeros elsewhere.
func Eye(dtype tensor.DType, rows, columns int) *Var {
	if rows < 0 || columns < 0 {
		panic(misuse("Eye", "the shape [%d, %d] is negative", rows, columns))
	}
	row := Unsqueeze(Arange(tensor.Int64, 0, rows, 1), 1)
	column := Arange(tensor.Int64, 0, columns, 1)
	return Cast(Equal(row, column), dtype)
}

// RandomUniform returns float32 numbers drawn evenly from [0, 1). They depend on the
// seed and on their position alone.
func RandomUniform(seed int64, dims ...int) *Var {
	return apply("RandomUniform", ops.Random{DType: tensor.Float32}, Ints(dims...), Const(tensor.Scalar(seed)))
}

// RandomNormal is [RandomUniform] for the standard normal distribution.
func RandomNormal(seed int64, dims ...int) *Var {
	op := ops.Random{DType: tensor.Float32, Normal: true}
	return apply("RandomNormal", op, Ints(dims...), Const(tensor.Scalar(seed)))
}

// RandomLike is [RandomUniform] in the type and the shape of x, with a seed that is
// one int64. A step that adds to its seed draws new numbers on each run.
func RandomLike(x, seed *Var) *Var {
	return compose("RandomLike", func(b *ops.Builder, in []value) value {
		return b.Op(ops.Random{DType: in[0].DType}, b.Shape(in[0]), in[1])
	}, x, seed).along().keepingAxes().result()
}
