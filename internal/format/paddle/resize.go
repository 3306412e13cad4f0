package paddle

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func resizeAttrs(method Attr) []Attr {
	return []Attr{
		method, anyLayout("data_layout"), attr("align_corners", true), attr("align_mode", 1),
		attr("out_h", 0), attr("out_w", 0), attr("out_d", 0),
	}
}

func init() {
	const slots = "X OutSize@? SizeTensor@*? Scale@? -> Out"
	scales := NewAttr("scale", []float64{})
	for method, axes := range map[string]int{"nearest": 2, "linear": 1, "bilinear": 2, "trilinear": 3, "bicubic": 2} {
		attrs := slices.Clip(resizeAttrs(word("interp_method", method)))
		row := define(method+"_interp_v2", slots, interpolate, append(attrs, scales)...)
		row.keepsLoD("X")
		row.over(axes)
		if method != "nearest" && method != "bilinear" {
			row.forModels = true
			continue
		}
		defineForModels(method+"_interp", slots, interpolateV1, append(attrs, attr("scale", 0.0))...)
	}
	defineForModels("antialiased_interp", slots, antialiased,
		append(resizeAttrs(word("interp_method", "bilinear", "bicubic")), scales)...)
}

// interpolateV1 has one scale for all axes, which is unset unless it is positive.
func interpolateV1(n *node) value {
	scale := n.float("scale")
	n.attrs["scale"] = generic.Pick(scale > 0, []float64{scale}, []float64{})
	return interpolate(n)
}

// resizing is what a call's slots and attributes come to. Its lists have a number for each spatial axis.
type resizing struct {
	*node
	x           value
	axes        []int
	sides, size value // of the input and of the output
	// scales space the samples. They are float64, or nil if the sizes do that.
	scales value
	// scalesGiveSize is false if the size was given beside the scales.
	scalesGiveSize bool
}

func interpolate(n *node) value {
	if n.in("OutSize") == nil || n.in("SizeTensor") != nil {
		n.sequences = nil // as Paddle has it
	}
	switch n.text("interp_method") {
	case "nearest":
		n.spatial = generic.Pick(n.in("X").KnownRank() == 5, 3, 2)
		return n.resizing().nearest()
	case "bicubic":
		return n.resizing().bicubic()
	}
	// Only over two axes is a lone sample the first pixel.
	centred := generic.Pick(n.spatial == 2, ops.PyTorchHalfPixel, ops.HalfPixel)
	coordinates := generic.Pick(n.int("align_mode") == 0, centred, ops.Asymmetric)
	return n.resizing().smooth(ops.Resize{Interpolation: ops.Linear, Coordinates: coordinates})
}

// antialiased widens its filter as it shrinks an image, as Pillow does.
func antialiased(n *node) value {
	r := n.resizing()
	if n.flag("align_corners") {
		graph.Failf("align_corners is not supported with antialiasing")
	}
	op := ops.Resize{Axes: r.axes, Interpolation: ops.Linear, Antialias: true, ExcludeOutside: true}
	if n.text("interp_method") == "bicubic" {
		op.Interpolation, op.CubicA = ops.Cubic, -0.5
	}
	switch {
	case r.scales == nil:
		return n.Op(op, r.x, r.size)
	case !r.hasShortScales():
		graph.Failf("with antialiasing, a scale must be a constant multiple of 1/64: give a size")
	}
	return n.Op(op, r.x, r.float32s(r.spacing()))
}

func (n *node) resizing() resizing {
	r := resizing{node: n, scales: n.scales()}
	r.x, r.axes = n.image("X")
	r.sides = r.sidesOf(r.x)
	names := []string{"out_d", "out_h", "out_w"}[3-n.spatial:]
	stated := generic.Map(names, n.int)
	switch {
	case n.in("SizeTensor") != nil:
		r.size = n.integers("", "SizeTensor")
		r.scales = nil
	case n.in("OutSize") != nil:
		r.size = n.integers("", "OutSize")
	case r.scales != nil:
		r.size = r.scaledSides()
		r.scalesGiveSize = true
	case slices.Min(stated) < 1:
		graph.Failf("want a size or a scale, but %q are %v", names, stated)
	default:
		r.size = ops.Ints(stated...)
	}
	if r.size.Size().Differs(graph.Int(n.spatial)) {
		graph.Failf("the size is %v, want %d numbers", r.size.Type, n.spatial)
	}
	if n.flag("align_corners") {
		r.scales = nil
	}
	return r
}

// scales returns a float64 for each spatial axis, or nil if none are given.
func (n *node) scales() value {
	scales := n.attrs["scale"].([]float64)
	if given := n.in("Scale"); given != nil {
		if given.Data == nil {
			return n.Op(ops.Expand{}, n.Cast(n.flat(given), tensor.Float64), ops.Ints(n.spatial))
		}
		scales = graph.Values[float64](given.Data)
	}
	switch {
	case len(scales) == 0:
		return nil
	case len(scales) != 1 && len(scales) != n.spatial || !(slices.Min(scales) > 0 && slices.Max(scales) < 1<<31):
		graph.Failf("scale is %v, want one positive number, or one for each of %d axes", scales, n.spatial)
	}
	return ops.Filled(tensor.Float64, slices.Repeat(scales, n.spatial/len(scales)), n.spatial)
}

// everyScale reports whether the scales are constants that pass a test.
func (r resizing) everyScale(passes func(float64) bool) bool {
	if r.scales == nil || r.scales.Data == nil {
		return false
	}
	scales := graph.Values[float64](r.scales.Data)
	return !slices.ContainsFunc(scales, func(scale float64) bool { return !passes(scale) })
}

func isWhole(x float64) bool { return x == math.Floor(x) }

func (r resizing) scaledSides() value {
	if r.everyScale(isWhole) { // integers keep the symbols of open sides
		return r.Mul(r.sides, ops.Filled(tensor.Int64, graph.Values[float64](r.scales.Data), r.spatial))
	}
	scaled := r.Mul(r.Cast(r.sides, tensor.Float64), r.scales)
	return r.Cast(scaled, tensor.Int64)
}

// spacing returns the scales, or ones if the size stays: Paddle then copies the image.
func (r resizing) spacing() value {
	if r.scalesGiveSize && r.everyScale(func(scale float64) bool { return scale <= 1 || scale >= 2 }) {
		return r.scales
	}
	stays := r.Reduce(ops.Minimum, r.Op(ops.Equal, r.size, r.sides), 0)
	return r.Where(stays, ops.Like(r.scales, 1), r.scales)
}

// float32s casts scales, and keeps constants constant so that Resize knows its output's size.
func (r resizing) float32s(scales value) value {
	if scales.Data == nil {
		return r.Cast(scales, tensor.Float32)
	}
	return ops.Filled(tensor.Float32, graph.Values[float64](scales.Data), r.spatial)
}

func (r resizing) nearest() value {
	isPowerOfTwo := func(scale float64) bool { return scale == math.Exp2(float64(math.Ilogb(scale))) }
	if r.scalesGiveSize && r.everyScale(isPowerOfTwo) { // nothing is rounded, so every runtime agrees
		op := ops.Resize{Axes: r.axes, Interpolation: ops.NearestFloor, Coordinates: ops.Asymmetric}
		return r.Op(op, r.x, r.float32s(r.scales))
	}
	corners := r.flag("align_corners")
	var steps value
	switch {
	case corners:
		gaps := r.Op(ops.Max, r.Sub(r.size, ops.Int(1)), ops.Int(1))
		steps = r.Ratio(r.Sub(r.sides, ops.Int(1)), gaps)
	case r.scales != nil:
		steps = r.Div(ops.Like(r.scales, 1), r.spacing())
	default:
		steps = r.Ratio(r.sides, r.size)
	}
	y := r.x
	for i, axis := range slices.Backward(r.axes) { // the short rows go first, while there are fewest
		positions := r.Multiples(r.At(steps, 0, i), r.At(r.size, 0, i))
		if corners {
			positions = r.Add(positions, ops.Like(positions, 0.5))
		}
		y = r.PixelsAt(y, axis, positions)
	}
	return y
}

// hasShortScales reports whether Resize, which finds a size in float32, is exact for the scales.
func (r resizing) hasShortScales() bool {
	return r.scalesGiveSize && r.everyScale(func(scale float64) bool { return isWhole(scale * 64) })
}

func (r resizing) sidesOf(x value) value { return r.Dims(x, r.axes[0], r.axes[0]+r.spatial) }

func (r resizing) bicubic() value {
	op := ops.Resize{Interpolation: ops.Cubic, CubicA: -0.75, Coordinates: ops.PyTorchHalfPixel}
	size, isKnown := r.size.Ints()
	enlarges := r.scalesGiveSize && r.everyScale(func(scale float64) bool { return scale >= 1 })
	if r.flag("align_corners") || enlarges || isKnown && slices.Min(size) > 1 {
		return r.smooth(op)
	}
	for i, axis := range r.axes {
		r.x = r.loneCubicSample(r.x, axis, r.equals(r.At(r.size, 0, i), 1))
	}
	r.scalesGiveSize = false // since a side may have shrunk
	return r.smooth(op)
}

// loneCubicSample shrinks an axis that is to have one sample. Paddle takes that half a pixel before the first.
func (r resizing) loneCubicSample(x value, axis int, isLone value) value {
	const overshoot = 0.09375 // the weight of the second pixel, negated
	shrink := func(c *format.Closure) []value {
		first := r.Slice(c.Capture(x), axis, 0, 1)
		second := r.Slice(r.Slice(c.Capture(x), axis, 0, 2), axis, -1, toEnd)
		return []value{r.Add(first, r.Scale(r.Sub(first, second), overshoot))}
	}
	return format.Choose(r.Builder, isLone, shrink, giving(x))[0]
}

// smooth resizes with a linear or a cubic filter.
func (r resizing) smooth(op ops.Resize) value {
	op.Axes = r.axes
	if r.flag("align_corners") {
		op.Coordinates = ops.AlignCorners
	}
	if r.scales == nil {
		return r.Op(op, r.x, r.size)
	}
	scales := r.float32s(r.spacing())
	if r.hasShortScales() {
		return r.Op(op, r.x, scales)
	}
	// The scale still spaces the samples, but for a lone one that is the first pixel.
	if op.Coordinates == ops.PyTorchHalfPixel {
		scales = r.Where(r.Op(ops.Equal, r.size, ops.Int(1)), ops.Like(scales, 1), scales)
	}
	unscaled := r.Div(r.Cast(r.size, tensor.Float32), scales)
	margin := generic.Pick(op.Interpolation == ops.Linear, 2, 3)
	reach := r.Add(r.Cast(unscaled, tensor.Int64), ops.Int(margin))
	origin := repeat(0, r.spatial)
	amounts := r.Concat(0, origin, r.Sub(reach, r.sidesOf(r.x)))
	axes := ops.Ints(r.axes...)
	padded := r.Op(ops.Pad{Mode: ops.PadEdge}, r.x, amounts, ops.Like(r.x, 0), axes)
	return r.Op(ops.Slice{}, r.Op(op, padded, scales), origin, r.size, axes, repeat(1, r.spatial))
}
