package onnxout

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	define((*node).random)
	define((*node).draw)
}

// draw keeps only the distribution, since ONNX does not say what stream a seed gives.
func (n *node) draw(op ops.Draw) []value {
	name := generic.Pick(op.Normal, "RandomNormalLike", "RandomUniformLike")
	like := n.filled(n.out[0], 0, n.int64s(n.in[0]))
	return n.as(name, nil, like)
}

var significantBits = map[tensor.DType]int{
	tensor.Float64: 53, tensor.Float32: 24, tensor.Float16: 11, tensor.BFloat16: 8,
}

// random spells out the generator, so that every runtime gives the same numbers.
// It multiplies as int64, which wraps in the same way and which more runtimes have.
func (n *node) random(op ops.Random) []value {
	word := func(x uint64) value { return ops.Filled(tensor.Int64, []int64{int64(x)}) }
	shifted := func(x value, by int) value {
		unsigned := n.Op(ops.ShiftRight, n.Cast(x, tensor.Uint64), ops.Scalar(tensor.Uint64, float64(by)))
		return n.Cast(unsigned, tensor.Int64)
	}
	mix := func(x value) value {
		x = n.Mul(n.Op(ops.Xor, x, shifted(x, 30)), word(0xbf58476d1ce4e5b9))
		x = n.Mul(n.Op(ops.Xor, x, shifted(x, 27)), word(0x94d049bb133111eb))
		return n.Op(ops.Xor, x, shifted(x, 31))
	}
	shape := n.int64s(n.in[0])
	key := mix(n.scalar(n.in[1]))
	bits := generic.Pick(op.Normal, 53, significantBits[op.DType])
	uniform := func(first int) value {
		count := n.Op(ops.Reduce{Fn: ops.Product}, shape)
		positions := n.Op(ops.Range{}, ops.Int(first), n.Mul(count, ops.Int(2)), ops.Int(2))
		states := n.Add(key, n.Mul(positions, word(0x9e3779b97f4a7c15)))
		whole := shifted(mix(states), 64-bits)
		return n.Scale(n.Cast(whole, tensor.Float64), math.Ldexp(1, -bits))
	}
	y := uniform(0)
	if op.Normal {
		// Not every runtime has the cosine of a float64.
		angle := n.Op(ops.Unary{Fn: ops.Affine, Alpha: 2 * math.Pi, Beta: math.Pi / 2}, uniform(1))
		cosine := n.Apply(ops.Sin, angle)
		log := n.Apply(ops.Log, n.Sub(ops.Like(y, 1), y))
		radius := n.Apply(ops.Sqrt, n.Scale(log, -2))
		y = n.Mul(radius, cosine)
	}
	return just(n.Op(ops.Reshape{}, n.Cast(y, op.DType), shape))
}
