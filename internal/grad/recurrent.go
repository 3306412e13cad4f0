package grad

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/ops"
)

// recur spells a recurrent operator as a loop.
func (d *node) recur(op ops.Recurrent, in []value) []value {
	steps := d.Squeeze(d.Dim(in[0], 0), 0)
	states := len(d.out) - 1
	out := d.repeat(steps, in[3:][:states], func(c *format.Closure, at value, old []value) []value {
		in := generic.Map(in, c.Capture)
		if op.Reverse {
			at = d.Sub(d.Sub(c.Capture(steps), at), ops.Int(1))
		}
		next := d.cell(op, d.Op(ops.Gather{}, in[0], at), in, old)
		y := next[0]
		if op.Lengths {
			lengths := d.Cast(in[len(in)-1], at.DType)
			within := d.Unsqueeze(d.Op(ops.Less, at, lengths), 1)
			y = d.Where(within, y, ops.Like(y, 0))
			for i := range next {
				next[i] = d.Where(within, next[i], old[i])
			}
		}
		for i := range next {
			next[i] = d.shaped(next[i], old[i])
		}
		return append(next, y)
	})
	all := out[states]
	if op.Reverse {
		all = d.Op(ops.Slice{}, all, ops.Ints(-1), ops.Ints(-1<<31), ops.Ints(0), ops.Ints(-1))
	}
	return append([]value{all}, out[:states]...)
}

// cell returns the next states, from one step's input products.
func (d *node) cell(op ops.Recurrent, x value, in, old []value) []value {
	h := old[0]
	gates := func(v value, axis int) []value { return d.Node(ops.Split{Axis: axis, Parts: op.Cell.Gates()}, v) }
	product := func(h, weights, bias value) value { return d.Add(d.Op(ops.MatMul{TransposeB: true}, h, weights), bias) }
	activate := func(which int, v value) value {
		if op.Clip != 0 {
			v = d.Op(ops.Unary{Fn: ops.Clip, Alpha: -op.Clip, Beta: op.Clip}, v)
		}
		return d.Op(op.Activations[which], v)
	}
	recurrent := product(h, in[1], in[2])
	sums := gates(d.Add(x, recurrent), 1)
	switch op.Cell {
	case ops.RNN:
		return []value{activate(0, sums[0])}
	case ops.GRU:
		update := activate(0, sums[0])
		reset := activate(0, sums[1])
		remembered := d.Mul(reset, gates(recurrent, 1)[2])
		if !op.ResetAfter {
			remembered = product(d.Mul(reset, h), gates(in[1], 0)[2], gates(in[2], 0)[2])
		}
		candidate := activate(1, d.Add(gates(x, 1)[2], remembered))
		return []value{d.Add(candidate, d.Mul(update, d.Sub(h, candidate)))}
	}
	gate := func(which int, cell value) value {
		if op.Peepholes {
			peephole := d.Node(ops.Split{Parts: 3}, in[5])[which]
			return activate(0, d.Add(sums[which], d.Mul(cell, peephole)))
		}
		return activate(0, sums[which])
	}
	input, forget := gate(0, old[1]), gate(2, old[1])
	if op.Coupled {
		forget = d.affine(input, -1, 1)
	}
	kept := d.Mul(forget, old[1])
	added := d.Mul(input, activate(1, sums[3]))
	cell := d.Add(kept, added)
	output := gate(1, cell)
	return []value{d.Mul(output, d.Op(op.Activations[2], cell)), cell}
}
