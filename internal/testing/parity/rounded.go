package parity

import (
	"math"
	"slices"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// RoundedKernels make cases that are large enough to be multiplied in fewer bits.
var RoundedKernels = map[string]func(*Case){
	"LowMatMul": (*Case).lowMatMul, "LowConv": (*Case).lowConv, "LowAttention": (*Case).lowAttention,
	"LowPackedAttention": (*Case).lowPackedAttention,
	"SplitMatMul":        (*Case).wideMatMul, "SplitAttention": (*Case).wideAttention,
}

// Low has the case compiled at low precision. Its sums have up to some number of terms.
func (c *Case) Low(depth int) {
	c.precision = device.Low
	c.summed(depth)
}

// summed notes the size of the sums, whose errors remain where an activation then cuts them off.
func (c *Case) summed(depth int) { c.magnitude = math.Sqrt(float64(depth)) }

func (c *Case) lowMatMul() {
	c.precision = device.Low
	c.wideMatMul()
}

func (c *Case) wideMatMul() {
	c.retry(func() {
		op := ops.MatMul{TransposeB: c.coin()}
		k := oneOf(c, 33, 64, 96, 131, 200, 1030)
		n := oneOf(c, 17, 48, 64, 100, 270)
		x := c.pitched(append(c.batch(), c.length(1, 2, 7, 16, 33, 70, 300), graph.Int(k))...)
		c.limit(2<<20, append(slices.Clone(x.Dims), graph.Int(n))...)
		dims := []int{k, n}
		if op.TransposeB {
			slices.Reverse(dims)
		}
		stored := oneOf(c, tensor.Float32, tensor.Float32, tensor.BFloat16, tensor.Float16)
		w := c.Cast(ops.Filled(stored, graph.Values[float64](c.floats(dims)), dims...), tensor.Float32)
		if c.rarely() {
			w = c.input(graph.Dims(dims)...)
		}
		c.summed(k)
		c.deliver(c.epilogue(c.Op(op, x, w)))
	})
}

func (c *Case) lowConv() {
	c.retry(func() {
		axes := oneOf(c, 1, 2, 2)
		channels := oneOf(c, 3, 16, 33, 64, 80, 96, 130)
		filters := append([]int{oneOf(c, 16, 35, 64, 130, 260), channels}, listOf(c, axes, 1, 1, 2, 3, 3)...)
		op := ops.Conv{Window: c.window(axes), Groups: 1}
		x := c.pitched(c.image(axes, channels)...)
		if c.IntN(3) == 0 {
			ones := listOf(c, axes, 1)
			op.Window = ops.Window{}
			copy(filters[2:], ones)
			x = c.Mul(x, c.pitched(slices.Concat(x.Dims[:1], graph.Dims(ones), x.Dims[axes+1:])...))
		}
		y := c.Op(op, x, c.Weights(filters...))
		c.limit(4<<20, append(graph.Dims(filters[1:]), y.Size())...)
		c.Low(graph.Size(filters[1:]))
		c.deliver(c.epilogue(y))
	})
}

func (c *Case) lowAttention() {
	c.precision = device.Low
	c.wideAttention()
}

func (c *Case) lowPackedAttention() {
	c.precision = device.Low
	c.packedAttention()
}

func (c *Case) wideAttention() {
	c.retry(func() {
		heads := c.length(1, 2, 3)
		queries, keys := c.length(32, 45, 64, 70), c.length(32, 33, 64, 95, 200)
		depth, width := oneOf(c, 32, 40, 64, 70), graph.Int(oneOf(c, 32, 47, 64, 70))
		c.limit(2<<20, heads, queries, keys, width.Add(graph.Int(depth)))
		in := []value{
			c.strided(heads, queries, graph.Int(depth)),
			c.Add(c.strided(heads, keys, graph.Int(depth)), c.Scale(c.Weights(depth), 30)), // a common bias
			c.strided(heads, keys, width),
		}
		if c.coin() {
			in = append(in, c.Op(ops.Where{}, c.truths(queries, keys), scalar(0), scalar(math.Inf(-1))))
		}
		op := ops.Attention{Scale: 1 / math.Sqrt(float64(depth)), Causal: c.IntN(3) == 0, ZeroNaN: true}
		c.deliver(c.Op(op, in...))
	})
}
