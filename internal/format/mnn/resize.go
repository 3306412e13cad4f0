package mnn

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	for _, kind := range []string{"Interp", "Interp3D"} {
		define(kind, `widthScale heightScale outputWidth outputHeight resizeType alignCorners halfPixelCenters
			widthOffset heightOffset cubicCoeffA=-0.75 ctm depthScale outputDepth`, interpolate)
		except(kind, func(o *operation) string { return generic.Pick(o.parameters.byte("ctm") > 5, "with a crop", "") })
	}
	define("Resize", "xScale yScale", func(n *node) value {
		op := ops.Resize{Interpolation: ops.Linear, Coordinates: ops.Asymmetric, Axes: n.spatialAxes()}
		scales := floatList(n.float("yScale"), n.float("xScale"))
		return n.Op(op, n.in(0), n.scaled(op.Axes, scales))
	})
}

func (n *node) spatialAxes() []int {
	axes := ops.Sequence(max(n.in(0).KnownRank(), 2))
	return generic.Pick(n.tag == nhwc, axes[1:len(axes)-1], axes[2:])
}

// scaled returns the sizes of some axes times their scales. MNN samples by the
// ratio of the sizes, which is the scale itself only if that is whole.
func (n *node) scaled(axes []int, scales value) value {
	sizes := n.Op(ops.Gather{}, n.Shape(n.in(0)), ops.Ints(axes...))
	var whole []int
	for _, scale := range graph.Values[float64](scales.Data) {
		if scale != float64(int32(scale)) {
			exact := n.Mul(n.Cast(sizes, tensor.Float32), scales)
			return n.settle(n.Cast(exact, tensor.Int64), 4)
		}
		whole = append(whole, int(scale))
	}
	return n.Mul(sizes, ops.Ints(whole...))
}

func interpolate(n *node) value {
	x := n.in(0)
	op := ops.Resize{
		Axes: n.spatialAxes(), CubicA: n.float("cubicCoeffA"),
		Interpolation: among("resizeType - 1", n.int("resizeType")-1,
			ops.NearestFloor, ops.Linear, ops.Cubic, ops.NearestHalfDown),
		Coordinates: among("ctm", n.byte("ctm"),
			ops.Asymmetric, ops.AlignCorners, ops.HalfPixel,
			ops.PyTorchHalfPixel, ops.Asymmetric, ops.HalfPixelForNearest),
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
	op, target := n.resizeTarget(op)
	if op.Interpolation < ops.Linear {
		return n.nearest(op, target)
	}
	return n.Op(op, x, target)
}

// resizeTarget returns the sizes or the scales, and op with the axes that they are for.
func (n *node) resizeTarget(op ops.Resize) (ops.Resize, value) {
	if dims := n.scope.shapeOf(n.op); dims != nil {
		op.Axes = nil
		return op, ops.Ints(dims...)
	}
	if target := n.optional(1); target != nil {
		target = n.list(target)
		if lengthOf(target) == n.in(0).Rank() {
			op.Axes = nil
			return op, target
		}
		return op, n.Cast(target, tensor.Int64)
	}
	sizes := []int{n.int("outputDepth"), n.int("outputHeight"), n.int("outputWidth")}
	scales := []float64{n.float("depthScale"), n.float("heightScale"), n.float("widthScale")}
	first := generic.Pick(len(op.Axes) == 3, 0, 1)
	if sizes[1] != 0 && sizes[2] != 0 {
		return op, ops.Ints(sizes[first:][:len(op.Axes)]...)
	}
	return op, n.scaled(op.Axes, floatList(scales[first:][:len(op.Axes)]...))
}

// nearest picks the pixels that MNN's float32 arithmetic does.
func (n *node) nearest(op ops.Resize, target value) value {
	x := n.in(0)
	if want := generic.Pick(op.Axes == nil, x.Rank(), len(op.Axes)); lengthOf(target) != want {
		graph.Failf("the size is %v, want %d numbers", target.Type, want)
	}
	y := x
	for i, axis := range slices.Backward(n.spatialAxes()) {
		length := n.Dim(x, axis)
		given := n.At(target, 0, generic.Pick(op.Axes == nil, axis, i))
		size := n.Cast(given, tensor.Int64)
		if given.DType.IsFloat() {
			exact := n.Mul(n.Cast(length, given.DType), given)
			size = n.Cast(exact, tensor.Int64)
		}
		var step value
		switch {
		case op.Coordinates == ops.AlignCorners:
			gaps := n.Op(ops.Max, n.Sub(size, ops.Ints(1)), ops.Ints(1))
			step = n.Ratio(n.Sub(length, ops.Ints(1)), gaps)
		case given.DType.IsFloat():
			step = n.Ratio(ops.Ints(1), given)
		default:
			step = n.Ratio(length, size)
		}
		positions := n.nearestPositions(op, n.RoundToFloat32(step), size)
		y = n.PixelsAt(y, axis, positions)
	}
	return y
}

// nearestPositions returns where each output pixel lies in the input, ready to be rounded down.
func (n *node) nearestPositions(op ops.Resize, step, size value) value {
	offset := ops.Scalar(tensor.Float64, 0)
	switch op.Coordinates {
	case ops.HalfPixelForNearest:
		offset = n.Scale(step, 0.5)
	case ops.HalfPixel, ops.PyTorchHalfPixel:
		offset = n.RoundToFloat32(n.Sub(n.Scale(step, 0.5), ops.Scalar(tensor.Float64, 0.5)))
	}
	if op.Coordinates == ops.PyTorchHalfPixel {
		offset = n.Where(n.Op(ops.Equal, size, ops.Ints(1)), ops.Scalar(tensor.Float64, 0), offset)
	}
	positions := n.RoundToFloat32(n.Add(n.Multiples(step, size), offset))
	if op.Interpolation == ops.NearestFloor {
		return positions
	}
	const justUnderHalf = float64(float32(0.499)) // MNN's way to round halves down
	return n.RoundToFloat32(n.Add(positions, ops.Scalar(tensor.Float64, justUnderHalf)))
}
