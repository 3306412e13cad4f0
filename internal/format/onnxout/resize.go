package onnxout

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() { define((*node).resize) }

var (
	nearestModes = map[ops.Interpolation]string{
		ops.NearestHalfDown: "round_prefer_floor",
		ops.NearestHalfUp:   "round_prefer_ceil",
		ops.NearestFloor:    "floor",
		ops.NearestCeil:     "ceil",
	}
	coordinateModes = map[ops.Coordinates]string{
		ops.HalfPixel:           "half_pixel",
		ops.HalfPixelSymmetric:  "half_pixel_symmetric",
		ops.PyTorchHalfPixel:    "pytorch_half_pixel",
		ops.AlignCorners:        "align_corners",
		ops.Asymmetric:          "asymmetric",
		ops.CropAndResize:       "tf_crop_and_resize",
		ops.HalfPixelForNearest: "tf_half_pixel_for_nn",
	}
)

func (n *node) resize(op ops.Resize) []value {
	roundsDown := op.Interpolation == ops.NearestFloor || op.Interpolation == ops.NearestHalfDown
	if op.Coordinates == ops.HalfPixelForNearest && roundsDown {
		// The same, in the words of the opsets that have dropped that mapping.
		op.Coordinates = ops.HalfPixel
		op.Interpolation = generic.Pick(op.Interpolation == ops.NearestFloor, ops.NearestHalfUp, ops.NearestCeil)
	}
	x := n.in[0]
	sized := n.in[1].DType.IsInteger()
	a := n.resizeAttrs(op)
	target := n.Cast(n.list(n.in[1]), generic.Pick(sized, tensor.Int64, tensor.Float32))
	var region value
	if op.Coordinates == ops.CropAndResize {
		region = n.Cast(n.list(n.in[2]), tensor.Float32)
		a["extrapolation_value"] = op.Outside
	}
	switch {
	case op.Axes == nil:
	case region != nil || op.Aspect != ops.Stretch || !x.Ranked:
		n.since(18)
		a["axes"] = op.Axes
	case sized:
		target = n.forAllAxes(target, n.Shape(x), op.Axes, x.Rank())
	default:
		ones := ops.Filled(tensor.Float32, slices.Repeat([]float64{1}, x.Rank()), x.Rank())
		target = n.forAllAxes(target, ones, op.Axes, x.Rank())
	}
	if sized {
		return n.as("Resize", a, x, region, nil, target)
	}
	return n.as("Resize", a, x, region, target, nil)
}

func (n *node) resizeAttrs(op ops.Resize) attrs {
	a := attrs{"coordinate_transformation_mode": coordinateModes[op.Coordinates]}
	switch op.Interpolation {
	case ops.Linear:
		a["mode"] = "linear"
	case ops.Cubic:
		a["mode"] = "cubic"
		a["cubic_coeff_a"] = op.CubicA
	default:
		a["mode"] = "nearest"
		a["nearest_mode"] = nearestModes[op.Interpolation]
	}
	if op.Antialias && op.Interpolation >= ops.Linear {
		n.since(18)
		a["antialias"] = true
	}
	// It makes no difference to a plain linear filter, for which runtimes refuse it.
	if op.ExcludeOutside && (op.Interpolation == ops.Cubic || a["antialias"] != nil) {
		a["exclude_outside"] = true
	}
	if op.Aspect != ops.Stretch {
		n.since(18)
		a["keep_aspect_ratio_policy"] = generic.Pick(op.Aspect == ops.NotLarger, "not_larger", "not_smaller")
	}
	if op.Coordinates == ops.HalfPixelSymmetric {
		n.since(19)
	}
	return a
}
