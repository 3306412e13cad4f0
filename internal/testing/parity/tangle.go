package parity

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Tangle makes a graph of small tensors that tempts the passes and the planner:
// any value, even one inside a formula, may be read again or be an output.
func Tangle(c *Case) {
	t := tangle{Case: c, lengths: graph.Dims([]int{1, 2, 3, 4, 8})}
	for range c.IntN(3) {
		t.lengths = append(t.lengths, c.Symbol(0, 1, 1, 2, 3, 4, 6))
	}
	t.values = []value{t.fresh()}
	for range 2 + c.IntN(14) {
		c.retry(t.grow)
	}
	c.Output(t.values[len(t.values)-1])
	for range c.IntN(4) {
		c.Output(oneOf(c, t.values...))
	}
}

type tangle struct {
	*Case
	lengths []dim
	values  []value
}

func (t *tangle) fresh() value {
	dims := make([]dim, oneOf(t.Case, 0, 1, 2, 2, 3, 3, 4, 4, 4))
	for i := range dims {
		dims[i] = oneOf(t.Case, t.lengths...)
	}
	return t.input(dims...)
}

func (t *tangle) grow() {
	x := t.values[len(t.values)-1]
	if t.IntN(4) == 0 {
		x = oneOf(t.Case, t.values...)
	}
	y := oneOf(t.Case,
		t.rearrange, t.rearrange, t.rearrange, t.transposed, t.joined, t.joined, t.combined, t.combined, t.combined,
		t.formula, t.reduced, t.normalised, t.multiplied, t.convolved, t.convolved, t.attended, t.selected,
	)(x)
	if size := y.Size().Substitute(func(graph.Source) dim { return graph.Int(6) }); size.Int() > 5000 || y.Rank() > 6 {
		graph.Failf("too large")
	}
	for _, n := range graph.New(nil, []graph.Output{{Value: y}}).Nodes {
		v := n.Out[0]
		if v != y && v.DType == tensor.Float32 && !slices.Contains(t.values, v) && n.Origin != masked.Origin {
			t.values = append(t.values, v)
		}
	}
	t.values = append(t.values, y)
}

// masked makes values that may be too huge for other nodes to compute with.
var masked = ops.Builder{Origin: "masked"}

// partner returns a value that broadcasts to dims, and is old if one does.
func (t *tangle) partner(dims []dim) value {
	for range 4 {
		if v := oneOf(t.Case, t.values...); ops.Fits(v.Dims, dims) {
			return v
		}
	}
	if t.rarely() {
		return scalar(oneOf(t.Case, 0, 1, 2, 0.5))
	}
	return t.operand(t.narrowed(dims)...)
}

func (c *Case) axis(x value) int {
	if x.Rank() < 1 {
		graph.Failf("no axes")
	}
	return c.IntN(x.Rank()) - oneOf(c, 0, x.Rank())
}

func (c *Case) transposed(x value) value { return c.Transpose(x, c.Perm(x.Rank())...) }

// rearrange applies an operator that only moves data.
func (c *Case) rearrange(x value) value {
	rank := x.Rank()
	switch c.IntN(12) {
	case 0:
		return c.Unsqueeze(x, c.IntN(rank+1))
	case 1:
		if axis := slices.Index(x.Dims, graph.Int(1)); axis >= 0 {
			return c.Squeeze(x, axis)
		}
	case 2:
		return c.Op(oneOf[graph.Op](c, ops.Flatten{Axis: c.IntN(rank + 1)}, ops.Identity{}), x)
	case 3: // a shape made of moved dimensions
		return c.Op(ops.Reshape{}, x, c.Op(ops.Gather{}, c.Shape(x), ops.Ints(c.Perm(rank)...)))
	case 4: // one axis cut in two
		axis := graph.Axis(c.axis(x), rank)
		if length := x.Dims[axis]; !length.IsConst() || length.Int()%2 != 0 {
			graph.Failf("odd")
		}
		halves := ops.Ints(ops.Permute([]int{2, x.Dims[axis].Int() / 2}, c.Perm(2))...)
		before := c.Slice(c.Shape(x), 0, 0, axis)
		after := c.Slice(c.Shape(x), 0, axis+1, rank)
		return c.Op(ops.Reshape{}, x, c.Concat(0, before, halves, after))
	case 5, 6:
		bounds := listOf(c, 2, 0, 0, 1, 2, -1, -2, math.MaxInt, math.MaxInt, math.MinInt)
		step := oneOf(c, 1, 1, 1, 2, -1, -2)
		if c.coin() {
			bounds = []int{c.IntN(2), oneOf(c, -1, 3, math.MaxInt)}
			step = 1
		}
		return c.Op(ops.Slice{}, x, ops.Ints(bounds[0]), ops.Ints(bounds[1]), ops.Ints(c.axis(x)), ops.Ints(step))
	case 7:
		return oneOf(c, c.Node(ops.Split{Axis: c.axis(x), Parts: 2, Uneven: true}, x)...)
	case 8:
		target := listOf(c, rank+1, 1)
		for i, d := range append([]dim{graph.Int(1)}, x.Dims...) {
			if d == graph.Int(1) {
				target[i] = 1 + c.IntN(3)
			}
		}
		return c.Op(ops.Expand{}, x, ops.Ints(target[c.IntN(2):]...))
	case 9:
		if c.coin() {
			return c.Op(ops.Tile{}, x, ops.Ints(listOf(c, rank, 1, 1, 2)...))
		}
		op := ops.Pad{Mode: oneOf(c, ops.PadConstant, ops.PadConstant, ops.PadMode(c.IntN(4)))}
		return c.Op(op, x, ops.Ints(listOf(c, 2*rank, 0, 0, 0, 0, 1, 2, -1)...), ops.Scalar(x.DType, oneOf(c, 0, 1.0)))
	}
	return c.transposed(x)
}

func (t *tangle) joined(x value) value {
	axis := graph.Axis(t.axis(x), x.Rank())
	in := []value{x}
	for range t.IntN(4) {
		v := oneOf(t.Case, t.values...)
		fits := v.Rank() == x.Rank() &&
			graph.EqualDims(v.Dims[:axis], x.Dims[:axis]) && graph.EqualDims(v.Dims[axis+1:], x.Dims[axis+1:])
		if !fits {
			v = oneOf(t.Case, x, t.Op(oneOf(t.Case, smooth...), x))
		}
		in = slices.Insert(in, t.IntN(len(in)+1), v)
	}
	return t.Concat(axis, in...)
}

func (t *tangle) combined(x value) value {
	in := ops.Permute([]value{x, t.partner(x.Dims)}, t.Perm(2))
	if t.rarely() { // it may enlarge the result
		in[0] = t.operand(append([]dim{graph.Int(1 + t.IntN(2))}, t.narrowed(x.Dims)...)...)
		in[1] = x
		if !ops.Fits(in[0].Dims[1:], x.Dims) || in[0].Rank() <= x.Rank() {
			graph.Failf("misfit")
		}
	}
	if t.rarely() {
		return t.Op(ops.Where{}, t.truths(t.narrowed(x.Dims)...), in[0], in[1])
	}
	return t.Op(oneOf(t.Case, ops.Add, ops.Add, ops.Add, ops.Mul, ops.Mul, ops.Sub, ops.Max, ops.Min), in...)
}

// formula writes out an activation, or something nearly one.
func (t *tangle) formula(x value) value {
	other := oneOf(t.Case, x, x, x, t.partner(x.Dims))
	number := func(k float64) value { // of a rank that may enlarge the result
		return ops.Filled(tensor.Float32, []float64{k}, listOf(t.Case, oneOf(t.Case, 0, 0, 0, 1, 5), 1)...)
	}
	switch t.IntN(7) {
	case 0:
		return t.Mul(t.Mul(other, t.Add(t.Apply(ops.Erf, t.Div(x, number(math.Sqrt2))), number(1))), number(0.5))
	case 1:
		return t.Mul(t.Apply(ops.Sigmoid, x), other)
	case 2:
		return t.Div(t.Mul(other, t.Op(ops.Min, t.Op(ops.Max, t.Add(x, number(3)), number(0)), number(6))), number(6))
	case 3:
		return t.Op(ops.Pow, t.Apply(ops.Sigmoid, x), number(oneOf(t.Case, 1, 2, 3, 0.5)))
	}
	return t.Op(oneOf(t.Case, smooth...), x)
}

func (t *tangle) reduced(x value) value {
	if t.coin() {
		return t.Op(ops.Softmax{Axis: t.axis(x)}, x)
	}
	axes := t.Perm(x.Rank())[:t.IntN(x.Rank()+1)]
	return t.Op(ops.Reduce{Fn: ops.Sum, Keep: t.coin()}, t.Scale(x, 0.5), ops.Ints(axes...))
}

func (t *tangle) normalised(x value) value {
	axis := oneOf(t.Case, -1, -1, t.axis(x))
	if t.coin() {
		x = t.Sub(x, t.Reduce(ops.Mean, x, oneOf(t.Case, axis, axis, t.axis(x))))
	}
	y := t.Div(x, t.Apply(ops.Sqrt, t.Add(t.Reduce(ops.Mean, t.Mul(x, x), axis), scalar(0.1))))
	last := x.Dims[x.Rank()-1:]
	for _, op := range []ops.Binary{ops.Mul, ops.Add}[:t.IntN(3)] {
		y = t.Op(op, y, t.operand(oneOf(t.Case, last, last, t.narrowed(x.Dims))...))
	}
	return y
}

func (t *tangle) projected(x value, width dim) value {
	y := t.Op(ops.MatMul{}, x, t.operand(x.Dims[graph.Axis(-1, x.Rank())], width))
	if t.coin() {
		return t.Add(y, t.operand(width))
	}
	return y
}

func (t *tangle) multiplied(x value) value {
	if x.Rank() > 1 && t.rarely() {
		return t.Op(ops.MatMul{}, t.Apply(ops.Tanh, x), t.MoveAxis(x, x.Rank(), -1, -2))
	}
	return t.projected(x, oneOf(t.Case, t.lengths...))
}

// convolved works on channels-first images, wrapped in transposes as importers do.
func (t *tangle) convolved(x value) value {
	axes := x.Rank() - 2
	if axes < 1 || axes > 3 || !x.Dims[1].IsConst() {
		graph.Failf("not an image")
	}
	channels := x.Dims[1].Int()
	kernel := listOf(t.Case, axes, oneOf(t.Case, 1, 1, 2, 3))
	window := ops.Window{Pads: listOf(t.Case, 2*axes, kernel[0]/2), Strides: listOf(t.Case, axes, 1, 1, 1, 2)}
	if t.rarely() {
		window.Pads = listOf(t.Case, 2*axes, 0, 1)
	}
	if t.rarely() {
		x = t.Mul(x, t.operand(slices.Concat(x.Dims[:2], graph.Dims(listOf(t.Case, axes, 1)))...))
	}
	filters := func(a, b int) value { return t.operand(graph.Dims(append([]int{a, b}, kernel...))...) }
	x = t.MoveAxis(x, axes+2, 1, -1)
	switch t.IntN(7) {
	case 0:
		x = t.Op(ops.Pool{Window: window, Fn: ops.Mean, Kernel: kernel}, x)
	case 1:
		x = t.Op(ops.Conv{Window: window, Groups: channels}, x, filters(channels, 1))
	case 2:
		x = t.Op(ops.ConvTranspose{Window: window, Groups: 1}, x, filters(channels, 2))
	case 3:
		resize := ops.Resize{Axes: []int{-1}, Interpolation: ops.Linear}
		return t.Op(resize, t.MoveAxis(x, axes+2, -1, 1), ops.Filled(tensor.Float32, []float64{1.5}, 1))
	default:
		x = t.Op(ops.Conv{Window: window, Groups: 1}, x, filters(oneOf(t.Case, channels, 1, 4), channels))
	}
	return t.MoveAxis(t.Scale(x, 0.5), axes+2, -1, 1)
}

func (t *tangle) attended(x value) value {
	rank := x.Rank()
	graph.Axis(-2, rank)
	x = t.Apply(ops.Tanh, x)
	operand := func() value { return oneOf(t.Case, x, t.projected(x, x.Dims[rank-1]), t.projected(x, x.Dims[rank-1])) }
	scores := t.Op(ops.MatMul{}, operand(), t.MoveAxis(operand(), rank, -1, -2))
	if t.coin() {
		scores = t.Div(scores, scalar(2))
	}
	if t.IntN(3) == 0 {
		scores = masked.Op(ops.Where{}, t.truths(t.narrowed(scores.Dims)...), scores, scalar(-math.MaxFloat32))
	}
	if t.coin() {
		scores = masked.Add(scores, t.partner(scores.Dims))
	}
	y := t.Op(ops.MatMul{}, t.Op(ops.Softmax{Axis: oneOf(t.Case, -1, -1, -1, -2)}, scores), operand())
	if rank > 2 && t.coin() {
		return t.MoveAxis(y, rank, -2, -3)
	}
	return y
}

// selected gathers along an axis, at places that may depend on data.
func (t *tangle) selected(x value) value {
	axis := graph.Axis(t.axis(x), x.Rank())
	places := oneOf(t.Case, ops.Ints(0, -1), ops.Scalar(tensor.Int64, -1))
	if t.coin() {
		places = t.Squeeze(t.Op(ops.NonZero{}, t.truths(x.Dims[axis])), 0)
	}
	return t.Op(ops.Gather{Axis: axis}, x, places)
}
