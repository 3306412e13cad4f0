package onnx_test

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// array is a tensor in float64, on which tests work the standard's formulas
// without any of the engine's operators.
type array struct {
	dims   []int
	values []float64
}

func tabulated(f func(i []int) float64, dims ...int) array {
	a := array{dims, make([]float64, graph.Size(dims))}
	index := make([]int, len(dims))
	for flat := range a.values {
		for axis, rest := len(dims)-1, flat; axis >= 0; axis-- {
			index[axis] = rest % dims[axis]
			rest /= dims[axis]
		}
		a.values[flat] = f(index)
	}
	return a
}

// drawn returns whole numbers from low to high.
func drawn(seed uint64, low, high int, dims ...int) array {
	random := rand.New(rand.NewPCG(seed, 0))
	return tabulated(func([]int) float64 { return float64(low + random.IntN(high-low+1)) }, dims...)
}

// sixteenths returns numbers from -1 to 1 whose sums of products float32 holds exactly.
func sixteenths(seed uint64, dims ...int) array {
	return drawn(seed, -16, 16, dims...).affine(1.0/16, 0)
}

// at broadcasts.
func (a array) at(index ...int) float64 {
	flat := 0
	for axis, i := range index[len(index)-len(a.dims):] {
		flat = flat*a.dims[axis] + i%a.dims[axis]
	}
	return a.values[flat]
}

func (a array) shaped(dims ...int) array { return array{dims, a.values} }

func (a array) as(dtype tensor.DType) *tensor.Tensor {
	return ops.Filled(dtype, a.values, a.dims...).Data.Tensor()
}

func (a array) floats() *tensor.Tensor { return a.as(tensor.Float32) }

func (a array) stored(name string) onnxtest.Part { return onnxtest.Initializer(name, a.floats()) }

func (a array) each(f func(float64) float64) array {
	return tabulated(func(i []int) float64 { return f(a.at(i...)) }, a.dims...)
}

func (a array) affine(scale, shift float64) array {
	return a.each(func(x float64) float64 { return x*scale + shift })
}

func (a array) relu() array { return a.each(func(x float64) float64 { return max(x, 0) }) }

func (a array) with(b array, f func(x, y float64) float64) array {
	dims := slices.Repeat([]int{1}, max(len(a.dims), len(b.dims)))
	for _, own := range [][]int{a.dims, b.dims} {
		for axis, side := range own {
			if side != 1 {
				dims[len(dims)-len(own)+axis] = side
			}
		}
	}
	return tabulated(func(i []int) float64 { return f(a.at(i...), b.at(i...)) }, dims...)
}

func (a array) plus(b array) array { return a.with(b, func(x, y float64) float64 { return x + y }) }

func (a array) times(b array) array { return a.with(b, func(x, y float64) float64 { return x * y }) }

// sum keeps its axis.
func (a array) sum(axis int) array {
	dims := slices.Clone(a.dims)
	dims[axis] = 1
	return tabulated(func(i []int) (total float64) {
		for i = slices.Clone(i); i[axis] < a.dims[axis]; i[axis]++ {
			total += a.at(i...)
		}
		return total
	}, dims...)
}

func (a array) mean(axis int) array { return a.sum(axis).affine(1/float64(a.dims[axis]), 0) }

func (a array) standardised(axis int, epsilon float64) array {
	centred := a.plus(a.mean(axis).affine(-1, 0))
	variances := centred.times(centred).mean(axis)
	return centred.with(variances, func(x, variance float64) float64 { return x / math.Sqrt(variance+epsilon) })
}

// matMul is for matrices.
func (a array) matMul(b array) array {
	return a.shaped(a.dims[0], a.dims[1], 1).times(b).sum(1).shaped(a.dims[0], b.dims[1])
}

func (a array) transposed() array {
	return tabulated(func(i []int) float64 { return a.at(i[1], i[0]) }, a.dims[1], a.dims[0])
}

// inside reports whether an image has a pixel.
func (a array) inside(y, x int) bool { return y >= 0 && y < a.dims[2] && x >= 0 && x < a.dims[3] }

// padded takes the amounts for an image's top, left, bottom and right.
func (a array) padded(pads [4]int, fill float64) array {
	return tabulated(func(i []int) float64 {
		if y, x := i[2]-pads[0], i[3]-pads[1]; a.inside(y, x) {
			return a.at(i[0], i[1], y, x)
		}
		return fill
	}, a.dims[0], a.dims[1], a.dims[2]+pads[0]+pads[2], a.dims[3]+pads[1]+pads[3])
}

// convolved is for an image that is already padded.
func (a array) convolved(w array, stride, dilation int) array {
	side := func(axis int) int { return (a.dims[axis]-(w.dims[axis]-1)*dilation-1)/stride + 1 }
	perGroup := w.dims[0] / (a.dims[1] / w.dims[1])
	return tabulated(func(i []int) (total float64) {
		for c := range w.dims[1] {
			for tap := range w.dims[2] * w.dims[3] {
				y, x := tap/w.dims[3], tap%w.dims[3]
				channel := i[1]/perGroup*w.dims[1] + c
				row, column := i[2]*stride+y*dilation, i[3]*stride+x*dilation
				total += w.at(i[1], c, y, x) * a.at(i[0], channel, row, column)
			}
		}
		return total
	}, a.dims[0], w.dims[0], side(2), side(3))
}
