package parity

import (
	"math"
	"slices"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// RoundedKernels make cases that are large enough to be multiplied in fewer bits.
var RoundedKernels = map[string]func(*Case){
	"LowMatMul": (*Case).lowMatMul, "LowConv": (*Case).lowConv, "LowAttention": (*Case).lowAttention,
	"Blocks": (*Case).blocks, "LowNibbles": (*Case).lowNibbles, "HalfPages": (*Case).halfPages,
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

// BlockWeights returns random weights in a format, decoded. They are about as large as the inputs.
func (c *Case) BlockWeights(format quant.Format, outputs, depth int) value {
	layout := format.Layout()
	data := make([]byte, outputs*depth/layout.Weights*layout.Bytes)
	weights := make([]float32, layout.Weights)
	var kinds [7][]byte
	for i := range kinds {
		kinds[i] = make([]byte, layout.Bytes)
		for largest := float32(0); !(0.1 < largest && largest <= 1); { // until the scales happen to suit
			for j := range kinds[i] {
				kinds[i][j] = byte(c.Uint32())
			}
			layout.Decode(weights, kinds[i])
			largest = max(slices.Max(weights), -slices.Min(weights))
		}
	}
	for block := range slices.Chunk(data, layout.Bytes) {
		copy(block, oneOf(c, kinds[:]...))
	}
	return c.Op(ops.DecodeBlocks{Format: format}, graph.Const(graph.ArrayOf(data, outputs, len(data)/outputs)))
}

// blocks has products by a GGUF file's weights, which may be a stack of formats, or embeddings too.
func (c *Case) blocks() {
	c.retry(func() {
		format := oneOf(c, quant.Formats...)
		k := format.Layout().Weights * oneOf(c, 1, 2, 5)
		if format.Layout().Weights == quant.Run && c.rarely() {
			k = 60 * quant.Run
		}
		n := oneOf(c, 1, 16, 32, 37, 130)
		rows := c.length(1, 2, 3, 4, 7, 13, 16, 70, 150)
		c.limit(1<<20, rows, graph.Int(k), graph.Int(n))
		c.limit(40<<10, graph.Int(k), graph.Int(n))
		w, x := c.BlockWeights(format, n, k), c.pitched(rows, graph.Int(k))
		switch c.IntN(4) {
		case 0:
			w = c.Concat(0, w, c.BlockWeights(format, 3, k), c.BlockWeights(quant.Q8_0, 5, k))
		case 1:
			ids := c.Cast(c.Scale(c.Apply(ops.Abs, c.Input(5)), float64(n-1)), tensor.Int64)
			c.Output(c.Op(ops.Gather{IDs: true}, w, ids))
		}
		c.rounds = true
		c.summed(k)
		c.deliver(c.epilogue(c.Op(ops.MatMul{TransposeB: true}, x, w)))
	})
}

func (c *Case) lowNibbles() {
	c.retry(func() {
		op := ops.MatMul{TransposeB: c.coin()}
		n, blocks, block := oneOf(c, 1, 16, 40, 70), oneOf(c, 1, 3), oneOf(c, 32, 64, 128)
		matrix, dims, each := []int{blocks * block, n}, []int{blocks, block, n}, []int{blocks, 1, n}
		if op.TransposeB {
			matrix, dims, each = []int{n, blocks * block}, []int{n, blocks, block}, []int{n, blocks, 1}
		}
		w := c.codes(oneOf(c, tensor.Uint4, tensor.Int4, tensor.Int2), dims...)
		zeros := oneOf(c, c.codes(w.DType, each...), ops.Like(w, 0))
		decoded := c.Op(ops.Dequantize{}, w, c.Scale(c.Weights(each...), 1.0/16), zeros)
		x := c.pitched(c.length(1, 2, 7, 20), graph.Int(blocks*block))
		c.Low(blocks * block)
		c.deliver(c.epilogue(c.Op(op, x, c.Reshape(decoded, matrix...))))
	})
}

func (c *Case) halfPages() { c.attendToPages(tensor.Float16) }
