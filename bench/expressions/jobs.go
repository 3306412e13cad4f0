package main

import (
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

type job struct {
	mode    expr.Mode
	repeats int
	prepare func(o *operands) func() *expr.Var
}

// An input is of some type, with integers below a limit, or floats if that is 0.
type input struct {
	dtype tensor.DType
	limit int
	dims  []int
}

const million, side = 1 << 20, 1024

func f32(dims ...int) input            { return input{tensor.Float32, 0, dims} }
func f64(dims ...int) input            { return input{tensor.Float64, 0, dims} }
func i64(limit int, dims ...int) input { return input{tensor.Int64, limit, dims} }
func i32(limit int, dims ...int) input { return input{tensor.Int32, limit, dims} }
func u8(dims ...int) input             { return input{tensor.Uint8, 256, dims} }
func truths(dims ...int) input         { return input{tensor.Bool, 2, dims} }

type vars = []*expr.Var

func eager(formula func(x vars) *expr.Var, inputs ...input) job {
	return job{mode: expr.Eager, prepare: func(o *operands) func() *expr.Var {
		var x vars
		for _, in := range inputs {
			x = append(x, o.draw(in.dtype, in.limit, in.dims...))
		}
		return func() *expr.Var { return formula(x) }
	}}
}

// lazy is for several operators, which are built and compiled again for each run.
func lazy(formula func(x vars) *expr.Var, inputs ...input) job {
	j := eager(formula, inputs...)
	j.mode = expr.LazyFull
	return j
}

func each(f func(*expr.Var) *expr.Var, in input) job {
	return eager(func(x vars) *expr.Var { return f(x[0]) }, in)
}

func pair(f func(a, b *expr.Var) *expr.Var, a, b input) job {
	return eager(func(x vars) *expr.Var { return f(x[0], x[1]) }, a, b)
}

func along(f func(*expr.Var, int) *expr.Var, axis int, in input) job {
	return eager(func(x vars) *expr.Var { return f(x[0], axis) }, in)
}

func fold(f func(*expr.Var, ...int) *expr.Var, in input, axes ...int) job {
	return eager(func(x vars) *expr.Var { return f(x[0], axes...) }, in)
}

func cast(in input, to tensor.DType) job {
	return eager(func(x vars) *expr.Var { return expr.Cast(x[0], to) }, in)
}

func topK(k int, in input) job {
	return eager(func(x vars) *expr.Var {
		values, _ := expr.TopK(x[0], k, -1)
		return values
	}, in)
}

func repeated(j job, times int) job {
	j.repeats = times
	return j
}

func sumOfProducts(x vars) *expr.Var { return expr.Add(expr.Mul(x[0], x[1]), expr.Mul(x[2], x[3])) }

// jobs have the names of those in array_jobs.py.
var jobs = map[string]job{
	"float32 product":          pair(expr.MatMul, f32(side, side), f32(side, side)),
	"float64 product":          pair(expr.MatMul, f64(side, side), f64(side, side)),
	"float64 matrix by vector": pair(expr.MatMul, f64(side, side), f64(side)),
	"int32 product":            pair(expr.MatMul, i32(99, 256, 256), i32(99, 256, 256)),
	"int64 product":            pair(expr.MatMul, i64(99, 256, 256), i64(99, 256, 256)),

	"float32 tanh(ab + cd)": lazy(func(x vars) *expr.Var { return expr.Tanh(sumOfProducts(x)) },
		f32(million), f32(million), f32(million), f32(million)),
	"float64 ab + cd": lazy(sumOfProducts, f64(million), f64(million), f64(million), f64(million)),
	"int64 ab + cd": lazy(sumOfProducts,
		i64(999, million), i64(999, million), i64(999, million), i64(999, million)),
	"float64 add of a row": pair(expr.Add, f64(side, side), f64(side)),
	"int32 maximum":        pair(expr.Maximum, i32(999, million), i32(999, million)),
	"uint8 add":            pair(expr.Add, u8(4*million), u8(4*million)),
	"bool and":             pair(expr.And, truths(4*million), truths(4*million)),
	"float64 less":         pair(expr.Less, f64(million), f64(million)),
	"int64 floor division": eager(func(x vars) *expr.Var { return expr.FloorDiv(x[0], 7) }, i64(million, million)),
	"int64 modulo":         eager(func(x vars) *expr.Var { return expr.Mod(x[0], 7) }, i64(million, million)),
	"int32 where": eager(func(x vars) *expr.Var { return expr.Where(x[0], x[1], x[2]) },
		truths(million), i32(999, million), i32(999, million)),
	"float64 to float32": cast(f64(million), tensor.Float32),
	"uint8 to float32":   cast(u8(million), tensor.Float32),
	"int64 to float32":   cast(i64(999, million), tensor.Float32),
	"float32 to int32":   cast(f32(million), tensor.Int32),
	"float32 cosine":     each(expr.Cos, f32(million)),
	"float32 arctangent": each(expr.Atan, f32(million)),
	"float64 sine":       each(expr.Sin, f64(million)),
	"float64 exp":        each(expr.Exp, f64(million)),
	"float32 power":      eager(func(x vars) *expr.Var { return expr.Pow(1.5, x[0]) }, f32(million)),

	"float64 sum":               fold(expr.Sum, f64(million)),
	"float64 sum of columns":    fold(expr.Sum, f64(side, side), 0),
	"int32 greatest":            fold(expr.Max, i32(million, 4*million)),
	"int64 least of rows":       fold(expr.Min, i64(million, side, side), 1),
	"uint8 sum":                 fold(expr.Sum, u8(4*million)),
	"bool count":                fold(expr.Sum, truths(4*million)),
	"float32 argmin of rows":    along(expr.ArgMin, 1, f32(side, side)),
	"float64 argmax":            along(expr.ArgMax, 0, f64(million)),
	"float32 argmax of columns": along(expr.ArgMax, 0, f32(side, side)),
	"float32 cumulative sum":    along(expr.CumSum, 1, f32(side, side)),

	"float32 sort":           along(expr.Sort, 0, f32(million)),
	"float64 sort of rows":   along(expr.Sort, 1, f64(side, side)),
	"int64 sort":             along(expr.Sort, 0, i64(1<<30, million)),
	"float64 argsort":        along(expr.ArgSort, 0, f64(million)),
	"float32 top 10 of rows": topK(10, f32(side, side)),
	"float32 top 100":        topK(100, f32(million)),

	"float32 gather": eager(func(x vars) *expr.Var { return expr.Gather(x[0], x[1], 0) },
		f32(million), i64(million, million)),
	"float64 gather of rows": eager(func(x vars) *expr.Var { return expr.Gather(x[0], x[1], 0) },
		f64(16*side, 64), i64(16*side, 16*side)),
	"float32 gather of elements": eager(func(x vars) *expr.Var { return expr.GatherElements(x[0], x[1], 1) },
		f32(side, side), i64(side, side, side)),
	"float32 scatter and add": eager(func(x vars) *expr.Var { return expr.ScatterAddND(x[0], x[1], x[2]) },
		f32(side, side), i64(side, million/4, 2), f32(million/4)),
	"one-hot": eager(func(x vars) *expr.Var { return expr.OneHot(x[0], 256, tensor.Float32) },
		i64(256, 4*side)),
	"non-zero":             each(expr.NonZero, truths(million)),
	"suppression of boxes": {mode: expr.Eager, prepare: suppression},

	"float32 transpose": each(func(x *expr.Var) *expr.Var { return expr.Transpose(x) }, f32(2*side, 2*side)),
	"float64 transpose": each(func(x *expr.Var) *expr.Var { return expr.Transpose(x) }, f64(side, side)),
	"float32 tile":      each(func(x *expr.Var) *expr.Var { return expr.Tile(x, expr.Ints(2, 2)) }, f32(side, side)),
	"float32 real FFT":  along(expr.RFFT, 1, f32(256, side)),
	"add of 4 elements": repeated(pair(expr.Add, f32(4), f32(4)), 10_000),
}
