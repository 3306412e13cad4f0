package onnx

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	register("",
		define("Upsample", 1, upsample).until(9),
		define("Resize", 10, resize),
	)
}

var (
	roundings = map[string]ops.Interpolation{
		"round_prefer_floor": ops.NearestHalfDown, "round_prefer_ceil": ops.NearestHalfUp,
		"floor": ops.NearestFloor, "ceil": ops.NearestCeil,
	}
	coordinates = map[string]ops.Coordinates{
		"half_pixel": ops.HalfPixel, "half_pixel_symmetric": ops.HalfPixelSymmetric,
		"pytorch_half_pixel": ops.PyTorchHalfPixel, "align_corners": ops.AlignCorners, "asymmetric": ops.Asymmetric,
		"tf_half_pixel_for_nn": ops.HalfPixelForNearest, "tf_crop_and_resize": ops.CropAndResize,
	}
	aspects = map[string]ops.Aspect{"stretch": ops.Stretch, "not_larger": ops.NotLarger, "not_smaller": ops.NotSmaller}
)

// upsample also converts the first Resize.
func upsample(n *node) value {
	interpolation := choice(n, "mode", "nearest", map[string]ops.Interpolation{
		"nearest": ops.NearestFloor, "linear": ops.Linear, "bilinear": ops.Linear,
	})
	op := ops.Resize{Coordinates: ops.Asymmetric, Interpolation: interpolation}
	if n.opset < 7 {
		scale := func(name string) float32 { return float32(n.need(name).float(name, 0)) }
		return n.Op(op, n.in(0), listOf([]float32{1, 1, scale("height_scale"), scale("width_scale")}))
	}
	if n.opset < 9 {
		return n.Op(op, n.in(0), listOf(n.need("scales").floats("scales")))
	}
	x, scales := n.in(0), n.in(1)
	if op.Interpolation == ops.Linear || n.opset < 10 || !mayShrink(scales) {
		return n.Op(op, x, scales)
	}
	// The standard is silent here. ONNX Runtime rounds up along axes that shrink.
	x = n.Op(op, x, n.Op(ops.Max, scales, ops.Like(scales, 1)))
	op.Interpolation = ops.NearestCeil
	return n.Op(op, x, n.Op(ops.Min, scales, ops.Like(scales, 1)))
}

func mayShrink(scales value) bool {
	if scales.Data == nil {
		return true
	}
	return slices.ContainsFunc(graph.Values[float64](scales.Data), func(scale float64) bool { return scale < 1 })
}

func resize(n *node) value {
	if n.opset < 11 {
		return upsample(n)
	}
	op := ops.Resize{
		Axes: n.ints("axes"),
		Interpolation: choice(n, "mode", "nearest", map[string]ops.Interpolation{
			"nearest": choice(n, "nearest_mode", "round_prefer_floor", roundings),
			"linear":  ops.Linear,
			"cubic":   ops.Cubic,
		}),
		Coordinates:    choice(n, "coordinate_transformation_mode", "half_pixel", coordinates),
		CubicA:         n.float("cubic_coeff_a", -0.75),
		Antialias:      n.flag("antialias"),
		ExcludeOutside: n.flag("exclude_outside"),
		Outside:        n.float("extrapolation_value", 0),
	}
	target := n.optional(3)
	if isEmpty(target) {
		target = n.optional(2)
	} else {
		op.Aspect = choice(n, "keep_aspect_ratio_policy", "stretch", aspects)
	}
	if isEmpty(target) {
		graph.Failf("it has neither scales nor sizes")
	}
	if op.Coordinates == ops.CropAndResize {
		return n.Op(op, n.in(0), target, n.in(1))
	}
	return n.Op(op, n.in(0), target)
}
