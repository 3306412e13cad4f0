package paddle

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	define("yolo_box", "X ImgSize -> Boxes Scores", yoloBox,
		ints("anchors").required(), attr("class_num", 1).atLeast(1).required(), attr("conf_thresh", 0.01),
		attr("downsample_ratio", 32).atLeast(1), attr("clip_bbox", true), attr("scale_x_y", 1.0),
		attr("iou_aware", false), attr("iou_aware_factor", 0.5))
	define("multiclass_nms3", "BBoxes Scores -> Out Index? NmsRoisNum?", suppress,
		attr("score_threshold", 0.0).required(), attr("nms_top_k", -1).required(), attr("keep_top_k", -1).required(),
		attr("nms_threshold", 0.3), attr("nms_eta", 1.0), attr("normalized", true), attr("background_label", 0))
	define("roi_align", "X ROIs RoisNum -> Out", roiAlign, attr("pooled_height", 1).atLeast(1), attr("pooled_width", 1).atLeast(1),
		attr("spatial_scale", 1.0), attr("sampling_ratio", -1), attr("aligned", false))
}

// yoloBox has, for each anchor, channels for a centre, a size, a confidence and the
// classes. With "iou_aware", a channel for each anchor comes before all those.
func yoloBox(n *node) []value {
	x, _ := n.image("X")
	anchors := len(n.ints("anchors")) / 2
	classes := n.int("class_num")
	if anchors == 0 || len(n.ints("anchors"))%2 != 0 || classes > math.MaxInt32-5 {
		graph.Failf("want pairs of anchors and a number of classes, got %v and %d", n.ints("anchors"), classes)
	}
	batch := n.Dim(x, 0)
	grid := n.Dims(x, 2, 4)
	floats := func(v value) value { return n.Cast(v, x.DType) }
	cellsOf := func(from, to, width int) value { // as [batch, anchors, rows, columns, width]
		return n.Transpose(n.ReshapeTo(n.Slice(x, 1, from, to), batch, ops.Ints(anchors, width), grid), 0, 1, 3, 4, 2)
	}
	start := generic.Pick(n.flag("iou_aware"), anchors, 0)
	parts := n.Node(ops.Split{Axis: 4, Parts: 4}, cellsOf(start, toEnd, 5+classes), ops.Ints(2, 2, 1, classes))
	confidence := n.Op(sigmoid, parts[2])
	if share := n.float("iou_aware_factor"); start > 0 {
		confidence = n.Mul(n.Op(ops.Pow, confidence, ops.Like(x, 1-share)), n.Op(ops.Pow, n.Op(sigmoid, cellsOf(0, start, 1)), ops.Like(x, share)))
	}

	// From here on, the last axis has x before y.
	swap := func(v value) value { return floats(n.Op(ops.Gather{Axis: -1}, v, ops.Ints(1, 0))) }
	image := n.ReshapeTo(swap(n.in("ImgSize")), batch, ops.Ints(1, 1, 1, 2))
	cell := n.Div(image, swap(grid))
	stretch := n.float("scale_x_y")
	places := n.grid(n.UpTo(n.Dim(x, 2)), n.UpTo(n.Dim(x, 3)))
	corner := floats(n.Concat(2, n.Unsqueeze(places[1], 2), n.Unsqueeze(places[0], 2)))
	centre := n.Mul(n.Add(corner, n.Op(ops.Unary{Fn: ops.Affine, Alpha: stretch, Beta: (1 - stretch) / 2}, n.Op(sigmoid, parts[0]))), cell)
	priors := n.Scale(n.Reshape(floats(ops.Ints(n.ints("anchors")...)), anchors, 1, 1, 2), 0.5/float64(n.int("downsample_ratio")))
	reach := n.Mul(n.Mul(n.Apply(ops.Exp, parts[1]), priors), cell)
	low := n.Sub(centre, reach)
	high := n.Add(centre, reach)
	if n.flag("clip_bbox") {
		low = n.Op(ops.Relu, low)
		high = n.Op(ops.Min, high, n.Sub(image, ops.Like(x, 1)))
	}

	faint := n.Op(ops.Less, confidence, ops.Like(x, n.float("conf_thresh")))
	count := n.Mul(n.ProductOf(grid), ops.Int(anchors))
	return generic.Map([]value{n.Concat(4, low, high), n.Mul(confidence, n.Op(sigmoid, parts[3]))}, func(v value) value {
		return n.ReshapeTo(n.Where(faint, ops.Like(x, 0), v), batch, count, n.Dim(v, 4))
	})
}

// suppress gives rows of a class, a score and a box: by image, class and then score.
func suppress(n *node) []value {
	boxes, scores := n.in("BBoxes"), n.in("Scores")
	if boxes.KnownRank() != 3 || scores.KnownRank() != 3 {
		graph.Failf("want boxes [batch, n, 4] and scores [batch, classes, n], got %v and %v", boxes.Type, scores.Type)
	}
	if n.float("nms_eta") < 1 && n.float("nms_threshold") > 0.5 {
		graph.Failf(`a threshold that adapts is not supported: export the model with "nms_eta" 1`)
	}
	corners := n.Cast(boxes, tensor.Float32)
	candidates := n.Cast(scores, tensor.Float32)
	never := ops.Like(candidates, math.Inf(-1))
	if !n.flag("normalized") { // a box takes in its last row and column of pixels
		corners = n.Add(corners, ops.Filled(tensor.Float32, []float64{0, 0, 1, 1}, 4))
	}
	if label := n.int("background_label"); label >= 0 {
		candidates = n.Where(n.Unsqueeze(n.Op(ops.Equal, n.UpTo(n.Dim(scores, 1)), ops.Int(label)), 1), never, candidates)
	}
	if most := n.int("nms_top_k"); most >= 0 {
		best := n.Node(ops.TopK{Axis: 2}, candidates, n.Op(ops.Min, n.Dim(scores, 2), ops.Int(most)))
		candidates = n.Op(ops.ScatterElements{Axis: 2}, n.Op(ops.Expand{}, never, n.Shape(scores)), best[1], best[0])
	}
	rows := n.Op(ops.Suppress{}, corners, candidates, ops.Int(toEnd),
		ops.Like(corners, n.float("nms_threshold")), ops.Like(corners, max(n.float("score_threshold"), -math.MaxFloat32)))
	if most := n.int("keep_top_k"); most >= 0 {
		rows = n.bestOfEachImage(rows, scores, most)
	}
	column := func(i int) value { return n.Slice(rows, 1, i, i+1) }
	found := n.Concat(1, n.Cast(column(1), scores.DType), n.Unsqueeze(n.Op(ops.GatherND{}, scores, rows), 1),
		n.Op(ops.GatherND{}, boxes, n.Concat(1, column(0), column(2))))
	index := n.Add(n.Mul(column(0), n.Dim(boxes, 1)), column(2))
	return []value{found, n.Cast(index, tensor.Int32), n.Cast(n.tally(n.Squeeze(column(0), 1), n.Dim(boxes, 0)), tensor.Int32)}
}

// bestOfEachImage keeps, in their order, at most so many of Suppress's rows for an image.
func (n *node) bestOfEachImage(rows, scores value, most int) value {
	take := func(list, at value) value { return n.Op(ops.Gather{}, list, at) }
	images := n.Op(ops.Gather{Axis: 1}, rows, ops.Int(0))
	count := n.Dim(rows, 0)
	order := n.Node(ops.TopK{}, n.Op(ops.GatherND{}, scores, rows), count)[1]
	order = take(order, n.Node(ops.TopK{Least: true}, take(images, order), count)[1])
	starts := n.Op(ops.CumSum{Exclusive: true}, n.tally(images, n.Dim(scores, 0)), ops.Int(0))
	ranks := n.Sub(n.Op(ops.ScatterElements{}, order, order, n.UpTo(count)), take(starts, images))
	return take(rows, n.Squeeze(n.Op(ops.NonZero{}, n.Op(ops.Less, ranks, ops.Int(most))), 0))
}

func roiAlign(n *node) value {
	op := ops.RoiAlign{
		Bins:    ops.Bins{Rows: n.int("pooled_height"), Columns: n.int("pooled_width"), Scale: float32(n.float("spatial_scale"))},
		Samples: max(n.int("sampling_ratio"), 0), HalfPixel: n.flag("aligned"),
	}
	offsets := n.Concat(0, ops.Ints(0), n.Op(ops.CumSum{}, n.integers("", "RoisNum"), ops.Int(0)))
	return n.channelsLast("X", func(x value) value { return n.Op(op, x, n.in("ROIs"), n.cutAt(offsets, n.Dim(n.in("ROIs"), 0)).owners) })
}
