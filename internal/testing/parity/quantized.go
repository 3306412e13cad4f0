package parity

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Scales here are powers of two, so that every way to reach a code gives the same one.

// codes returns a constant over the whole range of an integer type, often at its ends.
func (c *Case) codes(dtype tensor.DType, dims ...int) value {
	low, high := ops.Limits(dtype)
	values := make([]int64, graph.Size(dims))
	extreme := c.rarely()
	for i := range values {
		values[i] = int64(low) + c.Int64N(int64(high-low)+1)
		if extreme {
			values[i] = int64(oneOf(c, low, high, high))
		}
	}
	return ops.Filled(dtype, values, dims...)
}

func (c *Case) powers(dims ...int) value {
	values := make([]float64, graph.Size(dims))
	for i := range values {
		values[i] = oneOf(c, 1.0/64, 1.0/128, 1.0/256)
	}
	return ops.Filled(tensor.Float32, values, dims...)
}

func (c *Case) byteType() tensor.DType { return oneOf(c, tensor.Uint8, tensor.Int8) }

// integer spells a product of bytes in each of the ways that models do.
func (c *Case) integer() {
	c.retry(func() {
		n := oneOf(c, 1, 7, 16, 24, 70, 130)
		k := oneOf(c, 1, 3, 4, 16, 37, 300)
		var core graph.Op = ops.MatMul{TransposeB: c.coin()}
		dims := []int{k, n}
		x := c.input(append(c.batch(), c.length(1, 2, 5, 13, 50, 230), graph.Int(k))...)
		if c.coin() {
			axes := oneOf(c, 1, 2, 2)
			core = ops.Conv{Window: c.window(axes), Groups: 1}
			x = c.input(c.image(axes, k)...)
			dims = append([]int{n, k}, listOf(c, axes, 1, 1, 3)...)
		} else if core.(ops.MatMul).TransposeB {
			dims = []int{n, k}
		}
		along := slices.Repeat([]int{1}, len(dims))
		along[ops.OutputAxis(core)] = oneOf(c, 1, n)
		w := c.codes(c.byteType(), dims...)
		scale := c.powers()
		zero := c.codes(c.byteType())
		wZero := c.codes(w.DType, along...)
		if c.IntN(3) == 0 { // codes of seven bits
			x, zero = c.Op(ops.Relu, x), ops.Scalar(tensor.Int8, 0)
		}
		bytes := c.Op(ops.Quantize{}, x, scale, zero)
		var y value
		switch c.IntN(4) {
		case 0:
			y = c.Op(ops.IntegerProduct{Core: core}, bytes, w, zero, wZero)
			c.limit(1<<20, append(slices.Clone(y.Dims), graph.Int(graph.Size(dims)/n))...)
			c.Output(y)
			return
		case 1:
			product := c.Op(ops.IntegerProduct{Core: core}, bytes, w, zero, wZero)
			sums := c.Add(product, c.Cast(c.codes(tensor.Int16, n), tensor.Int32))
			y = c.Mul(c.Cast(sums, tensor.Float32), c.Mul(scale, c.powers(n)))
		case 2:
			floats := c.Op(ops.Dequantize{}, bytes, scale, zero)
			weights := c.Op(ops.Dequantize{}, w, c.powers(along...), wZero)
			y = c.Op(core, floats, weights)
		default:
			in := c.Node(ops.DynamicQuantize{}, x)
			sums := c.Op(ops.IntegerProduct{Core: core}, in[0], w, in[2], wZero)
			y = c.epilogue(c.Mul(c.Cast(sums, tensor.Float32), c.Mul(in[1], c.powers(n))))
			scale = nil
		}
		c.limit(1<<20, append(slices.Clone(y.Dims), graph.Int(graph.Size(dims)/n))...)
		if scale == nil || c.coin() {
			c.deliver(c.epilogue(y))
			return
		}
		activated := c.Op(oneOf(c, ops.Relu, ops.Unary{}), y)
		c.Output(c.Op(ops.Quantize{}, activated, scalar(oneOf(c, 1, 0.125)), c.codes(c.byteType())))
	})
}

func (c *Case) weightOnly() {
	c.retry(func() {
		op := ops.MatMul{TransposeB: c.coin()}
		n := oneOf(c, 1, 15, 16, 40, 300, 527)
		blocks := oneOf(c, 1, 2, 5, 40)
		block := oneOf(c, 3, 8, 16, 32)
		matrix := []int{blocks * block, n}
		dims := []int{blocks, block, n}
		each := []int{blocks, 1, n}
		if op.TransposeB {
			matrix = []int{n, blocks * block}
			dims = []int{n, blocks, block}
			each = []int{n, blocks, 1}
		}
		x := c.pitched(c.length(1, 1, 2, 3, 7, 70), graph.Int(blocks*block))
		c.limit(2<<20, append(slices.Clone(x.Dims), graph.Int(n))...)
		if graph.Size(matrix) > 16<<10 && c.IntN(3) > 0 || c.rarely() { // smaller ones become float32
			dtype := oneOf(c, tensor.Float16, tensor.BFloat16)
			halves := ops.Filled(dtype, graph.Values[float64](c.floats(matrix)), matrix...)
			c.deliver(c.epilogue(c.Op(op, x, c.Cast(halves, tensor.Float32))))
			return
		}
		w := c.codes(oneOf(c, tensor.Uint4, tensor.Int4, tensor.Int8, tensor.Uint8, tensor.Int2), dims...)
		decoded := c.Op(ops.Dequantize{}, w, c.powers(each...), c.codes(w.DType, oneOf(c, each, nil)...))
		c.deliver(c.epilogue(c.Op(op, x, c.Reshape(decoded, matrix...))))
	})
}

func (c *Case) conversion() {
	x := c.strided(append(c.batch(), c.length(1, 5, 8, 16, 45, 1100, 20000))...)
	if c.coin() {
		halves := c.Cast(c.Scale(x, oneOf(c, 1, 1.0/(1<<18), 1<<17)), oneOf(c, tensor.Float16, tensor.BFloat16))
		c.Output(halves, c.Apply(ops.Neg, c.Cast(halves, tensor.Float32)))
		return
	}
	scale := scalar(oneOf(c, 1, 0.25, 0.0071))
	zero := c.codes(c.byteType())
	bytes := c.Op(ops.Quantize{}, c.Apply(ops.Neg, x), scale, zero)
	sum := c.Add(c.Op(ops.Dequantize{}, bytes, c.powers(), zero), c.Cast(bytes, tensor.Float32))
	decoded := func() value { return c.Op(ops.Dequantize{}, bytes, c.powers(), c.codes(bytes.DType)) }
	c.Output(c.Op(ops.Quantize{}, c.Add(decoded(), decoded()), c.powers(), c.codes(c.byteType())))
	c.Output(sum, c.Op(ops.Quantize{}, c.Apply(ops.Abs, sum), scalar(1), c.codes(c.byteType())))
}

// quantizer returns a function that rounds to bytes and back, with one scale and zero point.
func (c *Case) quantizer(scale float64) func(value) value {
	zero := c.codes(c.byteType())
	return func(x value) value {
		return c.Op(ops.Dequantize{}, c.Op(ops.Quantize{}, x, scalar(scale), zero), scalar(scale), zero)
	}
}

func (c *Case) byteConv(op ops.Conv, x value, filters ...int) value {
	along := slices.Repeat([]int{1}, len(filters))
	along[0] = oneOf(c, 1, filters[0])
	w := c.codes(c.byteType(), filters...)
	y := c.Op(op, x, c.Op(ops.Dequantize{}, w, c.powers(along...), c.codes(w.DType, along...)))
	c.limit(1<<20, append(graph.Dims(filters[1:]), y.Size())...)
	c.limit(60<<10, y.Dims...)
	return y
}

// byteLayer is one layer of a quantised network of convolutions.
func (c *Case) byteLayer() {
	c.retry(func() {
		axes := oneOf(c, 1, 2, 2)
		channels := oneOf(c, 4, 16, 24, 32, 67, 80)
		round := c.quantizer(1.0 / 128)
		x := round(c.input(c.image(axes, channels)...))
		var y value
		switch c.IntN(4) {
		case 0:
			pool := ops.Pool{Window: c.window(axes), Fn: ops.Maximum, Kernel: listOf(c, axes, 1, 2, 3), Ceil: c.coin()}
			y = round(c.Op(pool, x))
			c.limit(60<<10, y.Dims...)
		case 1:
			y = c.byteConv(ops.Conv{Groups: 1}, x, append([]int{channels, channels}, listOf(c, axes, 1)...)...)
			y = c.quantizer(0.125)(c.Add(c.quantizer(0.25)(y), x))
		default:
			op := ops.Conv{Window: c.window(axes), Groups: channels}
			y = c.byteConv(op, x, append([]int{channels, 1}, listOf(c, axes, 3, 3, 5, 2)...)...)
			if c.rarely() {
				y = c.epilogue(y)
			} else {
				y = c.quantizer(1.0 / 16)(c.Op(oneOf(c, ops.Unary{}, activations[0], activations[1]), y))
			}
		}
		c.Output(y)
	})
}
