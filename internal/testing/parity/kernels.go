package parity

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Kernels make cases for each family of kernels, with lengths around the edges
// of vectors, tiles and blocks, and some large enough to share between threads.
var Kernels = map[string]func(*Case){
	"MatMul": (*Case).matMul, "Conv": (*Case).conv, "Depthwise": (*Case).depthwise, "Winograd": (*Case).winograd,
	"Pointwise": (*Case).pointwise, "ConvTranspose": (*Case).convTranspose, "Pool": (*Case).pool,
	"Chain": (*Case).chain, "Softmax": (*Case).softmax, "Norm": (*Case).norm, "Reduce": (*Case).reduce,
	"Attention": (*Case).attention, "Recurrent": (*Case).recurrent, "Resize": (*Case).resize, "Copy": (*Case).regions,
	"Integer": (*Case).integer, "WeightOnly": (*Case).weightOnly, "Conversion": (*Case).conversion,
	"Expanded": (*Case).expanded, "ByteLayer": (*Case).byteLayer,
	"FilterGradient": (*Case).filterGradient, "Unpool": (*Case).unpool, "NormGradient": (*Case).normGradient,
	"AttentionGradient": (*Case).attentionGradient,
	"PackedAttention":   (*Case).packedAttention, "PagedAttention": (*Case).pagedAttention, "Rotary": (*Case).rotary,
}

var (
	activations = []ops.Unary{
		ops.Relu, {Fn: ops.Clip, Alpha: -0.5, Beta: 0.75}, {Fn: ops.Gelu}, {Fn: ops.Silu}, {Fn: ops.Softsign},
		{Fn: ops.LeakyRelu, Alpha: 0.1}, {Fn: ops.HardSwish, Alpha: 1.0 / 6, Beta: 0.5},
	}
	smooth = slices.Concat(activations, []ops.Unary{
		{Fn: ops.Neg}, {Fn: ops.Abs}, {Fn: ops.Tanh}, {Fn: ops.Sigmoid}, {Fn: ops.Erf}, {Fn: ops.GeluTanh},
		{Fn: ops.Affine, Alpha: 0.5, Beta: -0.25}, {Fn: ops.HardSigmoid, Alpha: 0.2, Beta: 0.5},
	})
)

// limit refuses a case that would keep the reference for long.
func (c *Case) limit(most int, dims ...dim) {
	for run := range runs {
		if numbers, ok := c.resolve(dims, run); ok && graph.Size(numbers) > most {
			graph.Failf("too large")
		}
	}
}

// retry builds until no shape rule and no limit objects.
func (c *Case) retry(build func()) {
	for {
		inputs := len(c.inputs)
		err := graph.Try(build)
		if err == nil || isPanic(err) {
			graph.Check(err)
			return
		}
		c.inputs = c.inputs[:inputs]
	}
}

// pitched returns an input, or half the time some channels of a wider one.
func (c *Case) pitched(dims ...dim) value {
	last := len(dims) - 1
	if last < 0 || !dims[last].IsConst() || c.coin() {
		return c.input(dims...)
	}
	before, after := c.IntN(4), c.IntN(10)
	wide := c.input(append(slices.Clone(dims[:last]), dims[last].Add(graph.Int(before+after)))...)
	return c.Node(ops.Split{Axis: -1, Parts: 3}, wide, ops.Ints(before, dims[last].Int(), after))[1]
}

// strided is pitched, with the axes before the last in any order in memory.
func (c *Case) strided(dims ...dim) value {
	if len(dims) < 3 || c.coin() {
		return c.pitched(dims...)
	}
	order := append(c.Perm(len(dims)-1), len(dims)-1)
	return c.Transpose(c.pitched(ops.Permute(dims, order)...), ops.Invert(order)...)
}

// deliver makes y an output, or half the time some channels of a wider one.
func (c *Case) deliver(y value) {
	if y.Rank() > 0 && c.coin() {
		side := c.input(append(slices.Clone(y.Dims[:y.Rank()-1]), graph.Int(1+c.IntN(9)))...)
		y = c.Concat(-1, side, y, side)
	}
	c.Output(y)
}

// epilogue adds some of the steps that a product can do itself.
func (c *Case) epilogue(y value) value {
	if y.Rank() == 0 {
		return y
	}
	channels := y.Dims[y.Rank()-1]
	if c.IntN(3) == 0 {
		y = c.Mul(y, c.operand(channels))
	}
	if c.coin() {
		y = c.Add(y, c.operand(channels))
	}
	if c.IntN(3) == 0 {
		y = c.Add(c.pitched(y.Dims...), y)
	}
	if c.coin() {
		y = c.Op(oneOf(c, activations...), y)
		if c.rarely() {
			y = c.Add(c.Scale(y, 1.5), scalar(-0.25))
		}
	}
	return y
}

func (c *Case) batch() []dim {
	dims := make([]dim, c.IntN(3))
	for i := range dims {
		dims[i] = c.length(1, 2, 3, 4)
	}
	return dims
}

func (c *Case) matMul() {
	c.retry(func() {
		batch := c.batch()
		op := ops.MatMul{TransposeB: c.coin()}
		m := c.length(0, 1, 1, 2, 3, 5, 6, 7, 13, 50, 230)
		k := c.length(0, 1, 3, 8, 17, 64, 385, 1025, 2100)
		n := c.length(1, 3, 8, 15, 16, 17, 24, 70, 300)
		c.limit(2<<20, append(batch, m, k, n)...)
		left := append(c.narrowed(batch), m, k)
		right := []dim{k, n}
		if op.TransposeB {
			right = []dim{n, k}
		}
		switch c.IntN(8) {
		case 0:
			left = []dim{k}
		case 1:
			right = []dim{k}
		case 2, 3, 4:
			right = append(c.narrowed(batch), right...)
		}
		b := oneOf(c, c.operand, c.operand, c.strided)(right...)
		c.deliver(c.epilogue(c.Op(op, c.strided(left...), b)))
	})
}

// shape has at least some axes, and at most some tens of thousands of elements.
func (c *Case) shape(least int) (dims []dim) {
	c.retry(func() {
		dims = make([]dim, least+c.IntN(5-least))
		for i := range dims {
			dims[i] = c.length(1, 1, 2, 3, 7, 8, 17, 64, 300, 1100, 9000)
		}
		if c.IntN(30) == 0 && len(dims) > 0 {
			dims[c.IntN(len(dims))] = c.length(0, 0, 5)
		}
		c.limit(70<<10, dims...)
	})
	return dims
}

func (c *Case) chain() {
	dims := c.shape(0)
	leaf := func() value { return oneOf(c, c.operand, c.strided)(c.narrowed(dims)...) }
	test := func() value {
		if c.rarely() {
			return c.truths(c.narrowed(dims)...)
		}
		return c.Op(ops.Compare(c.IntN(4)), leaf(), leaf())
	}
	values := []value{c.strided(dims...), leaf()}
	for range 1 + c.IntN(6) {
		y := values[len(values)-1]
		other := oneOf(c, values...)
		if c.coin() {
			y, other = other, y
		}
		switch c.IntN(8) {
		case 0:
			y = c.Op(ops.Where{}, test(), y, other)
		case 1:
			y = c.Add(y, c.Cast(c.Op(oneOf(c, ops.And, ops.Or, ops.Xor), test(), test()), tensor.Float32))
		case 2:
			y = c.Op(oneOf(c, ops.Div, ops.Pow), c.Apply(ops.Sigmoid, y), c.Apply(ops.Exp, leaf()))
		case 3, 4:
			y = c.Op(oneOf(c, smooth...), y)
		default:
			y = c.Op(oneOf(c, ops.Add, ops.Sub, ops.Mul, ops.Max, ops.Min, ops.PRelu), y, oneOf(c, other, leaf()))
		}
		values = append(values, y)
	}
	c.deliver(values[len(values)-1])
}

func (c *Case) truths(dims ...dim) value {
	v := c.input(dims...)
	v.DType = tensor.Bool
	c.fills[v] = func(dims []int) *graph.Array {
		data := make([]bool, graph.Size(dims))
		for i := range data {
			data[i] = c.coin()
		}
		return graph.ArrayOf(data, dims...)
	}
	return v
}

func (c *Case) softmax() {
	x := c.pitched(c.shape(1)...)
	op := ops.Softmax{Axis: oneOf(c, -1, x.Rank()-1, c.IntN(x.Rank())), Log: c.rarely()}
	// The logarithms keep the probabilities of a long row from all being near zero.
	y := c.Op(op, c.Scale(x, oneOf(c, 1, 30.0)))
	if !op.Log && c.coin() {
		y = c.Apply(ops.Log, y)
	}
	c.deliver(y)
}

func (c *Case) norm() {
	in := []value{c.pitched(c.shape(1)...)}
	dims := in[0].Dims
	op := ops.Norm{Axes: 1 + c.IntN(min(in[0].Rank(), 2)), Epsilon: 1e-3, RMS: c.coin()}
	for range c.IntN(3) {
		in = append(in, c.operand(oneOf(c, dims[len(dims)-op.Axes:], dims[len(dims)-op.Axes:], c.narrowed(dims))...))
	}
	c.deliver(c.Op(op, in...))
}

func (c *Case) reduce() {
	x := c.pitched(c.shape(0)...)
	op := ops.Reduce{Fn: oneOf(c, ops.Sum, ops.Mean, ops.Maximum, ops.Minimum), Keep: c.coin()}
	if c.rarely() {
		c.deliver(c.Op(op, x))
		return
	}
	c.deliver(c.Op(op, x, ops.Ints(c.Perm(x.Rank())[:c.IntN(x.Rank()+1)]...)))
}

func (c *Case) attention() {
	c.retry(func() {
		batch := c.batch()
		queries := c.length(1, 2, 3, 4, 7, 25, 70)
		keys := c.length(0, 1, 2, 7, 8, 9, 16, 33, 200)
		depth := c.length(0, 1, 5, 8, 8, 32, 400)
		width := c.length(1, 3, 8, 16, 27)
		c.limit(1<<20, append(batch, queries, keys, depth.Add(width))...)
		matrices := func(rows, cols dim) value { return c.strided(append(c.narrowed(batch), rows, cols)...) }
		in := []value{c.strided(append(batch, queries, depth)...), matrices(keys, depth), matrices(keys, width)}
		op := ops.Attention{
			Scale: oneOf(c, 1, 0.25, -0.5), Causal: c.IntN(3) == 0,
			ZeroNaN: c.coin(), QueriesFirst: len(batch) > 0 && c.coin(),
		}
		if c.rarely() { // only the mask has these axes
			in[0] = matrices(oneOf(c, queries, graph.Int(1)), depth)
			op.QueriesFirst = false
		}
		switch dims := c.narrowed(append(batch, queries, keys)); c.IntN(3) {
		case 0:
			in = append(in, c.strided(dims...))
		case 1:
			visible := c.truths(dims...)
			penalty := scalar(oneOf(c, math.Inf(-1), -math.MaxFloat32))
			in = append(in, c.Op(ops.Where{}, visible, scalar(0), penalty))
		}
		c.deliver(c.Op(op, in...))
	})
}

func (c *Case) recurrent() {
	c.retry(func() {
		op := ops.Recurrent{Cell: ops.Cell(c.IntN(3)), Reverse: c.coin(), ResetAfter: c.coin(), Lengths: c.coin()}
		op.Activations = [3]ops.Unary{{Fn: ops.Sigmoid}, {Fn: ops.Tanh}, {Fn: oneOf(c, ops.Tanh, ops.Softsign)}}
		steps := c.length(0, 1, 2, 4)
		batch := c.length(1, 2, 7, 230)
		hidden := graph.Int(oneOf(c, 1, 5, 16, 65, 140, 390))
		wide := hidden.Mul(graph.Int(op.Cell.Gates()))
		c.limit(2<<20, steps.Add(graph.Int(1)), batch, wide, hidden)
		weights := c.Scale(c.operand(wide, hidden), 1/math.Sqrt(float64(hidden.Int())))
		in := []value{c.pitched(steps, batch, wide), weights, c.operand(wide), c.operand(batch, hidden)}
		if op.Cell == ops.LSTM {
			in = append(in, c.operand(batch, hidden))
		}
		if op.Lengths {
			lengths := c.Cast(c.Scale(c.input(batch), 3), tensor.Int64)
			bound := c.Add(c.Dim(in[0], 0), ops.Ints(1))
			in = append(in, c.Op(ops.Mod, lengths, bound))
		}
		c.Output(c.Node(op, in...)...)
	})
}

func (c *Case) resize() {
	c.retry(func() {
		op := ops.Resize{
			Axes:          c.Perm(4)[:1+c.IntN(3)],
			Interpolation: ops.Interpolation(c.IntN(6)), Coordinates: ops.Coordinates(c.IntN(6)),
			CubicA: -0.75, Antialias: c.rarely(), ExcludeOutside: c.rarely(),
		}
		x := c.pitched(c.image(2, oneOf(c, 1, 3, 8, 21))...)
		target := ops.Ints(listOf(c, len(op.Axes), 1, 2, 5, 16, 45)...)
		if c.coin() {
			scales := []float64{oneOf(c, 2, 0.5), oneOf(c, 1, 1.5, 0.3), 2.6}[:len(op.Axes)]
			target = ops.Filled(tensor.Float32, scales, len(scales))
		}
		y := c.Op(op, x, target)
		c.limit(40<<10, x.Dims...)
		c.limit(100<<10, y.Dims...)
		c.deliver(y)
	})
}

func (c *Case) regions() {
	x := c.Scale(c.pitched(c.shape(1)...), 64)
	y := c.Cast(x, oneOf(c, tensor.Float32, tensor.Float32, tensor.Float32, tensor.Int8, tensor.Float64))
	for range 1 + c.IntN(3) {
		c.retry(func() {
			moved := c.rearrange(y)
			c.limit(200<<10, moved.Dims...)
			y = moved
		})
	}
	c.Output(y)
}
