package mnn

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	define("Softmax", "axis", softmax)
	define("LayerNorm", "axis epsilon gamma beta group=1 external useRMSNorm", layerNorm)
	except("LayerNorm", withResidual)
	define("GroupNorm", "axis epsilon gamma beta group=1 bSwish external", groupNorm)
	except("GroupNorm", withResidual)
	define("Scale", "channels scaleData biasData external", func(n *node) value {
		return n.affine(n.in(0), n.needVector("scaleData", 0), n.bias("biasData", 1))
	})
	define("LRN", "regionType localSize alpha beta bias=1", localResponseNorm)
	define("Normalize", "acrossSpatial channelShared eps scale", toUnitLength)
}

func withResidual(o *operation) string { return generic.Pick(len(o.inputs) > 1, "with a residual", "") }

func toUnitLength(n *node) value {
	x := n.in(0)
	axes := []int{n.channelAxis()}
	if n.int("acrossSpatial") != 0 {
		axes = ops.Sequence(max(x.Rank(), 1))[1:]
	}
	sum := n.Reduce(ops.Sum, n.Apply(ops.Square, x), axes...)
	epsilon := ops.Like(x, n.float("eps"))
	length := n.Apply(ops.Sqrt, n.Add(sum, epsilon))
	return n.affine(n.Div(x, length), n.needVector("scale", -1), nil)
}

// affine applies a scale and a bias, if there are such, along the channels.
func (n *node) affine(x, scale, bias value) value {
	if scale != nil {
		x = n.Mul(x, n.perChannel(scale))
	}
	if bias != nil {
		x = n.Add(x, n.perChannel(bias))
	}
	return x
}

func softmax(n *node) value {
	x, axis := n.in(0), n.int("axis")
	// Before opset 13 MNN's converter flattens, even where that leaves the rows as they are.
	if flat, ok := graph.Producer[ops.Flatten](x); ok && (axis == 1 || axis == -1) {
		if whole := x.Node.In[0]; whole.Ranked && (flat.Axis == -1 || flat.Axis == whole.Rank()-1) {
			return n.Op(flat, n.Op(ops.Softmax{Axis: -1}, whole))
		}
	}
	return n.Op(ops.Softmax{Axis: axis}, x)
}

// layerNorm normalises as many of the last axes as it lists, whichever it lists.
func layerNorm(n *node) value {
	x := n.in(0)
	op := ops.Norm{Axes: len(n.ints("axis")), Epsilon: n.float("epsilon"), RMS: n.flag("useRMSNorm")}
	normalize := func(x value) value {
		in := []value{x}
		if gamma := n.vector("gamma", 0); gamma != nil {
			in = append(in, gamma)
			if beta := n.bias("beta", 1); beta != nil {
				in = append(in, beta)
			}
		}
		for i := 1; i < len(in) && op.Axes > 1; i++ {
			in[i] = n.ReshapeTo(in[i], n.Dims(x, -op.Axes, toEnd))
		}
		return n.Op(op, in...)
	}
	switch groups := n.int("group"); {
	case groups > 1:
		op.Axes = 1
		grouped := n.ReshapeTo(x, n.Dim(x, 0), ops.Ints(groups, -1))
		return n.ReshapeTo(normalize(grouped), n.Shape(x))
	case n.tag == nc4hw4 && pixelWidth(x, n.tag) > 0:
		op.Axes = 1
		rows := n.Reshape(x, -1, pixelWidth(x, n.tag))
		return n.asPixels(normalize(rows), n.tag)
	}
	return normalize(x)
}

func groupNorm(n *node) value {
	x := n.MoveAxis(n.in(0), n.in(0).KnownRank(), n.channelAxis(), 1)
	grouped := n.ReshapeTo(x, n.Dim(x, 0), ops.Ints(n.int("group"), -1))
	y := n.Op(ops.Norm{Axes: 1, Epsilon: n.float("epsilon")}, grouped)
	y = n.ReshapeTo(y, n.Shape(x))
	y = n.MoveAxis(y, x.Rank(), 1, n.channelAxis())
	y = n.affine(y, n.vector("gamma", 0), n.bias("beta", 1))
	if n.int("bSwish") != 0 {
		return n.Apply(ops.Silu, y)
	}
	return y
}

// localResponseNorm averages squares over neighbouring channels, or over a square of pixels.
func localResponseNorm(n *node) value {
	x, size := n.image(4), n.int("localSize")
	before, after := size/2, (size-1)/2
	squares := n.Apply(ops.Square, x)
	pool := ops.Pool{Fn: ops.Mean, CountPadding: true}
	if n.int("regionType") == 0 {
		pool.Kernel = []int{size}
		pool.Pads = []int{before, after}
		squares = n.ReshapeTo(squares, ops.Ints(-1), n.Dim(x, 3), ops.Ints(1))
	} else {
		pool.Kernel = []int{size, size}
		pool.Pads = []int{before, before, after, after}
	}
	means := n.ReshapeTo(n.Op(pool, squares), n.Shape(x))
	base := n.Add(n.Scale(means, n.float("alpha")), ops.Like(x, n.float("bias")))
	divisor := n.Op(ops.Pow, base, ops.Like(x, n.float("beta")))
	return n.restore(n.Div(x, divisor))
}
