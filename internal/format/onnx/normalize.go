package onnx

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("",
		define("Softmax", 1, alongAxis(softmax)),
		define("LogSoftmax", 1, alongAxis(logSoftmax)),
		define("Hardmax", 1, alongAxis(hardmax)),
		define("BatchNormalization", 1, batchNorm),
		// ONNX Runtime's optimiser wrote this one before the standard had it.
		define("LayerNormalization", 1, layerNorm),
		define("RMSNormalization", 23, rmsNorm),
		define("InstanceNormalization", 1, instanceNorm),
		define("GroupNormalization", 18, groupNorm),
		define("MeanVarianceNormalization", 9, meanVarianceNorm),
		define("LpNormalization", 1, lpNorm),
		define("LRN", 1, localResponseNorm),
	)
}

// alongAxis converts Softmax and its kin, which before opset 13 took all axes
// from theirs on as one.
func alongAxis(apply func(n *node, x value, axis int) value) func(*node) value {
	return func(n *node) value {
		x := n.in(0)
		axis := n.int("axis", generic.Pick(n.opset < 13, 1, -1))
		if n.opset >= 13 || axis == -1 || axis == x.Rank()-1 {
			return apply(n, x, axis)
		}
		rows := n.Op(ops.Flatten{Axis: axis}, x)
		return n.ReshapeTo(apply(n, rows, 1), n.Shape(x))
	}
}

func softmax(n *node, x value, axis int) value { return n.Op(ops.Softmax{Axis: axis}, x) }

func logSoftmax(n *node, x value, axis int) value { return n.Op(ops.Softmax{Axis: axis, Log: true}, x) }

func hardmax(n *node, x value, axis int) value {
	best := n.Op(ops.ArgMax{Axis: axis, Keep: true}, x)
	isBest := n.Op(ops.Equal, best, n.positions(x, axis))
	return n.Cast(isBest, x.DType)
}

func (n *node) epsilon() float64 { return n.float("epsilon", 1e-5) }

// deviation returns √(variance + epsilon).
func (n *node) deviation(variance value) value {
	epsilon := ops.Like(variance, n.epsilon())
	return n.Apply(ops.Sqrt, n.Add(variance, epsilon))
}

// moments returns the mean and the variance over a list of axes, which it keeps.
func (n *node) moments(x, axes value) (mean, variance value) {
	average := ops.Reduce{Fn: ops.Mean, Keep: true}
	mean = n.Op(average, x, axes)
	squares := n.Apply(ops.Square, n.Sub(x, mean))
	return mean, n.Op(average, squares, axes)
}

func batchNorm(n *node) []value {
	x := n.widen(n.in(0))
	parameter := func(i int) value { return n.Cast(n.in(i), x.DType) }
	mean := parameter(3)
	variance := parameter(4)
	format.MarkStatistics(n.in(3), n.in(4))
	outputs := []value{nil}
	spatial := n.int("spatial", 1) != 0 || mean.Rank() == 1
	wantsStatistics := n.wants(1) || n.wants(2) || n.wants(3) || n.wants(4)
	training := generic.Pick(n.opset < 14, wantsStatistics, n.flag("training_mode"))
	if training {
		batchAxis := ops.Ints(0)
		allButChannels := n.Concat(0, batchAxis, n.axesFrom(x, 2))
		mean, variance = n.moments(x, generic.Pick(spatial, allButChannels, batchAxis))
		x = n.Sub(x, mean) // before scaling, or a large mean would cancel the digits of the result
		mean = n.ReshapeTo(mean, n.Shape(n.in(3)))
		variance = n.ReshapeTo(variance, n.Shape(n.in(4)))
		momentum := n.float("momentum", 0.9)
		for i, current := range []value{mean, variance} {
			running := n.Add(n.Scale(parameter(3+i), momentum), n.Scale(current, 1-momentum))
			outputs = append(outputs, n.Cast(running, n.in(3+i).DType))
		}
		if n.opset < 14 { // the batch's own statistics
			outputs = append(outputs, n.Cast(mean, n.in(0).DType), n.Cast(variance, n.in(0).DType))
		}
		mean = ops.Like(x, 0)
	}
	scale := n.Div(parameter(1), n.deviation(variance))
	shift := n.Sub(parameter(2), n.Mul(mean, scale))
	// Without "spatial", the parameters already have the shape of one example.
	if x.Rank() != 1 && spatial {
		scale = n.along(scale, x, 1)
		shift = n.along(shift, x, 1)
	}
	y := n.Add(n.Mul(x, scale), shift)
	outputs[0] = n.Cast(y, n.in(0).DType)
	return outputs
}

// lastAxes returns how many axes of x there are from the node's on.
func (n *node) lastAxes(x value) int {
	axis := n.int("axis", -1)
	if axis < 0 && axis >= -tensor.MaxRank {
		return -axis
	}
	return x.KnownRank() - graph.Axis(axis, x.Rank())
}

// axesFromEnd lists the last axes of any tensor, as negative numbers.
func (n *node) axesFromEnd(count int) value {
	return n.Sub(ops.Ints(ops.Sequence(count)...), ops.Int(count))
}

func layerNorm(n *node) []value {
	in := []value{n.in(0), n.in(1)}
	if bias := n.optional(2); bias != nil {
		in = append(in, bias)
	}
	op := ops.Norm{Axes: n.lastAxes(in[0]), Epsilon: n.epsilon()}
	y := n.Op(op, in...)
	if !n.wants(1) && !n.wants(2) {
		return []value{y}
	}
	stash := n.dtype("stash_type", tensor.Float32)
	mean, variance := n.moments(n.widen(in[0]), n.axesFromEnd(op.Axes))
	mean = n.Cast(mean, stash)
	inverse := n.Apply(ops.Reciprocal, n.deviation(variance))
	return []value{y, mean, n.Cast(inverse, stash)}
}

func rmsNorm(n *node) value {
	x, scale := n.in(0), n.in(1)
	op := ops.Norm{Axes: n.lastAxes(x), Epsilon: n.epsilon(), RMS: true}
	if x.DType == scale.DType {
		return n.Op(op, x, scale)
	}
	return n.Mul(n.Cast(n.Op(op, x), scale.DType), scale)
}

func instanceNorm(n *node) value {
	x := n.in(0)
	if x.Rank() < 3 {
		y := n.normalizeGroups(x, n.Dim(x, 1))
		return n.affine(n.ReshapeTo(y, n.Shape(x)))
	}
	op := ops.Norm{Axes: x.Rank() - 2, Epsilon: n.epsilon()}
	scale := n.along(n.in(1), x, 1)
	bias := n.along(n.in(2), x, 1)
	return n.Op(op, x, scale, bias)
}

// normalizeGroups returns x as [batch, groups, the rest], each row normalised.
func (n *node) normalizeGroups(x, groups value) value {
	op := ops.Norm{Axes: 1, Epsilon: n.epsilon()}
	rows := n.ReshapeTo(x, n.Dim(x, 0), groups, ops.Ints(-1))
	return n.Op(op, rows)
}

// affine applies the node's scale and bias along axis 1.
func (n *node) affine(x value) value {
	scaled := n.Mul(x, n.along(n.in(1), x, 1))
	return n.Add(scaled, n.along(n.in(2), x, 1))
}

func groupNorm(n *node) value {
	x := n.in(0)
	groups := n.count("num_groups")
	if x.Rank() > 1 && x.Dims[1].IsConst() && x.Dims[1].Int()%groups != 0 {
		graph.Failf("cannot cut %v channels into %d groups", x.Dims[1], groups)
	}
	y := n.normalizeGroups(x, ops.Ints(groups))
	if n.opset < 21 { // the scale and bias were for groups, and not for channels
		return n.ReshapeTo(n.affine(y), n.Shape(x))
	}
	return n.affine(n.ReshapeTo(y, n.Shape(x)))
}

func meanVarianceNorm(n *node) value {
	x := n.widen(n.in(0))
	axes := generic.Pick(n.has("axes"), n.ints("axes"), []int{0, 2, 3})
	mean, variance := n.moments(x, ops.Ints(axes...))
	centred := n.Sub(x, mean)
	deviation := n.Add(n.Apply(ops.Sqrt, variance), ops.Like(x, 1e-9))
	return n.Cast(n.Div(centred, deviation), n.in(0).DType)
}

func lpNorm(n *node) value {
	x := n.widen(n.in(0))
	p := n.int("p", 2)
	if p != 1 && p != 2 {
		graph.Failf("p is %d, want 1 or 2", p)
	}
	norm := n.lp(x, func(x value) value { return n.Reduce(ops.Sum, x, n.int("axis", -1)) })
	y := n.Div(x, n.oneIfZero(norm))
	return n.Cast(y, n.in(0).DType)
}

// lp returns the p-norm of the elements that sum adds up.
func (n *node) lp(x value, sum func(value) value) value {
	wide := n.widen(x)
	p := n.int("p", 2)
	switch {
	case p < 1:
		graph.Failf("p is %d, want at least 1", p)
	case p == 2:
		total := sum(n.Apply(ops.Square, wide))
		return n.Cast(n.Apply(ops.Sqrt, total), x.DType)
	}
	powers := n.Op(ops.Pow, n.Apply(ops.Abs, wide), ops.Like(wide, float64(p)))
	norm := n.Op(ops.Pow, sum(powers), ops.Like(wide, 1/float64(p)))
	return n.Cast(norm, x.DType)
}

// localResponseNorm pools over channels, as if they were the one spatial axis.
func localResponseNorm(n *node) value {
	x := n.widen(n.in(0))
	size := n.count("size")
	pool := ops.Pool{Fn: ops.Sum, Kernel: []int{size}, Window: ops.Window{Pads: []int{(size - 1) / 2, size / 2}}}
	squares := n.ReshapeTo(n.Apply(ops.Square, x), n.Dims(x, 0, 2), ops.Ints(-1))
	sums := n.ReshapeTo(n.Op(pool, squares), n.Shape(x))
	scaled := n.Scale(sums, n.float("alpha", 1e-4)/float64(size))
	base := n.Add(scaled, ops.Like(x, n.float("bias", 1)))
	divisor := n.Op(ops.Pow, base, ops.Like(x, n.float("beta", 0.75)))
	return n.Cast(n.Div(x, divisor), n.in(0).DType)
}
