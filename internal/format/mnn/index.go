package mnn

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	define("Gather", "axis", gather)
	define("GatherV2", "axis", gather)
	define("GatherElements", "", func(n *node) value {
		return n.Op(ops.GatherElements{Axis: n.fixedOr(2, 0)}, n.in(0), n.in(1))
	})
	define("GatherND", "axis", func(n *node) value {
		return n.Op(ops.GatherND{Batch: n.int("axis")}, n.in(0), n.in(1))
	})
	define("ScatterElements", "opType", func(n *node) value {
		return n.Op(ops.ScatterElements{Axis: n.fixedOr(3, 0), Scattering: n.scattering()}, n.in(0), n.in(1), n.in(2))
	})
	define("ScatterNd", "opType", scatterND)
	define("Where", "", func(n *node) value { return n.Transpose(n.Op(ops.NonZero{}, n.in(0)), 1, 0) })
	define("OneHot", "dType axis=-1", oneHot)
	define("Range", "", func(n *node) value {
		return n.Op(ops.Range{}, n.scalar(n.in(0)), n.scalar(n.in(1)), n.scalar(n.in(2)))
	})
	define("LinSpace", "", linSpace)
	define("MatrixBandPart", "", bandPart)
	define("ReverseSequence", "batchDim seqDim", reverseSequence)
	define("TopKV2", "T sorted largest=1", func(n *node) []value {
		return n.Node(ops.TopK{Axis: n.fixedOr(2, -1), Least: !n.flag("largest")}, n.in(0), n.list(n.in(1)))
	})
	define("NonMaxSuppressionV2", "", suppress)
	define("RandomUniform", randomFields, random)
	define("RandomNormal", randomFields, random)
}

func gather(n *node) value {
	const axisParameters = 4
	x := n.in(0)
	indices := n.in(1)
	axis := n.fixedOr(2, 0)
	if n.op.source.byte("main_type") == axisParameters {
		axis = n.int("axis")
	}
	indices = unwrapped(indices, x, axis)
	// A table of halves is widened a row at a time.
	if narrow := made(x, ops.Cast{To: tensor.Float32}); narrow != nil && narrow[0].Constant != nil {
		return n.Cast(n.Op(ops.Gather{Axis: axis}, narrow[0], indices), x.DType)
	}
	return n.Op(ops.Gather{Axis: axis}, x, indices)
}

// unwrapped returns i if the indices are (i + length) mod length, which is how MNN's
// converter spells those that may count from the end of an axis of x.
func unwrapped(indices, x value, axis int) value {
	mod := made(indices, ops.Mod)
	if mod == nil || !x.Ranked {
		return indices
	}
	divisor := mod[1]
	length, known := divisor.Contents()
	byLength := known && divisor.Rank() == 0 && length[0].Equal(x.Dims[graph.Axis(axis, x.Rank())])
	if sum := made(mod[0], ops.Add); byLength && sum != nil && sum[1] == divisor {
		return sum[0]
	}
	return indices
}

func scatterND(n *node) value {
	updates := n.in(1)
	n.tag = n.inputs[1].layout
	op := ops.ScatterND{Scattering: n.scattering()}
	zeros := n.expand(ops.Like(updates, 0), n.in(2))
	return n.Op(op, n.inOr(3, zeros), n.in(0), updates)
}

func (n *node) scattering() ops.Scattering {
	if !n.table.Exists() || n.int("opType") < 0 {
		return ops.Scattering{}
	}
	by, ok := map[int]ops.Binary{0: ops.Add, 1: ops.Sub, 2: ops.Mul, 8: ops.Min, 9: ops.Max}[n.int("opType")]
	if !ok {
		graph.Failf("it cannot combine updates by the function %d", n.int("opType"))
	}
	return ops.Scattering{Combine: true, By: by}
}

func linSpace(n *node) value {
	start, count := n.scalar(n.in(0)), n.scalar(n.in(2))
	distance := n.Sub(n.scalar(n.in(1)), start)
	gaps := n.Op(ops.Max, n.Sub(count, ops.Int(1)), ops.Int(1))
	step := n.Div(distance, n.Cast(gaps, start.DType))
	positions := n.Cast(n.UpTo(count), start.DType)
	return n.Add(start, n.Mul(positions, step))
}

func oneHot(n *node) value {
	axis := n.int("axis")
	depth := n.scalar(n.Cast(n.in(1), tensor.Int64))
	indices := n.Unsqueeze(n.Cast(n.in(0), tensor.Int64), axis)
	indices = n.Where(n.Op(ops.Less, indices, ops.Int(0)), n.Add(indices, depth), indices)
	classes := n.along(n.UpTo(depth), indices, axis)
	hot := n.Op(ops.Equal, indices, classes)
	on, off := n.scalar(n.in(2)), n.scalar(n.in(3))
	return n.Where(hot, on, off)
}

// bandPart keeps so many diagonals below and above the main one, or all for -1.
func bandPart(n *node) value {
	x := n.in(0)
	rows := n.positions(x, -2)
	columns := n.positions(x, -1)
	within := func(distance, most value) value {
		return n.Op(ops.Or, n.Op(ops.Less, most, ops.Int(0)), n.Op(ops.LessOrEqual, distance, most))
	}
	below := within(n.Sub(rows, columns), n.scalar(n.in(1)))
	above := within(n.Sub(columns, rows), n.scalar(n.in(2)))
	return n.Where(n.Op(ops.And, below, above), x, ops.Like(x, 0))
}

func reverseSequence(n *node) value {
	x, time := n.in(0), n.int("seqDim")
	steps := n.positions(x, time)
	lengths := n.along(n.Cast(n.in(1), tensor.Int64), x, n.int("batchDim"))
	inside := n.Op(ops.Less, steps, lengths)
	mirrored := n.Sub(n.Sub(lengths, ops.Int(1)), steps)
	sources := n.Where(inside, mirrored, steps)
	return n.Op(ops.GatherElements{Axis: time}, x, n.expand(sources, n.Shape(x)))
}

// suppress has ONNX's form for a batch, and TensorFlow's for one list of boxes.
func suppress(n *node) value {
	boxes, scores := n.in(0), n.in(1)
	single := boxes.KnownRank() == 2
	if single {
		boxes = n.Unsqueeze(boxes, 0)
		scores = n.Unsqueeze(scores, 0, 1)
	}
	mostOverlap := n.inOr(3, ops.Like(boxes, 0))
	leastScore := n.inOr(4, ops.Like(boxes, math.Inf(-1)))
	kept := n.Op(ops.Suppress{}, boxes, scores, n.in(2), mostOverlap, leastScore)
	if single {
		return n.At(kept, 1, 2)
	}
	return kept
}

// For normal numbers, low is the mean and high the deviation.
const randomFields = "seed seed2 type=1 low high=1"

func random(n *node) value {
	normal := n.op.kind == "RandomNormal"
	low := n.float("low")
	high := n.float("high")
	seed := uint32(n.int("seed") ^ n.int("seed2"))
	numbers := n.Op(ops.NewDraw(seed, normal), n.list(n.in(0)))
	width := generic.Pick(normal, high, high-low)
	numbers = n.Op(ops.Unary{Fn: ops.Affine, Alpha: width, Beta: low}, numbers)
	return n.Cast(numbers, working(n.dtype("type")))
}
