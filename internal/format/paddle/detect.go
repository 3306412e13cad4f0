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
	define("roi_align", "X ROIs RoisNum -> Out", roiAlign,
		attr("pooled_height", 1).atLeast(1), attr("pooled_width", 1).atLeast(1),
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
	cellsOf := func(from, to, width int) value { // as [batch, anchors, rows, columns, width]
		channels := n.Slice(x, 1, from, to)
		byAnchor := n.ReshapeTo(channels, batch, ops.Ints(anchors, width), grid)
		return n.Transpose(byAnchor, 0, 1, 3, 4, 2)
	}
	start := generic.Pick(n.flag("iou_aware"), anchors, 0)
	parts := n.Node(ops.Split{Axis: 4, Parts: 4}, cellsOf(start, toEnd, 5+classes), ops.Ints(2, 2, 1, classes))
	confidence := n.Op(sigmoid, parts[2])
	if n.flag("iou_aware") {
		share := n.float("iou_aware_factor")
		confidence = n.Op(ops.Pow, confidence, ops.Like(x, 1-share))
		overlap := n.Op(sigmoid, cellsOf(0, start, 1))
		confidence = n.Mul(confidence, n.Op(ops.Pow, overlap, ops.Like(x, share)))
	}
	low, high := n.yoloCorners(x, batch, grid, parts[0], parts[1])

	faint := n.Op(ops.Less, confidence, ops.Like(x, n.float("conf_thresh")))
	count := n.Mul(n.ProductOf(grid), ops.Int(anchors))
	boxes := n.Concat(4, low, high)
	scores := n.Mul(confidence, n.Op(sigmoid, parts[3]))
	return generic.Map([]value{boxes, scores}, func(v value) value {
		kept := n.Where(faint, ops.Like(x, 0), v)
		return n.ReshapeTo(kept, batch, count, n.Dim(v, 4))
	})
}

// yoloCorners returns the top left and bottom right of each box, in the image's
// pixels. The last axis has x before y.
func (n *node) yoloCorners(x, batch, grid, centreLogits, logSizes value) (low, high value) {
	floats := func(v value) value { return n.Cast(v, x.DType) }
	swap := func(v value) value { return floats(n.Op(ops.Gather{Axis: -1}, v, ops.Ints(1, 0))) }
	image := n.ReshapeTo(swap(n.in("ImgSize")), batch, ops.Ints(1, 1, 1, 2))
	cell := n.Div(image, swap(grid))

	positions := n.grid(n.UpTo(n.Dim(x, 2)), n.UpTo(n.Dim(x, 3)))
	corner := floats(n.Concat(2, n.Unsqueeze(positions[1], 2), n.Unsqueeze(positions[0], 2)))
	stretch := n.float("scale_x_y")
	aboutMiddle := ops.Unary{Fn: ops.Affine, Alpha: stretch, Beta: (1 - stretch) / 2}
	offset := n.Op(aboutMiddle, n.Op(sigmoid, centreLogits))
	centre := n.Mul(n.Add(corner, offset), cell)

	anchors := n.ints("anchors")
	priors := n.Reshape(floats(ops.Ints(anchors...)), len(anchors)/2, 1, 1, 2)
	halfPriors := n.Scale(priors, 0.5/float64(n.int("downsample_ratio"))) // in cells
	reach := n.Mul(n.Mul(n.Apply(ops.Exp, logSizes), halfPriors), cell)

	low = n.Sub(centre, reach)
	high = n.Add(centre, reach)
	if n.flag("clip_bbox") {
		low = n.Op(ops.Relu, low)
		high = n.Op(ops.Min, high, n.Sub(image, ops.Like(x, 1)))
	}
	return low, high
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
		classes := n.UpTo(n.Dim(scores, 1))
		isBackground := n.Op(ops.Equal, classes, ops.Int(label))
		candidates = n.Where(n.Unsqueeze(isBackground, 1), never, candidates)
	}
	if most := n.int("nms_top_k"); most >= 0 {
		count := n.Op(ops.Min, n.Dim(scores, 2), ops.Int(most))
		best := n.Node(ops.TopK{Axis: 2}, candidates, count)
		none := n.Op(ops.Expand{}, never, n.Shape(scores))
		candidates = n.Op(ops.ScatterElements{Axis: 2}, none, best[1], best[0])
	}
	mostOverlap := ops.Like(corners, n.float("nms_threshold"))
	leastScore := ops.Like(corners, max(n.float("score_threshold"), -math.MaxFloat32))
	rows := n.Op(ops.Suppress{}, corners, candidates, ops.Int(toEnd), mostOverlap, leastScore)
	if most := n.int("keep_top_k"); most >= 0 {
		rows = n.bestOfEachImage(rows, scores, most)
	}
	return n.detections(rows, boxes, scores)
}

// detections turns Suppress's rows into Paddle's, and adds the index of each
// among all the boxes and the count for each image.
func (n *node) detections(rows, boxes, scores value) []value {
	const imageColumn, classColumn, boxColumn = 0, 1, 2
	column := func(i int) value { return n.Slice(rows, 1, i, i+1) }
	class := n.Cast(column(classColumn), scores.DType)
	score := n.Unsqueeze(n.Op(ops.GatherND{}, scores, rows), 1)
	box := n.Op(ops.GatherND{}, boxes, n.Concat(1, column(imageColumn), column(boxColumn)))
	found := n.Concat(1, class, score, box)

	firstOfImage := n.Mul(column(imageColumn), n.Dim(boxes, 1))
	index := n.Cast(n.Add(firstOfImage, column(boxColumn)), tensor.Int32)
	images := n.Squeeze(column(imageColumn), 1)
	counts := n.tally(images, n.Dim(boxes, 0))
	return []value{found, index, n.Cast(counts, tensor.Int32)}
}

// bestOfEachImage keeps, in their order, at most so many of Suppress's rows for an image.
func (n *node) bestOfEachImage(rows, scores value, most int) value {
	take := func(list, at value) value { return n.Op(ops.Gather{}, list, at) }
	images := n.Op(ops.Gather{Axis: 1}, rows, ops.Int(0))
	count := n.Dim(rows, 0)
	byScore := n.Node(ops.TopK{}, n.Op(ops.GatherND{}, scores, rows), count)[1]
	byImage := n.Node(ops.TopK{Least: true}, take(images, byScore), count)[1]
	order := take(byScore, byImage)
	counts := n.tally(images, n.Dim(scores, 0))
	starts := n.Op(ops.CumSum{Exclusive: true}, counts, ops.Int(0))
	positions := n.Op(ops.ScatterElements{}, order, order, n.UpTo(count)) // of each row in that order
	ranks := n.Sub(positions, take(starts, images))
	kept := n.Op(ops.NonZero{}, n.Op(ops.Less, ranks, ops.Int(most)))
	return take(rows, n.Squeeze(kept, 0))
}

func roiAlign(n *node) value {
	bins := ops.Bins{
		Rows: n.int("pooled_height"), Columns: n.int("pooled_width"), Scale: float32(n.float("spatial_scale")),
	}
	op := ops.RoiAlign{Bins: bins, Samples: max(n.int("sampling_ratio"), 0), HalfPixel: n.flag("aligned")}
	ends := n.Op(ops.CumSum{}, n.integers("", "RoisNum"), ops.Int(0))
	offsets := n.Concat(0, ops.Ints(0), ends)
	return n.channelsLast("X", func(x value) value {
		regions := n.in("ROIs")
		images := n.cutAt(offsets, n.Dim(regions, 0)).owners
		return n.Op(op, x, regions, images)
	})
}
