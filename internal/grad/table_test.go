package grad_test

import (
	"slices"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

type shape = []int

// of is the example of one operator. Each operand is a shape to differentiate by, or a constant.
func of(op graph.Op, operands ...any) example {
	e := example{name: graph.OpName(op), low: -1.5, high: 1.5}
	for _, operand := range operands {
		if dims, ok := operand.(shape); ok {
			e.shapes = append(e.shapes, dims)
		}
	}
	e.f = func(in []value) []value {
		all := make([]value, len(operands))
		for i, operand := range operands {
			switch operand := operand.(type) {
			case shape:
				all[i], in = in[0], in[1:]
			case float64:
				all[i] = ops.Scalar(all[0].DType, operand)
			case value:
				all[i] = operand
			}
		}
		return b.Node(op, all...)
	}
	return e
}

func formula(name string, f function, shapes ...shape) example {
	return example{name: name, f: f, shapes: shapes, low: -1.5, high: 1.5}
}

func (e example) within(low, high float64) example {
	e.low, e.high = low, high
	return e
}

func (e example) withFixedShapes() example {
	e.fixed = true
	return e
}

func indices(dims shape, values ...int64) value { return ops.Filled(tensor.Int64, values, dims...) }

func scales(values ...float64) value { return ops.Filled(tensor.Float32, values, len(values)) }

var ints = ops.Ints

func examples() []example {
	return slices.Concat(elementwise(), moves(), reductions(), products(), windows(), control())
}

func elementwise() (all []example) {
	domains := map[ops.Function][2]float64{
		ops.Reciprocal: {0.5, 2}, ops.Sqrt: {0.2, 2}, ops.Log: {0.2, 2}, ops.Log1p: {-0.5, 2}, ops.Tan: {-1, 1},
		ops.Asin: {-0.9, 0.9}, ops.Acos: {-0.9, 0.9}, ops.Atanh: {-0.9, 0.9}, ops.Acosh: {1.2, 3},
	}
	for fn := range ops.Functions {
		e := of(ops.Unary{Fn: fn, Alpha: 0.4, Beta: 0.7}, shape{20})
		if domain, ok := domains[fn]; ok {
			e = e.within(domain[0], domain[1])
		}
		all = append(all, e)
	}
	for op := range ops.And {
		e := of(op, shape{2, 1, 3}, shape{4, 1})
		if op == ops.Pow || op == ops.Div {
			e = e.within(0.5, 2)
		}
		all = append(all, e)
	}
	return append(all,
		of(ops.Relu, shape{9}), of(ops.Pow, shape{5}, 3.0),
		of(ops.Mul, shape{}, shape{3}), of(ops.Add, shape{0, 3}, shape{1, 3}),
		of(ops.Where{}, ops.Filled(tensor.Bool, []int64{1, 0, 1}, 3), shape{2, 1}, shape{3}),
		of(ops.Cast{To: tensor.Float64}, shape{3}),
		of(ops.Dequantize{}, ops.Filled(tensor.Uint8, []int64{1, 2, 4}, 3), shape{1}, ops.Scalar(tensor.Uint8, 2)),
		formula("one value twice", func(in []value) []value { return []value{b.Mul(in[0], in[0]), in[0]} }, shape{3}),
	)
}

func moves() (all []example) {
	x := shape{2, 3, 4}
	for mode := range ops.PadWrap + 1 {
		all = append(all, of(ops.Pad{Mode: mode}, x, ints(0, 2, -1, 1, 1, 2), 0.5))
	}
	for _, how := range []ops.Scattering{
		{}, {Combine: true},
		{Combine: true, By: ops.Mul}, {Combine: true, By: ops.Max}, {Combine: true, By: ops.Min},
	} {
		all = append(all,
			of(ops.ScatterElements{Axis: 1, Scattering: how},
				shape{2, 3}, indices(shape{2, 2}, 0, 0, -1, 1), shape{2, 2}),
			of(ops.ScatterND{Scattering: how}, shape{3, 2}, indices(shape{3, 1}, 2, 0, 2), shape{3, 2}))
	}
	return append(all,
		of(ops.Identity{}, x), of(ops.Reshape{}, x, ints(4, -1)), of(ops.Flatten{Axis: 2}, x),
		of(ops.Squeeze{}, shape{2, 1}, ints(1)), of(ops.Unsqueeze{}, x, ints(-1)),
		of(ops.Transpose{}, x), of(ops.Transpose{Perm: []int{1, 2, 0}}, x),
		of(ops.Expand{}, shape{3, 1}, ints(2, 1, 4)), of(ops.Tile{}, shape{2, 3}, ints(2, 3)),
		of(ops.Split{Axis: -1, Parts: 2}, x, ints(1, 3)),
		of(ops.Concat{Axis: 1}, shape{2, 1}, shape{2, 0}, shape{2, 3}),
		formula("one part of a split", func(in []value) []value { return b.Node(ops.Split{Parts: 2}, in[0])[1:] }, x),
		of(ops.Slice{}, x, ints(-2, 1), ints(99, -1), ints(1, -1), ints(1, 1)),
		of(ops.Slice{}, x, ints(3), ints(1), ints(2), ints(1)),
		of(ops.Slice{}, x, ints(-1), ints(-99), ints(2), ints(-2)),
		of(ops.Pad{}, x, ints(1, 2), shape{}, ints(1)),
		of(ops.Gather{Axis: 1}, x, indices(shape{2, 2}, 0, -1, 2, 0)), of(ops.Gather{}, x, indices(nil, 1)),
		of(ops.GatherElements{Axis: 1}, shape{2, 3}, indices(shape{2, 2}, 0, 0, -1, 1)),
		of(ops.GatherND{Batch: 1}, x, indices(shape{2, 2, 1}, 0, 0, 2, 1)),
		of(ops.TopK{Axis: 1}, x, ints(2)),
	)
}

func reductions() (all []example) {
	x := shape{2, 3, 4}
	for fn := range ops.Minimum + 1 {
		all = append(all,
			of(ops.Reduce{Fn: fn}, x, ints(0, -1)),
			of(ops.Reduce{Fn: fn, Keep: true}, x, ints(1)),
			of(ops.Reduce{Fn: fn}, shape{2, 2}))
	}
	return append(all,
		of(ops.Sort{Axis: 1}, x), of(ops.FloorDiv{}, x, x),
		of(ops.CastReduce{Reduce: ops.Reduce{Fn: ops.Mean}, To: tensor.Float64}, x),
		of(ops.CumSum{}, x, ints(1)), of(ops.CumSum{Exclusive: true, Reverse: true}, x, ints(-1)),
		formula("Range", func(in []value) []value {
			return b.Node(ops.Range{}, in[0], ops.Scalar(in[0].DType, 5), in[1])
		}, shape{}, shape{}).within(1, 1.2),
		of(ops.Softmax{Axis: 1}, x), of(ops.Softmax{Axis: -1, Log: true}, x),
		of(ops.Rotary{}, x, shape{3, 2}, shape{2}), of(ops.Rotary{Interleaved: true}, x, shape{2}, shape{3, 2}),
		of(ops.Norm{Axes: 1, Epsilon: 0.1}, x, shape{4}, shape{4}),
		of(ops.Norm{Axes: 2, Epsilon: 0.1, RMS: true}, x, shape{3, 1}),
	)
}

func products() (all []example) {
	for _, op := range []ops.Fourier{{}, {Inverse: true}, {OneSided: true}, {Inverse: true, OneSided: true}} {
		parts := 2
		if op.OneSided && !op.Inverse {
			parts = 1
		}
		all = append(all,
			of(op, shape{4, 2, parts}, ints(0)),
			of(op, shape{2, 4, parts}, ints(1), ints(5)),
			of(op, shape{4, 1}, ints(0), ints(2)))
	}
	q, k, v := shape{2, 2, 3, 2}, shape{2, 2, 4, 2}, shape{2, 2, 4, 3}
	return append(all,
		of(ops.MatMul{}, shape{2, 3, 4}, shape{4, 2}), of(ops.MatMul{TransposeB: true}, shape{2, 3, 4}, shape{2, 4}),
		of(ops.MatMul{}, shape{2, 1, 2, 3}, shape{3, 3, 2}),
		of(ops.MatMul{TransposeB: true}, shape{2, 3}, shape{2, 4, 3}),
		of(ops.MatMul{}, shape{3}, shape{2, 3, 2}), of(ops.MatMul{TransposeB: true}, shape{2, 3}, shape{3}),
		of(ops.MatMul{}, shape{3}, shape{3}),
		of(ops.Attention{Scale: 0.7}, q, k, v),
		of(ops.Attention{Scale: 0.7, Causal: true, QueriesFirst: true}, q, k, v),
		of(ops.Attention{Scale: 0.7}, q, shape{2, 1, 4, 2}, shape{4, 3}, shape{3, 4}),
		formula("by a transpose", func(in []value) []value {
			return b.Node(ops.MatMul{}, in[0], b.Transpose(in[1], 1, 0))
		}, shape{2, 3, 4}, shape{5, 4}),
		of(ops.Distances{}, shape{2, 3}, shape{4, 3}),
		of(ops.Resize{Interpolation: ops.Linear}, shape{2, 3, 4}, ints(2, 5, 3)),
		of(ops.Resize{Axes: []int{2, 1}, Interpolation: ops.Cubic, CubicA: -0.75, Antialias: true},
			shape{1, 5, 3}, scales(1.1, 0.5)),
		of(ops.Resize{Coordinates: ops.Asymmetric}, shape{2, 3}, scales(1, 2)),
		of(ops.Resize{Interpolation: ops.Linear, Coordinates: ops.CropAndResize, Outside: 1},
			shape{3, 4}, ints(3, 3), scales(0.2, -0.5, 0.9, 1)),
	)
}

func windows() (all []example) {
	x := shape{2, 5, 4, 2}
	for _, w := range []ops.Window{
		{}, {Pads: []int{1, 0, 2, 1}}, {Pads: []int{3, 0, 0, 3}}, {Strides: []int{3, 2}, Pads: []int{1, 1, 0, 2}},
		{Dilations: []int{2, 1}, Padding: ops.SameLower}, {Strides: []int{2, 3}, Padding: ops.SameUpper},
	} {
		for _, e := range []example{
			of(ops.Conv{Window: w, Groups: 1}, x, shape{3, 2, 3, 2}),
			of(ops.Conv{Window: w, Groups: 2}, x, shape{2, 1, 2, 3}),
			of(ops.Conv{Window: w, Groups: 2}, x, shape{4, 1, 1, 2}),
			of(ops.ConvTranspose{Window: w, Groups: 2}, x, shape{2, 2, 3, 2}),
			of(ops.Pool{Window: w, Fn: ops.Mean, Kernel: []int{4, 4}, Ceil: true, CountPadding: true},
				shape{1, 7, 5, 2}),
			of(ops.Pool{Window: w, Fn: ops.Maximum, Kernel: []int{4, 4}}, shape{2, 7, 5, 1}),
		} {
			e.fixed = w.Padding != ops.Explicit && w.Strides != nil
			all = append(all, e.within(-0.7, 0.7))
		}
	}
	strided := ops.Window{Strides: []int{2}}
	return append(all,
		of(ops.Conv{Groups: 1}, shape{1, 3, 2, 3, 2}, shape{2, 2, 2, 1, 2}),
		of(ops.Pool{Fn: ops.Sum, Kernel: []int{2}}, shape{2, 4, 2}),
		of(ops.ConvTranspose{Window: strided, Groups: 1, Extra: []int{3}}, shape{1, 3, 2}, shape{2, 2, 3}),
		of(ops.ConvTranspose{Window: strided, Groups: 1, Size: []int{6}}, shape{1, 3, 2}, shape{2, 2, 3}).
			withFixedShapes(),
	)
}

func control() (all []example) {
	tanh, sigmoid, state := ops.Unary{Fn: ops.Tanh}, ops.Unary{Fn: ops.Sigmoid}, shape{2, 2}
	gated := [3]ops.Unary{sigmoid, tanh, tanh}
	for _, op := range []ops.Recurrent{
		{Cell: ops.RNN, Activations: [3]ops.Unary{tanh}, Clip: 2}, {Cell: ops.GRU, Activations: gated},
		{Cell: ops.GRU, Activations: gated, ResetAfter: true, Reverse: true, Lengths: true},
		{Cell: ops.LSTM, Activations: gated, Peepholes: true},
		{Cell: ops.LSTM, Activations: gated, Coupled: true, Lengths: true},
	} {
		wide := 2 * op.Cell.Gates()
		operands := []any{shape{3, 2, wide}, shape{wide, 2}, shape{wide}, state}
		if op.Cell == ops.LSTM {
			operands = append(operands, state)
		}
		if op.Peepholes {
			operands = append(operands, shape{6})
		}
		if op.Lengths {
			operands = append(operands, ints(3, 1))
		}
		all = append(all, of(op, operands...))
	}
	for _, sign := range []float64{1, -1} {
		all = append(all, formula("If", func(in []value) []value {
			sum := b.Op(ops.Reduce{Fn: ops.Sum}, in[0])
			isNegative := b.Op(ops.Less, b.Scale(sum, sign), ops.Like(in[0], 0))
			return format.Choose(b, isNegative,
				func(c *format.Closure) []value { return []value{b.Mul(c.Capture(in[0]), c.Capture(in[1]))} },
				func(c *format.Closure) []value { return []value{b.Apply(ops.Exp, c.Capture(in[0]))} })
		}, shape{3}, shape{3}))
	}
	for _, trips := range []int{0, 3} {
		all = append(all, formula("Loop", func(in []value) []value {
			body := func(c *format.Closure, trip, going value, carried []value) []value {
				scaled := b.Mul(carried[0], c.Capture(in[1]))
				row := b.Op(ops.Gather{}, c.Capture(in[2]), trip)
				next := b.Apply(ops.Tanh, b.Add(scaled, row))
				return []value{going, next, b.Mul(next, carried[0])}
			}
			return format.Loop(b, ints(trips), ops.Scalar(tensor.Bool, 1), in[:1], body)
		}, shape{2}, shape{2}, shape{4, 2}))
	}
	return all
}
