package parity

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// TypedKernels are [Kernels] for every element type. Their data has ties, NaN, infinities and the limits of integers.
var TypedKernels = map[string]func(*Case){
	"TypedChain": (*Case).typedChain, "TypedFunction": (*Case).typedFunction, "TypedReduce": (*Case).typedReduce,
	"TypedMatMul": (*Case).typedMatMul, "TypedCopy": (*Case).typedCopy, "ArgMax": (*Case).argMax,
	"CumSum": (*Case).cumSum, "Sort": (*Case).sort, "TopK": (*Case).topK, "Gather": (*Case).gather,
	"Scatter": (*Case).scatter, "OneHot": (*Case).oneHot, "NonZero": (*Case).nonZero, "Suppress": (*Case).suppress,
	"Fourier": (*Case).fourier,
}

func (c *Case) anyType() tensor.DType {
	if c.rarely() {
		return oneOf(c, tensor.Int16, tensor.Uint16, tensor.Uint32, tensor.Uint64)
	}
	return oneOf(c, tensor.Float32, tensor.Float64, tensor.Int64, tensor.Int32, tensor.Int8, tensor.Uint8, tensor.Bool)
}

// drawn returns an input whose elements come from a function.
func drawn[T graph.Wide](c *Case, dtype tensor.DType, draw func() T, dims ...dim) value {
	v := c.input(dims...)
	v.DType = dtype
	c.fills[v] = func(dims []int) *graph.Array {
		data := make([]T, graph.Size(dims))
		for i := range data {
			data[i] = draw()
		}
		return ops.Filled(dtype, data, dims...).Data
	}
	return v
}

// small returns an input whose sums are exact in any order: small whole floats, or any integers.
func (c *Case) small(dtype tensor.DType, dims ...dim) value {
	if dtype.IsFloat() {
		return drawn(c, dtype, func() int64 { return c.Int64N(9) - 4 }, dims...)
	}
	return c.wild(dtype, dims...)
}

// wild returns an input with few distinct elements or many, and perhaps the most awkward of its type.
func (c *Case) wild(dtype tensor.DType, dims ...dim) value {
	spread, rarity := oneOf[int64](c, 2, 3, 40, 1<<20), oneOf(c, 3, 200, math.MaxInt32)
	if !dtype.IsFloat() {
		top, offset := int64(1)<<(dtype.Bits()-1), oneOf(c, 0, 0, c.Int64())
		return drawn(c, dtype, func() int64 {
			if c.IntN(rarity) == 0 {
				return oneOf(c, top, top-1, -1, 0, int64(c.Uint64()))
			}
			return offset + c.Int64N(spread) - spread/2
		}, dims...)
	}
	step := oneOf(c, 1, 0.375, 1e-15)
	return drawn(c, dtype, func() float64 {
		if c.IntN(rarity) == 0 {
			return oneOf(c, math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 0, 3e9, 1e-40)
		}
		return 1 + float64(c.Int64N(spread)-spread/2)*step
	}, dims...)
}

// exactly makes outputs that must equal the reference's, and not only be near them.
func (c *Case) exactly(values ...value) {
	c.isExact = true
	c.Output(values...)
}

func (c *Case) typedChain() {
	dims := c.shape(0)
	y := c.wild(c.anyType(), dims...)
	leaf := func() value { return c.wild(y.DType, c.narrowed(dims)...) }
	for range 1 + c.IntN(4) {
		c.retry(func() {
			switch other := leaf(); c.IntN(7) {
			case 0:
				y = c.Where(c.Op(ops.Compare(c.IntN(4)), leaf(), y), y, other)
			case 1:
				y = c.Op(ops.Compare(c.IntN(4)), y, other)
			case 2:
				y = c.castThatIsDefined(y, c.anyType())
			case 3:
				y = c.Apply(oneOf(c, ops.Neg, ops.Abs, ops.Sign, ops.Square, ops.Floor, ops.Round), y)
			case 4:
				divisor := c.Where(c.Op(ops.Equal, other, ops.Like(other, 0)), ops.Like(other, 1), other)
				y = c.Op(oneOf[graph.Op](c, ops.Div, ops.Mod, ops.Rem, ops.FloorDiv{}), y, divisor)
			default:
				op := ops.Binary(c.IntN(int(ops.ShiftRight) + 1))
				if slices.Contains([]ops.Binary{ops.Div, ops.Mod, ops.Rem}, op) || op == ops.Pow && y.DType.IsFloat() {
					op = ops.Add
				}
				y = c.Op(op, y, other)
			}
		})
	}
	c.exactly(y)
}

// castThatIsDefined keeps a float within 64 bits, past which Go leaves the result to the processor.
func (c *Case) castThatIsDefined(x value, to tensor.DType) value {
	if x.DType.IsFloat() && to.IsInteger() {
		x = c.Where(c.Op(ops.Less, c.Apply(ops.Abs, x), ops.Like(x, 1e18)), x, ops.Like(x, 7))
		x = generic.Pick(to == tensor.Uint64, c.Apply(ops.Abs, x), x)
	}
	return c.Cast(x, to)
}

func (c *Case) typedFunction() {
	x := c.Cast(c.strided(c.shape(0)...), oneOf(c, tensor.Float32, tensor.Float64))
	op := ops.Unary{Fn: ops.Function(c.IntN(int(ops.Functions))), Alpha: 0.25, Beta: 0.5}
	if op.Fn == ops.Acosh {
		x = c.Scale(x, 4)
	}
	c.Output(c.Op(op, x))
	c.deliver(c.Cast(c.Op(ops.Pow, c.Apply(ops.Exp, x), x), tensor.Float32))
}

func (c *Case) typedReduce() {
	dtype, dims := c.anyType(), c.shape(0)
	op := ops.Reduce{Fn: ops.Reduction(c.IntN(5)), Keep: c.coin()}
	to := oneOf(c, dtype, dtype, tensor.Int64, tensor.Bool)
	var x value
	switch {
	case op.Fn == ops.Maximum || op.Fn == ops.Minimum:
		x = c.wild(dtype, dims...)
		to = generic.Pick(dtype.IsFloat() && to == tensor.Int64, dtype, to)
	case op.Fn == ops.Mean || op.Fn == ops.Product && dtype.IsFloat():
		x = drawn(c, dtype, func() int64 { return oneOf[int64](c, 1, 1, -1) }, dims...)
		to = generic.Pick(dtype == tensor.Uint64, dtype, tensor.Float64)
	default:
		x = c.small(dtype, dims...)
	}
	axes := ops.Ints(c.Perm(x.Rank())[:c.IntN(x.Rank()+1)]...)
	if to == dtype {
		c.exactly(c.Op(op, x, axes))
		return
	}
	c.exactly(c.Op(ops.CastReduce{Reduce: op, To: to}, x, axes))
}

func (c *Case) typedMatMul() {
	c.retry(func() {
		dtype, batch := oneOf(c, tensor.Float64, tensor.Int64, tensor.Int32, c.anyType()), c.batch()
		op := ops.MatMul{TransposeB: c.coin()}
		m, k, n := c.length(0, 1, 1, 2, 5, 6, 7, 50), c.length(0, 1, 3, 9, 64, 300), c.length(1, 1, 3, 8, 17, 70, 300)
		c.limit(1<<20, append(batch, m, k, n)...)
		left := oneOf(c, append(c.narrowed(batch), m, k), append(c.narrowed(batch), m, k), []dim{k})
		right := generic.Pick(op.TransposeB, []dim{n, k}, []dim{k, n})
		right = oneOf(c, append(c.narrowed(batch), right...), right, right, []dim{k})
		c.exactly(c.Op(op, c.small(dtype, left...), c.small(dtype, right...)))
	})
}

func (c *Case) typedCopy() {
	x := c.wild(c.anyType(), c.shape(1)...)
	c.retry(func() {
		moved := c.rearrange(c.Transpose(x, c.Perm(x.Rank())...))
		c.limit(200<<10, moved.Dims...)
		c.exactly(moved)
	})
}

// alongAxis returns an input, and most often its last axis.
func (c *Case) alongAxis() (x value, axis int) {
	x = c.wild(c.anyType(), c.shape(1)...)
	return x, oneOf(c, -1, c.IntN(x.Rank()))
}

func (c *Case) argMax() {
	x, axis := c.alongAxis()
	c.exactly(c.Op(ops.ArgMax{Axis: axis, Keep: c.coin(), Least: c.coin(), Last: c.rarely()}, x))
}

func (c *Case) cumSum() {
	x, axis := c.alongAxis()
	c.exactly(c.Op(ops.CumSum{Exclusive: c.coin(), Reverse: c.coin()}, x, ops.Int(axis)))
}

func (c *Case) sort() {
	x, axis := c.alongAxis()
	c.exactly(c.Op(ops.Sort{Axis: axis}, x))
}

func (c *Case) topK() {
	x, axis := c.alongAxis()
	k := c.Op(ops.Min, c.Dim(x, axis), ops.Ints(oneOf(c, 0, 1, 2, 10, 100, math.MaxInt32)))
	c.exactly(c.Node(ops.TopK{Axis: axis, Least: c.coin()}, x, k)...)
}

// indices returns an input of those that are valid for some lengths, one after another.
func (c *Case) indices(lengths []int, dims ...int) value {
	turn := -1
	return drawn(c, oneOf(c, tensor.Int64, tensor.Int32), func() int64 {
		turn++
		length := int64(lengths[turn%len(lengths)])
		return c.Int64N(2*length) - length
	}, graph.Dims(dims)...)
}

// indexed returns the shape of an array that is not empty, and one of its axes.
func (c *Case) indexed() (dims []int, axis int) {
	dims = listOf(c, 1+c.IntN(3), 1, 2, 5, 33)
	return dims, c.IntN(len(dims))
}

// elementIndices returns those for an operator that pairs each element with an index.
func (c *Case) elementIndices(dims []int, axis int) value {
	shape := generic.Map(dims, func(length int) int { return oneOf(c, length, length, c.IntN(length+1)) })
	shape[axis] = oneOf(c, 1, 3, 70)
	return c.indices(dims[axis:axis+1], shape...)
}

func (c *Case) gather() {
	dims, axis := c.indexed()
	x := c.wild(c.anyType(), graph.Dims(dims)...)
	count := oneOf(c, 0, 1, 7, 600)
	switch c.IntN(3) {
	case 0:
		count = min(count, 40_000/graph.Size(dims)*dims[axis])
		c.exactly(c.Op(ops.Gather{Axis: axis}, x, c.indices(dims[axis:axis+1], count)))
	case 1:
		c.exactly(c.Op(ops.GatherElements{Axis: axis}, x, c.elementIndices(dims, axis)))
	default:
		lengths := dims[axis:][:1+c.IntN(len(dims)-axis)]
		tuples := c.indices(lengths, append(slices.Clone(dims[:axis]), count/(1+axis*10), len(lengths))...)
		c.exactly(c.Op(ops.GatherND{Batch: axis}, x, tuples))
	}
}

func (c *Case) scatter() {
	dims, axis := c.indexed()
	how := ops.Scattering{Combine: c.coin(), By: oneOf(c, ops.Add, ops.Add, ops.Sub, ops.Mul, ops.Max, ops.Min)}
	dtype := c.anyType()
	if how.By == ops.Mul && dtype == tensor.Float32 { // whose long products the reference keeps in float64
		dtype = tensor.Float64
	}
	x := c.small(dtype, graph.Dims(dims)...)
	if c.coin() {
		at := c.elementIndices(dims, axis)
		c.exactly(c.Op(ops.ScatterElements{Axis: axis, Scattering: how}, x, at, c.small(dtype, at.Dims...)))
		return
	}
	count := oneOf(c, 0, 1, 7, generic.Pick(axis == len(dims)-1, 600, 30))
	updates := c.small(dtype, graph.Dims(append([]int{count}, dims[axis+1:]...))...)
	c.exactly(c.Op(ops.ScatterND{Scattering: how}, x, c.indices(dims[:axis+1], count, axis+1), updates))
}

func (c *Case) oneHot() {
	op := ops.OneHot{Length: oneOf(c, 1, 3, 257), DType: oneOf(c, c.anyType(), tensor.Float16)}
	c.exactly(c.Op(op, c.indices([]int{op.Length}, listOf(c, c.IntN(3), 0, 1, 5, 30)...)))
}

func (c *Case) nonZero() { c.exactly(c.Op(ops.NonZero{}, c.wild(c.anyType(), c.shape(0)...))) }

func (c *Case) suppress() {
	batch, classes, count := c.length(1, 2), c.length(0, 1, 3), c.length(0, 1, 9, 40, 300)
	corner := func() float64 {
		if c.IntN(300) == 0 {
			return oneOf(c, math.NaN(), math.Inf(1))
		}
		return float64(c.IntN(12))
	}
	boxes := drawn(c, tensor.Float32, corner, batch, count, graph.Int(4))
	most, limit, least := oneOf(c, 0, 3, 1000, 1000), oneOf(c, 0, 0.25, 0.5, 0.5, -1), oneOf(c, math.Inf(-1), 0, 1)
	scores := c.wild(tensor.Float32, batch, classes, count)
	c.exactly(c.Op(ops.Suppress{}, boxes, scores, ops.Int(most), scalar(limit), scalar(least)))
}

func (c *Case) fourier() {
	op := ops.Fourier{Inverse: c.coin(), OneSided: c.coin()}
	parts := generic.Pick(op.OneSided, generic.Pick(op.Inverse, 2, 1), 1+c.IntN(2))
	length := oneOf(c, 1, 2, 3, 5, 8, 14, 30, 64, 400)
	dims := []int{oneOf(c, 1, 3, 17), oneOf(c, length, length, length, c.IntN(2*length)), oneOf(c, 1, 1, 5), parts}
	x := c.Cast(c.input(graph.Dims(dims)...), oneOf(c, tensor.Float32, tensor.Float64))
	c.Output(c.Op(op, x, ops.Int(1), ops.Int(length)))
}
