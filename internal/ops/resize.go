package ops

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Interpolation is how Resize makes values between samples.
type Interpolation uint8

// The interpolations. The nearest ones differ in how they round.
const (
	NearestHalfDown Interpolation = iota
	NearestHalfUp
	NearestFloor
	NearestCeil
	Linear
	Cubic
)

// Coordinates is how Resize maps a position in the output to one in the input.
type Coordinates uint8

// The mappings, which are ONNX's.
const (
	HalfPixel Coordinates = iota
	HalfPixelSymmetric
	PyTorchHalfPixel
	AlignCorners
	Asymmetric
	HalfPixelForNearest
	CropAndResize
)

// Aspect says whether sizes are met exactly, or by one scale for all axes.
type Aspect uint8

// The policies.
const (
	Stretch Aspect = iota
	NotLarger
	NotSmaller
)

// Resize resamples its first input. The second lists a scale for each of Axes
// if it is floats, and a size for each if it is integers. With CropAndResize a
// third lists where each axis's region starts, and then where each ends.
type Resize struct {
	Axes           []int // nil for all
	Interpolation  Interpolation
	Coordinates    Coordinates
	Aspect         Aspect
	CubicA         float64
	Antialias      bool
	ExcludeOutside bool
	Outside        float64 // the value beyond a cropped input
}

func (o Resize) axes(rank int) []int {
	return generic.Pick(o.Axes == nil, Sequence(rank), graph.Axes(o.Axes, rank))
}

func (o Resize) Infer(r *graph.Rule) {
	inputs := generic.Pick(o.Coordinates == CropAndResize, 3, 2)
	r.Tensors(inputs, inputs)
	r.Declare(needReal(r.In[0].DType))
	if !r.Ranked(0) {
		return
	}
	in := r.Dims(0)
	dims, axes := slices.Clone(in), o.axes(len(in))
	for i := 1; i < inputs; i++ {
		needReal(r.In[i].DType)
		if r.In[i].Size().Differs(graph.Int(i * len(axes))) {
			graph.Failf("input %d is %v, which does not fit %d axes", i, r.In[i], len(axes))
		}
	}
	sized := r.In[1].DType.IsInteger() && o.Aspect == Stretch
	if sized && len(axes) > 0 && !r.Counted(1) {
		return
	}
	scales := o.scales(r, axes)
	for i, axis := range axes {
		switch length := float64(in[axis].Int64()); {
		case sized:
			dims[axis] = r.Contents(1)[i]
		case scales == nil:
			dims[axis] = graph.Unknown
		case !(scales[i] > 0 && scales[i] < 1<<31):
			graph.Failf("the scale %v is out of range", scales[i])
		case scales[i] == math.Floor(scales[i]):
			dims[axis] = in[axis].Mul(graph.Int(int64(scales[i])))
		case !in[axis].IsConst():
			dims[axis] = graph.Unknown
		case r.In[1].DType.IsInteger():
			dims[axis] = graph.Int(int64(math.Round(scales[i] * length)))
		default:
			// In float32, as the scale is: 10·0.7 is then 7, and not 6.99.
			dims[axis] = graph.Int(int64(float32(scales[i] * length)))
		}
		if in[axis] == graph.Int(0) && dims[axis].Differs(graph.Int(0)) {
			graph.Failf("axis %d has no elements to resize", axis)
		}
	}
	r.Shape(0, dims)
	r.Starved = r.Starved || scales == nil || inputs == 3 && r.In[2].Data == nil
}

// scales returns the scale of each axis, or nil if they are not known yet.
func (o Resize) scales(r *graph.Rule, axes []int) []float64 {
	if r.In[1].DType.IsFloat() {
		if r.In[1].Data == nil {
			return nil
		}
		return graph.Values[float64](r.In[1].Data)
	}
	sizes, known := r.In[1].Ints()
	lengths, static := graph.Numbers(Permute(r.Dims(0), axes))
	if !known || !static {
		return nil
	}
	scales := make([]float64, len(axes))
	for i, size := range sizes {
		scales[i] = float64(size) / float64(lengths[i])
	}
	if o.Aspect != Stretch && len(axes) > 0 {
		common := generic.Pick(o.Aspect == NotLarger, slices.Min(scales), slices.Max(scales))
		return slices.Repeat([]float64{common}, len(axes))
	}
	return scales
}

// Filter resamples one axis. Output i is the sum, over its Width taps from
// i·Width on, of the input at Index times Weight.
type Filter struct {
	Axis, Width int
	Index       []int
	Weight      []float64
	Outside     []bool // for each output, whether it is beyond the input
}

// Filters returns a filter for each axis that changes.
func (o Resize) Filters(c *Call) []Filter {
	in, out := c.In[0].Dims, c.Out[0].Dims
	axes := o.axes(len(in))
	var filters []Filter
	for i, scale := range o.scales(&c.Rule, axes) {
		start, end := 0.0, 1.0
		if o.Coordinates == CropAndResize {
			region := graph.Values[float64](c.Rule.In[2].Data)
			start = region[i]
			end = region[i+len(axes)]
		}
		if axis := axes[i]; out[axis] > 0 && (scale != 1 || start != 0 || end != 1) {
			f := Filter{Axis: axis}
			for at := range out[axis] {
				x := o.source(float64(at), float64(in[axis]), float64(out[axis]), scale, start, end)
				f.Outside = append(f.Outside, o.Coordinates == CropAndResize && !(x >= 0 && x <= float64(in[axis]-1)))
				o.addTaps(&f, generic.Pick(f.Outside[at], 0, x), in[axis], scale)
				graph.Check(c.Budget.Check(tensor.ShapeOf(out[axis], f.Width, 16).Size()))
			}
			filters = append(filters, f)
		}
	}
	return filters
}

// source maps a position in the output to one in the input.
func (o Resize) source(x, in, out, scale, start, end float64) float64 {
	switch o.Coordinates {
	case HalfPixelSymmetric:
		return in/2*(1-out/(scale*in)) + (x+0.5)/scale - 0.5
	case PyTorchHalfPixel:
		return generic.Pick(out > 1, (x+0.5)/scale-0.5, 0)
	case AlignCorners:
		// The standard aligns with the length before it is rounded down.
		return generic.Pick(out > 1, x*(in-1)/(scale*in-1), 0)
	case Asymmetric:
		return x / scale
	case HalfPixelForNearest:
		return (x + 0.5) / scale
	case CropAndResize:
		return (in - 1) * generic.Pick(out > 1, start+x*(end-start)/(out-1), (start+end)/2)
	}
	return (x+0.5)/scale - 0.5
}

func (o Resize) addTaps(f *Filter, x float64, length int, scale float64) {
	if o.Interpolation < Linear {
		// Rounding first keeps a position that is whole but for the error in a
		// float32 scale from falling to its neighbour.
		x = float64(float32(x))
		nearest := [...]float64{math.Ceil(x - 0.5), math.Floor(x + 0.5), math.Floor(x), math.Ceil(x)}[o.Interpolation]
		f.Width = 1
		f.Index = append(f.Index, min(max(int(nearest), 0), length-1))
		f.Weight = append(f.Weight, 1)
		return
	}
	narrow := generic.Pick(o.Antialias, min(scale, 1), 1)
	radius := int(math.Ceil(generic.Pick(o.Interpolation == Cubic, 2.0, 1.0) / narrow))
	f.Width = 2 * radius
	total := 0.0
	for i := range f.Width {
		at := int(math.Floor(x)) - radius + 1 + i
		weight := o.weight(math.Abs(float64(at)-x) * narrow)
		if o.ExcludeOutside && (at < 0 || at >= length) {
			weight = 0
		}
		f.Index = append(f.Index, min(max(at, 0), length-1))
		f.Weight = append(f.Weight, weight)
		total = total + weight
	}
	for i := range f.Width {
		f.Weight[len(f.Weight)-1-i] /= total
	}
}

// weight is the triangle, or Keys's cubic, at a distance.
func (o Resize) weight(d float64) float64 {
	switch a := o.CubicA; {
	case o.Interpolation == Linear:
		return max(1-d, 0)
	case d <= 1:
		return ((a+2)*d-(a+3))*d*d + 1
	case d < 2:
		return a * (((d-5)*d+8)*d - 4)
	}
	return 0
}

func (o Resize) Run(c *Call) {
	x, dims := load[float64](c, c.In[0]), slices.Clone(c.In[0].Dims)
	for _, f := range o.Filters(c) {
		outer, length, inner := Around(dims, f.Axis)
		dims[f.Axis] = len(f.Outside)
		y := Scratch[float64](c.Workspace, tensor.ShapeOf(dims...).Size())
		for row := range outer * len(f.Outside) {
			at, sums := row%len(f.Outside), y[row*inner:][:inner]
			for i := range sums {
				sums[i] = generic.Pick(f.Outside[at], o.Outside, 0)
			}
			for tap := at * f.Width; tap < (at+1)*f.Width && !f.Outside[at]; tap++ {
				if f.Weight[tap] == 0 {
					continue // so that an infinite neighbour does no harm
				}
				for i, value := range x[(row/len(f.Outside)*length+f.Index[tap])*inner:][:inner] {
					sums[i] += f.Weight[tap] * value
				}
			}
		}
		x = y
	}
	switch out := c.Out[0]; {
	case out.DType.IsUnsigned():
		storeRounded[uint64](c, out, x)
	case out.DType.IsInteger():
		storeRounded[int64](c, out, x)
	default:
		graph.Narrow(out.Bytes, out.DType, x)
	}
}

func storeRounded[T int64 | uint64](c *Call, out *graph.Array, values []float64) {
	produce(c, out, func(y []T) {
		for i := range y {
			y[i] = saturated[T](math.RoundToEven(values[i]), out.DType)
		}
	})
}
