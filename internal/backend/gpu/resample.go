package gpu

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var padModes = fmt.Sprintf("#define CONSTANT %d\n#define EDGE %d\n#define REFLECT %d\n",
	ops.PadConstant, ops.PadEdge, ops.PadReflect)

func newPad(op ops.Pad, _ *graph.Node, _ *backend.Setup) *backend.Kernel {
	return kernel("pad", func(q *queue, c *ops.Call) {
		x, y := c.In[0], c.Out[0]
		first, last := op.Amounts(&c.Rule)
		var sizes, from, kept, before, cropped []int
		for axis, stride := range slices.Backward(ops.DenseStrides(x.Dims)) {
			lead, trail := first[axis].Int(), last[axis].Int()
			sizes = append(sizes, y.Dims[axis])
			from = append(from, stride)
			kept = append(kept, max(x.Dims[axis]+min(lead, 0)+min(trail, 0), 0))
			before = append(before, min(max(lead, 0), y.Dims[axis]))
			cropped = append(cropped, min(max(-lead, 0), x.Dims[axis]))
		}
		l := q.begin("pad")
		l.defines = join(l.defines, padModes)
		l.pointer("x", word(x.DType), x, 0)
		l.pointer("fill", word(x.DType), c.In[2], 0)
		l.pointer("y", word(y.DType), y, 0)
		l.int("mode", int(op.Mode))
		l.loops("rank", "sizes", nest{sizes, [][]int{from, kept, before, cropped}}, "from", "kept", "before", "cropped")
		l.each(y.Size())
	}, 1, 3)
}

// newResize has the host find each axis's filter, which depends on shapes alone.
func newResize(op ops.Resize, _ *graph.Node, _ *backend.Setup) *backend.Kernel {
	return kernel("resize", func(q *queue, c *ops.Call) {
		x, filters := c.In[0], op.Filters(c)
		if len(filters) == 0 {
			c.Copy(ops.BroadcastRegion(x.Dims, x.Dims), c.Out[0], x)
		}
		for i, f := range filters {
			y := c.Out[0]
			if i < len(filters)-1 {
				dims := slices.Clone(x.Dims)
				dims[f.Axis] = len(f.Outside)
				y = q.scratch(tensor.Float32, dims...)
			}
			resample(q, f, op.Outside, x, y)
			x = y
		}
	}, 1, 2)
}

func resample(q *queue, f ops.Filter, outside float64, x, y *graph.Array) {
	index := make([]int32, len(f.Index))
	weight := make([]float32, len(f.Index))
	for tap := range index {
		index[tap] = int32(f.Index[tap])
		weight[tap] = float32(f.Weight[tap])
		if f.Outside[tap/f.Width] {
			index[tap] = -1
		}
	}
	sources := q.upload(graph.ArrayOf(index, len(index)))
	weights := q.upload(graph.ArrayOf(weight, len(weight)))
	_, length, inner := ops.Around(x.Dims, f.Axis)
	l := q.begin("resample")
	l.array("x", x)
	l.array("y", y)
	l.array("sources", sources)
	l.array("weights", weights)
	l.int("length", length)
	l.int("outputs", len(f.Outside))
	l.int("inner", inner)
	l.int("width", f.Width)
	l.float("outside", outside)
	l.each(y.Size())
}
