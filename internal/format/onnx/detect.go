package onnx

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	register("",
		define("ImageDecoder", 20, imageDecoder),
		define("NonMaxSuppression", 10, nonMaxSuppression),
		define("RoiAlign", 10, roiAlign),
		define("MaxRoiPool", 1, maxRoiPool),
	)
}

func imageDecoder(n *node) value {
	order := choice(n, "pixel_format", "RGB", map[string][]int{"RGB": {0, 1, 2}, "BGR": {2, 1, 0}, "Grayscale": {0}})
	pixels := n.Op(ops.DecodeImage{Gray: len(order) == 1}, n.in(0))
	return n.Op(ops.Gather{Axis: 2}, pixels, ops.Ints(order...))
}

func nonMaxSuppression(n *node) value {
	boxes := n.widen(n.in(0))
	if n.flag("center_point_box") {
		centres := n.Slice(boxes, -1, 0, 2)
		reach := n.Scale(n.Slice(boxes, -1, 2, toEnd), 0.5)
		boxes = n.Concat(-1, n.Sub(centres, reach), n.Add(centres, reach))
	}
	scores := n.widen(n.in(1))
	mostPerClass := n.inOr(2, ops.Int(0))
	overlapThreshold := n.widen(n.inOr(3, ops.Like(boxes, 0)))
	lowest := ops.Like(boxes, math.Inf(-1))
	scoreThreshold := n.widen(n.inOr(4, lowest))
	return n.Op(ops.Suppress{}, boxes, scores, mostPerClass, overlapThreshold, scoreThreshold)
}

func (n *node) bins(size ...int) ops.Bins {
	if len(size) != 2 || min(size[0], size[1]) < 1 {
		graph.Failf("cannot cut a region into %v bins", size)
	}
	return ops.Bins{Rows: size[0], Columns: size[1], Scale: float32(n.float("spatial_scale", 1))}
}

func roiAlign(n *node) value {
	defaultMode := generic.Pick(n.opset < 16, "output_half_pixel", "half_pixel")
	op := ops.RoiAlign{
		Bins:    n.bins(n.int("output_height", 1), n.int("output_width", 1)),
		Samples: n.int("sampling_ratio", 0),
		HalfPixel: choice(n, "coordinate_transformation_mode", defaultMode,
			map[string]bool{"half_pixel": true, "output_half_pixel": false}),
		Greatest: choice(n, "mode", "avg", map[string]bool{"avg": false, "max": true}),
	}
	images := n.channelsLast(n.in(0), 4)
	boxes := n.Ranked(n.in(1), 2)
	owners := n.Ranked(n.int64s(n.in(2)), 1)
	return n.channelsFirst(n.Op(op, images, boxes, owners))
}

func maxRoiPool(n *node) value {
	regions := n.Ranked(n.in(1), 2)
	op := ops.RoiPool{Bins: n.bins(n.need("pooled_shape").ints("pooled_shape")...)}
	images := n.channelsLast(n.in(0), 4)
	boxes := n.Slice(regions, 1, 1, toEnd)
	owners := n.int64s(n.At(regions, 1, 0))
	return n.channelsFirst(n.Op(op, images, boxes, owners))
}
