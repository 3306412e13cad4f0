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
		define("Bernoulli", 15, func(n *node) value {
			return n.Cast(n.happens(n.in(0), n.Shape(n.in(0))), n.dtype("dtype", n.in(0).DType))
		}),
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
	bounds := n.Unsqueeze(n.Op(ops.CumSum{}, n.Op(ops.Softmax{Axis: 1}, logs), ops.Int(1)), 1)
	draws := n.draw(n.Concat(0, n.Dim(logs, 0), ops.Ints(n.int("sample_size", 1), 1)), false)
	passed := n.Op(ops.LessOrEqual, n.Slice(bounds, 2, 0, -1), n.Mul(draws, n.Slice(bounds, 2, -1, toEnd)))
	return n.Op(ops.Reduce{Fn: ops.Sum}, n.Cast(passed, n.dtype("dtype", tensor.Int32)), ops.Ints(2))
}
