package mnn

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	for _, kind := range []string{"Interp", "Interp3D"} {
		define(kind, `widthScale heightScale outputWidth outputHeight resizeType alignCorners halfPixelCenters widthOffset
			heightOffset cubicCoeffA=-0.75 ctm depthScale outputDepth`, interpolate)
		except(kind, func(o *operation) string { return pick(o.parameters.byte("ctm") > 5, "with a crop", "") })
	}
	define("Resize", "xScale yScale", func(n *node) value {
		op := ops.Resize{Interpolation: ops.Linear, Coordinates: ops.Asymmetric, Axes: n.spatialAxes()}
		return n.Op(op, n.in(0), n.scaled(op.Axes, floatList(n.float("yScale"), n.float("xScale"))))
	})
}

func (n *node) spatialAxes() []int {
	axes := ops.Sequence(max(n.in(0).KnownRank(), 2))
	return pick(n.tag == nhwc, axes[1:len(axes)-1], axes[2:])
}

// scaled returns the sizes of some axes times their scales. MNN samples by the
// ratio of the sizes, which is the scale itself only if that is whole.
func (n *node) scaled(axes []int, scales value) value {
	sizes := n.Op(ops.Gather{}, n.Shape(n.in(0)), ops.Ints(axes...))
	var whole []int
	for _, scale := range graph.Values[float64](scales.Data) {
		if scale != float64(int32(scale)) {
			return n.settle(n.Cast(n.Mul(n.Cast(sizes, tensor.Float32), scales), tensor.Int64), 4)
		}
		whole = append(whole, int(scale))
	}
	return n.Mul(sizes, ops.Ints(whole...))
}

func interpolate(n *node) value {
	x := n.in(0)
	op := ops.Resize{
		Axes: n.spatialAxes(), CubicA: n.float("cubicCoeffA"),
		Interpolation: among("resizeType - 1", n.int("resizeType")-1, ops.NearestFloor, ops.Linear, ops.Cubic, ops.NearestHalfDown),
		Coordinates: among("ctm", n.byte("ctm"),
			ops.Asymmetric, ops.AlignCorners, ops.HalfPixel, ops.PyTorchHalfPixel, ops.Asymmetric, ops.HalfPixelForNearest),
	}
	if n.byte("ctm") == 0 {
		if n.flag("halfPixelCenters") && op.Interpolation != ops.NearestFloor {
			op.Coordinates = ops.HalfPixel
		} else if n.flag("alignCorners") {
			op.Coordinates = ops.AlignCorners
		}
	}
	if len(op.Axes) < 1 || len(op.Axes) > 3 {
		graph.Failf("the input is %v, want 1 to 3 spatial axes", x.Type)
	}
	if dims := n.scope.shapeOf(n.op); dims != nil {
		op.Axes = nil
		return n.Op(op, x, ops.Ints(dims...))
	}
	if target := n.optional(1); target != nil {
		if target = n.list(target); lengthOf(target) == x.Rank() {
			op.Axes = nil
			return n.Op(op, x, target)
		}
		return n.Op(op, x, n.Cast(target, tensor.Int64))
	}
	sizes := []int{n.int("outputDepth"), n.int("outputHeight"), n.int("outputWidth")}
	scales := []float64{n.float("depthScale"), n.float("heightScale"), n.float("widthScale")}
	first := pick(len(op.Axes) == 3, 0, 1)
	if sizes[1] != 0 && sizes[2] != 0 {
		return n.Op(op, x, ops.Ints(sizes[first:][:len(op.Axes)]...))
	}
	return n.Op(op, x, n.scaled(op.Axes, floatList(scales[first:][:len(op.Axes)]...)))
}
