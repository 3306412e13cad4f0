package nn

import (
	"slices"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

// Layer is a function of one Var.
type Layer func(x *expr.Var) *expr.Var

// Sequential applies layers in turn.
func Sequential(layers ...Layer) Layer {
	if at := slices.IndexFunc(layers, func(l Layer) bool { return l == nil }); at >= 0 {
		panic(misuse("Sequential", "layer %d is nil", at))
	}
	layers = slices.Clone(layers)
	return func(x *expr.Var) *expr.Var {
		for _, layer := range layers {
			x = layer(x)
		}
		return x
	}
}

// Linear computes x·weightᵀ + bias along the last axis, with a weight [outputs, inputs].
func Linear(m *Module, inputs, outputs int) Layer {
	product := LinearNoBias(m, inputs, outputs)
	bias := m.Param("bias", scaledTo(inputs), outputs)
	return func(x *expr.Var) *expr.Var { return expr.Add(product(x), bias) }
}

// LinearNoBias is [Linear] with only a weight.
func LinearNoBias(m *Module, inputs, outputs int) Layer {
	weight := m.Param("weight", scaledTo(inputs), outputs, inputs)
	return func(x *expr.Var) *expr.Var { return project("Linear", x, weight) }
}

func project(op string, x, weight *expr.Var) *expr.Var {
	needLength(op, x, -1, weight, 1)
	return expr.MatMul(x, expr.Transpose(weight))
}

// Embedding looks integers up in a weight [count, width], and so adds an axis.
// An integer outside [0, count) is an error.
func Embedding(m *Module, count, width int) Layer {
	weight := m.Param("weight", Normal(1), count, width)
	return func(ids *expr.Var) *expr.Var { return expr.Lookup(weight, integers("Embedding", ids)) }
}

// Dropout, in training mode, zeroes each element with some probability, and scales
// the others to keep the mean. It adds nothing to m, so it needs no Sub.
func Dropout(m *Module, probability float64) Layer {
	if !(probability >= 0 && probability < 1) {
		panic(misuse("Dropout", "the probability is %v, want at least 0 and less than 1", probability))
	}
	return func(x *expr.Var) *expr.Var {
		if !m.IsTraining() || probability == 0 {
			return x
		}
		noise := expr.RandomLike(expr.StopGradient(x), m.nextSeed())
		kept := expr.GreaterEqual(noise, probability)
		return expr.Where(kept, expr.Mul(x, 1/(1-probability)), 0)
	}
}

// nextSeed returns one that no earlier dropout has drawn from.
func (m *Module) nextSeed() *expr.Var {
	return m.Advance(m.model.named[randomName], func(old *expr.Var) *expr.Var { return expr.Add(old, 1) })
}

// integers returns indices as int64.
func integers(op string, indices *expr.Var) *expr.Var {
	if indices == nil || !indices.DType().IsInteger() {
		panic(misuse(op, "the indices are %v, want integers", typeOf(indices)))
	}
	return expr.Cast(indices, tensor.Int64)
}

// needLength refuses an x whose length on one axis differs from a parameter's on another.
func needLength(op string, x *expr.Var, axis int, param *expr.Var, paramAxis int) {
	want := param.Shape().At(paramAxis)
	if x == nil || lacksLength(x, axis, want) {
		panic(misuse(op, "the input is %v, but %q wants %d on its axis %d", typeOf(x), param.Name(), want, axis))
	}
}

// lacksLength reports whether x is known to have no such axis, or another length on it.
func lacksLength(x *expr.Var, axis, length int) bool {
	if x.Rank() < 0 {
		return false
	}
	return x.Rank() <= max(axis, 0) || differ(x.StaticShape().At(axis), length)
}

// differ reports whether two lengths are known, and unequal.
func differ(a, b int) bool { return a != b && a >= 0 && b >= 0 }

func typeOf(v *expr.Var) string {
	if v == nil {
		return "nil"
	}
	return tensor.Meta{DType: v.DType(), Shape: v.StaticShape()}.String()
}

// reshapeEnd gives x other dimensions in place of its last few. The others follow resizes.
func reshapeEnd(x *expr.Var, last int, dims ...int) *expr.Var {
	kept := expr.Slice(expr.ShapeOf(x), 0, -last, 0)
	shape := expr.Concat([]*expr.Var{kept, expr.Ints(dims...)}, 0)
	return expr.ReshapeTo(x, shape)
}
