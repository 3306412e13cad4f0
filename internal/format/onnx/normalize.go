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
		define("Softmax", 1, alongAxis(func(n *node, x value, axis int) value { return n.Op(ops.Softmax{Axis: axis}, x) })),
		define("LogSoftmax", 1, alongAxis(func(n *node, x value, axis int) value { return n.Op(ops.Softmax{Axis: axis, Log: true}, x) })),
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
		return n.ReshapeTo(apply(n, n.Op(ops.Flatten{Axis: axis}, x), 1), n.Shape(x))
	}
}

func hardmax(n *node, x value, axis int) value {
	return n.Cast(n.Op(ops.Equal, n.Op(ops.ArgMax{Axis: axis, Keep: true}, x), n.positions(x, axis)), x.DType)
}

func (n *node) epsilon() float64 { return n.float("epsilon", 1e-5) }

// deviation returns √(variance + epsilon).
func (n *node) deviation(variance value) value {
	return n.Apply(ops.Sqrt, n.Add(variance, ops.Like(variance, n.epsilon())))
}

// moments returns the mean and the variance over a list of axes, which it keeps.
func (n *node) moments(x, axes value) (mean, variance value) {
	average := ops.Reduce{Fn: ops.Mean, Keep: true}
	mean = n.Op(average, x, axes)
	return mean, n.Op(average, n.Apply(ops.Square, n.Sub(x, mean)), axes)
}

func batchNorm(n *node) []value {
	x := n.widen(n.in(0))
	parameter := func(i int) value { return n.Cast(n.in(i), x.DType) }
	mean, variance := parameter(3), parameter(4)
	format.MarkStatistics(n.in(3), n.in(4))
	outputs := []value{nil}
	spatial := n.int("spatial", 1) != 0 || mean.Rank() == 1
	if generic.Pick(n.opset < 14, n.wants(1) || n.wants(2) || n.wants(3) || n.wants(4), n.flag("training_mode")) {
		mean, variance = n.moments(x, generic.Pick(spatial, n.Concat(0, ops.Ints(0), n.axesFrom(x, 2)), ops.Ints(0)))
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
	outputs[0] = n.Cast(n.Add(n.Mul(x, scale), shift), n.in(0).DType)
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
	mean, variance := n.moments(n.widen(in[0]), n.Sub(ops.Ints(ops.Sequence(op.Axes)...), ops.Int(op.Axes)))
	return []value{y, n.Cast(mean, stash), n.Cast(n.Apply(ops.Reciprocal, n.deviation(variance)), stash)}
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
		return n.affine(n.ReshapeTo(n.normalizeGroups(x, n.Dim(x, 1)), n.Shape(x)))
	}
	return n.Op(ops.Norm{Axes: x.Rank() - 2, Epsilon: n.epsilon()}, x, n.along(n.in(1), x, 1), n.along(n.in(2), x, 1))
}

// normalizeGroups returns x as [batch, groups, the rest], each row normalised.
func (n *node) normalizeGroups(x, groups value) value {
	return n.Op(ops.Norm{Axes: 1, Epsilon: n.epsilon()}, n.ReshapeTo(x, n.Dim(x, 0), groups, ops.Ints(-1)))
}

// affine applies the node's scale and bias along axis 1.
func (n *node) affine(x value) value {
	return n.Add(n.Mul(x, n.along(n.in(1), x, 1)), n.along(n.in(2), x, 1))
}

func groupNorm(n *node) value {
	x, groups := n.in(0), n.count("num_groups")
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
	mean, variance := n.moments(x, ops.Ints(generic.Pick(n.has("axes"), n.ints("axes"), []int{0, 2, 3})...))
	return n.Cast(n.Div(n.Sub(x, mean), n.Add(n.Apply(ops.Sqrt, variance), ops.Like(x, 1e-9))), n.in(0).DType)
}

func lpNorm(n *node) value {
	x, p := n.widen(n.in(0)), n.int("p", 2)
	if p != 1 && p != 2 {
		graph.Failf("p is %d, want 1 or 2", p)
	}
	norm := n.lp(x, func(x value) value { return n.Reduce(ops.Sum, x, n.int("axis", -1)) })
	return n.Cast(n.Div(x, n.Where(n.Op(ops.Equal, norm, ops.Like(x, 0)), ops.Like(x, 1), norm)), n.in(0).DType)
}

// lp returns the p-norm of the elements that sum adds up.
func (n *node) lp(x value, sum func(value) value) value {
	wide, p := n.widen(x), n.int("p", 2)
	switch {
	case p < 1:
		graph.Failf("p is %d, want at least 1", p)
	case p == 2:
		return n.Cast(n.Apply(ops.Sqrt, sum(n.Apply(ops.Square, wide))), x.DType)
	}
	total := sum(n.Op(ops.Pow, n.Apply(ops.Abs, wide), ops.Like(wide, float64(p))))
	return n.Cast(n.Op(ops.Pow, total, ops.Like(wide, 1/float64(p))), x.DType)
}

// localResponseNorm pools over channels, as if they were the one spatial axis.
func localResponseNorm(n *node) value {
	x, size := n.widen(n.in(0)), n.count("size")
	pool := ops.Pool{Fn: ops.Sum, Kernel: []int{size}, Window: ops.Window{Pads: []int{(size - 1) / 2, size / 2}}}
	sums := n.Op(pool, n.ReshapeTo(n.Apply(ops.Square, x), n.Dims(x, 0, 2), ops.Ints(-1)))
	base := n.Add(n.Scale(n.ReshapeTo(sums, n.Shape(x)), n.float("alpha", 1e-4)/float64(size)), ops.Like(x, n.float("bias", 1)))
	return n.Cast(n.Div(x, n.Op(ops.Pow, base, ops.Like(x, n.float("beta", 0.75)))), n.in(0).DType)
}
