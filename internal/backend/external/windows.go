package external

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// The compiler has made images channels-last, so that is how a place's kernels get them.

func convolution(op ops.Conv, n *graph.Node) []call {
	kernel, known := graph.Numbers(n.In[1].Dims[2:])
	if !known || len(kernel) != 2 {
		return nil
	}
	spelled := func(operator string) call {
		c := named(operator, ops.Attrs{"groups": op.Groups, "data_format": "NHWC"}, "Output", "Input", "Filter")
		return c.with(func(x, y []int) ops.Attrs {
			attrs, dilations := windowAttrs(op.Window, x, y, kernel)
			attrs["dilations"] = dilations
			return attrs
		})
	}
	if op.Groups > 1 && n.In[1].Dims[1] == graph.Int(1) {
		return []call{spelled("depthwise_conv2d"), spelled("conv2d")}
	}
	return []call{spelled("conv2d")}
}

func pooling(op ops.Pool, n *graph.Node) []call {
	kind := map[ops.Reduction]string{ops.Maximum: "max", ops.Mean: "avg"}[op.Fn]
	dilates := slices.ContainsFunc(op.Dilations, func(d int) bool { return d != 1 })
	if kind == "" || len(op.Kernel) != 2 || dilates || op.Ceil || !n.In[0].DType.IsFloat() {
		return nil
	}
	// Paddle counts padding as we do only where both sides have as much.
	even := op.Padding == ops.Explicit && slices.Equal(op.Pads[:len(op.Pads)/2], op.Pads[len(op.Pads)/2:])
	if op.Fn == ops.Mean && op.CountPadding && !even {
		return nil
	}
	given := ops.Attrs{"pooling_type": kind, "ksize": op.Kernel, "exclusive": !op.CountPadding, "data_format": "NHWC"}
	sized := func(x, y []int) ops.Attrs {
		attrs, _ := windowAttrs(op.Window, x, y, op.Kernel)
		return attrs
	}
	return []call{ofX("pool2d", given).with(sized)}
}

// windowAttrs gives the strides, and the padding as top, bottom, left and right.
func windowAttrs(w ops.Window, x, y, kernel []int) (attrs ops.Attrs, dilations []int) {
	var strides, paddings []int
	for _, s := range w.Plan(graph.Dims(x), graph.Dims(y), graph.Dims(kernel)) {
		strides = append(strides, s.Stride)
		paddings = append(paddings, s.Before, s.After)
		dilations = append(dilations, s.Dilation)
	}
	return ops.Attrs{"strides": strides, "paddings": paddings}, dilations
}
