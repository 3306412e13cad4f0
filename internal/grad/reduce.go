package grad

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	rule(reduce)
	rule(func(d *node, op ops.CumSum) {
		op.Reverse = !op.Reverse
		d.found[0] = d.Op(op, d.given[0], d.in[1])
	})
	rule(func(d *node, _ ops.Range) {
		g := d.given[0]
		total := func(v, like value) value { return d.shaped(d.Op(ops.Reduce{Fn: ops.Sum}, v), like) }
		d.give(0, func() value { return total(g, d.in[0]) })
		d.give(2, func() value {
			positions := d.Op(ops.Range{}, ops.Int(0), d.count(g), ops.Int(1))
			weighted := d.Mul(g, d.Cast(positions, g.DType))
			return total(weighted, d.in[2])
		})
	})
	rule(softmax)
	rule(norm)
}

func softmax(d *node, op ops.Softmax) {
	y, g := d.out[0], d.given[0]
	if op.Log {
		probabilities := d.Apply(ops.Exp, y)
		total := d.Reduce(ops.Sum, g, op.Axis)
		d.found[0] = d.Sub(g, d.Mul(probabilities, total))
		return
	}
	expected := d.Reduce(ops.Sum, d.Mul(g, y), op.Axis)
	d.found[0] = d.Mul(y, d.Sub(g, expected))
}

func reduce(d *node, op ops.Reduce) {
	x, y, g := d.in[0], d.out[0], d.given[0]
	kept := func(v value) value {
		if op.Keep || len(d.in) == 1 {
			return v
		}
		return d.Op(ops.Unsqueeze{}, v, d.in[1])
	}
	g = kept(g)
	fold := func(fn ops.Reduction, v value) value {
		return d.Op(ops.Reduce{Fn: fn, Keep: true}, append([]value{v}, d.in[1:]...)...)
	}
	switch op.Fn {
	case ops.Sum:
	case ops.Mean:
		folded := d.Div(d.count(x), d.Op(ops.Max, d.count(y), ops.Int(1)))
		wide := generic.Pick(x.DType.Bits() < 32, tensor.Float32, x.DType) // a half float cannot hold a large count
		share := d.Div(d.Cast(g, wide), d.Cast(folded, wide))
		g = d.Cast(share, x.DType)
	case ops.Product:
		// Each element's slope is the product of the others, which is 0 if any of them is.
		zeros := d.indicator(ops.Equal, x, ops.Like(x, 0))
		safe := d.Add(x, zeros)
		alone := d.indicator(ops.Equal, fold(ops.Sum, zeros), zeros)
		scaled := d.Mul(g, fold(ops.Product, safe))
		g = d.Mul(alone, d.Div(scaled, safe))
	default: // ties share
		chosen := d.indicator(ops.Equal, x, kept(d.again()))
		g = d.Mul(chosen, d.Div(g, fold(ops.Sum, chosen)))
	}
	d.found[0] = d.shaped(d.Op(ops.Expand{}, g, d.Shape(x)), x)
}

func norm(d *node, op ops.Norm) {
	x, g := d.in[0], d.given[0]
	d.giveBroadcast(2, func() value { return g })
	d.giveBroadcast(1, func() value { return d.Mul(g, d.Op(op, x)) })
	d.give(0, func() value {
		if len(d.in) > 1 {
			g = d.Mul(g, d.in[1])
		}
		return d.Op(ops.NormGradient{Norm: op}, x, g)
	})
}
