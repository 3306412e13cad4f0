package ops_test

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/ops"
)

// The activations of an RNN are left as the identity, so that its sums can be done by hand.
var _ = table(func() []testCase {
	rnn := ops.Recurrent{}
	// h becomes x + 10·h + 1.
	counter := func(x, h array, rest ...array) in { return append(in{x, f32(10).as(1, 1), f32(1), h}, rest...) }
	steps := func(values ...float64) array { return f32(values...).as(len(values), 1, 1) }
	state := func(values ...float64) array { return f32(values...).as(len(values), 1) }
	ragged := func(lengths array) in { return counter(f32(1, 2, 3, 4).as(2, 2, 1), state(0, 7), lengths) }
	return []testCase{
		gives(rnn, counter(steps(1, 2, 3), state(1)), steps(12, 123, 1234), state(1234)),
		gives(rnn, counter(steps(), state(5)), steps(), state(5)),
		gives(rnn, in{ramp(1, 1, 2), f32(1, 2, 3, 4).as(2, 2), f32(0, 0), f32(10, 1).as(1, 2)},
			f32(12, 35).as(1, 1, 2), f32(12, 35).as(1, 2)),
		gives(ops.Recurrent{Reverse: true}, counter(steps(1, 2, 3), state(0)), steps(432, 43, 4), state(432)),
		gives(ops.Recurrent{Clip: 50}, counter(steps(1, 2, -900), state(1)), steps(12, 50, -50), state(-50)),
		gives(ops.Recurrent{Activations: [3]ops.Unary{ops.Relu}}, counter(steps(-5, 2), state(0)),
			steps(0, 3), state(3)),
		gives(ops.Recurrent{Lengths: true}, ragged(i32(2, 0)), f32(2, 0, 24, 0).as(2, 2, 1), state(24, 7)),
		gives(ops.Recurrent{Lengths: true, Reverse: true}, ragged(i64(2, 1)),
			f32(42, 73, 4, 0).as(2, 2, 1), state(42, 73)),
		refuses(ops.Recurrent{Lengths: true}, ragged(i32(2, 3)), "sequence 1 has length 3, but there are 2 steps"),
		refuses(ops.Recurrent{Lengths: true}, ragged(i32(-1, 0)), "sequence 0 has length -1"),
		refuses(ops.Recurrent{Lengths: true}, ragged(f32(1, 1)), "operand 4 is float32[2]"),
		refuses(rnn, counter(steps(1), state(0, 0)), "operand 3 is float32[2, 1], want the shape [1, 1]"),
		refuses(rnn, counter(f32(1), state(0)), "want ranks 3 and 2"),
		refuses(ops.Recurrent{Cell: ops.GRU}, counter(steps(1), state(0)), "want the shape [1, 1, 3]"),
		refuses(ops.Recurrent{Cell: ops.LSTM}, counter(steps(1), state(0)), "wrong number of inputs: 4"),
	}
})

// The gated cells have two units and take two steps, by ONNX's equations.
var _ = table(func() []testCase {
	type pair = [2]float64
	arbitrary := func(n int, seed float64) (values []float64) {
		for i := range n {
			values = append(values, math.Sin(seed*float64(i+1)))
		}
		return values
	}
	w := arbitrary(16, 1)
	bias := arbitrary(8, 2)
	peepholes := arbitrary(6, 3)
	h0 := pair{0.5, -0.25}
	c0 := pair{-1, 2}
	sigmoid := func(x float64) float64 { return (1 + math.Tanh(x/2)) / 2 }
	recur := func(row int, h pair) float64 { return w[2*row]*h[0] + w[2*row+1]*h[1] + bias[row] }
	state := func(h pair) array { return f64(h[:]...).as(1, 2) }
	inputs := func(wide int, rest ...array) in {
		x := f64(arbitrary(2*wide, 4)...).as(2, 1, wide)
		return append(in{x, f64(w[:2*wide]...).as(wide, 2), f64(bias[:wide]...), state(h0)}, rest...)
	}
	gru := func(resetAfter bool) []array {
		h := h0
		var all []float64
		for x := range slices.Chunk(arbitrary(12, 4), 6) {
			old := h
			reset := pair{sigmoid(x[2] + recur(2, old)), sigmoid(x[3] + recur(3, old))}
			for i := range h {
				past := recur(4+i, pair{reset[0] * old[0], reset[1] * old[1]})
				if resetAfter {
					past = reset[i] * recur(4+i, old)
				}
				update := sigmoid(x[i] + recur(i, old))
				h[i] = (1-update)*math.Tanh(x[4+i]+past) + update*old[i]
			}
			all = append(all, h[:]...)
		}
		return []array{f64(all...).as(2, 1, 2), state(h)}
	}
	lstm := func(p []float64, coupled bool) []array {
		h := h0
		c := c0
		var all []float64
		for x := range slices.Chunk(arbitrary(16, 4), 8) {
			old := h
			for i := range h {
				input := sigmoid(x[i] + recur(i, old) + p[i]*c[i])
				forget := sigmoid(x[4+i] + recur(4+i, old) + p[4+i]*c[i])
				if coupled {
					forget = 1 - input
				}
				c[i] = forget*c[i] + input*math.Tanh(x[6+i]+recur(6+i, old))
				h[i] = sigmoid(x[2+i]+recur(2+i, old)+p[2+i]*c[i]) * math.Atan(c[i])
			}
			all = append(all, h[:]...)
		}
		return []array{f64(all...).as(2, 1, 2), state(h), state(c)}
	}
	// No two are alike, so that none can stand in for another.
	activations := [3]ops.Unary{{Fn: ops.Sigmoid}, {Fn: ops.Tanh}, {Fn: ops.Atan}}
	none := make([]float64, 6)
	return []testCase{
		gives(ops.Recurrent{Cell: ops.GRU, Activations: activations}, inputs(6), gru(false)...),
		gives(ops.Recurrent{Cell: ops.GRU, Activations: activations, ResetAfter: true}, inputs(6), gru(true)...),
		gives(ops.Recurrent{Cell: ops.LSTM, Activations: activations}, inputs(8, state(c0)), lstm(none, false)...),
		gives(ops.Recurrent{Cell: ops.LSTM, Activations: activations, Coupled: true},
			inputs(8, state(c0)), lstm(none, true)...),
		gives(ops.Recurrent{Cell: ops.LSTM, Activations: activations, Peepholes: true, Lengths: true},
			inputs(8, state(c0), f64(peepholes...), i32(2)), lstm(peepholes, false)...),
	}
})
