package onnx

import (
	"math/rand/v2"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	listed := func(n *node) (value, tensor.DType) { return ops.Ints(n.need("shape").ints("shape")...), tensor.Float32 }
	alike := func(n *node) (value, tensor.DType) { return n.Shape(n.in(0)), n.in(0).DType }
	register("",
		define("RandomUniform", 1, random(listed, false)),
		define("RandomUniformLike", 1, random(alike, false)),
		define("RandomNormal", 1, random(listed, true)),
		define("RandomNormalLike", 1, random(alike, true)),
		define("Bernoulli", 15, bernoulli),
		define("Multinomial", 7, multinomial),
	)
}

// draw gives other numbers on each run. If the node has a seed, the series of runs
// is the same each time that the model is loaded.
func (n *node) draw(shape value, normal bool) value {
	seed := rand.Uint32()
	if a := n.find("seed"); a != nil {
		seed = uint32(generic.Pick(a.Kind == onnxpb.AttrInt, a.Int, int64(a.Float)))
	}
	return n.Op(ops.NewDraw(seed, normal), shape)
}

// happens is true of each element with some chance.
func (n *node) happens(chance, shape value) value {
	return n.Op(ops.Less, n.draw(shape, false), n.Cast(chance, tensor.Float64))
}

func bernoulli(n *node) value {
	chances := n.in(0)
	outcomes := n.happens(chances, n.Shape(chances))
	return n.Cast(outcomes, n.dtype("dtype", chances.DType))
}

func random(form func(*node) (value, tensor.DType), normal bool) func(*node) value {
	return func(n *node) value {
		shape, dtype := form(n)
		spread := ops.Unary{Fn: ops.Affine, Alpha: n.float("high", 1) - n.float("low", 0), Beta: n.float("low", 0)}
		if normal {
			spread.Alpha = n.float("scale", 1)
			spread.Beta = n.float("mean", 0)
		}
		return n.Cast(n.Op(spread, n.draw(shape, normal)), n.dtype("dtype", dtype))
	}
}

// multinomial counts the classes whose cumulative chance a uniform number has passed.
func multinomial(n *node) value {
	logs := n.Cast(n.Ranked(n.in(0), 2), tensor.Float64)
	chances := n.Op(ops.Softmax{Axis: 1}, logs)
	bounds := n.Unsqueeze(n.Op(ops.CumSum{}, chances, ops.Int(1)), 1)
	shape := n.Concat(0, n.Dim(logs, 0), ops.Ints(n.int("sample_size", 1), 1))
	draws := n.draw(shape, false)
	inner := n.Slice(bounds, 2, 0, -1)
	total := n.Slice(bounds, 2, -1, toEnd)
	passed := n.Op(ops.LessOrEqual, inner, n.Mul(draws, total))
	passed = n.Cast(passed, n.dtype("dtype", tensor.Int32))
	return n.Op(ops.Reduce{Fn: ops.Sum}, passed, ops.Ints(2))
}
