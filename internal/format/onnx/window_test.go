package onnx_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	. "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

// Each of these is at, or just past, the edge of what a special kernel takes.
func TestConvolutionsNearFastPaths(t *testing.T) {
	for _, c := range []struct {
		groups, outputs, height, width, stride, dilation int
		pads                                             [4]int
	}{
		{16, 16, 3, 3, 1, 2, [4]int{2, 2, 2, 2}},
		{16, 16, 3, 3, 2, 3, [4]int{0, 1, 2, 3}},
		{16, 16, 5, 3, 1, 2, [4]int{}},
		{16, 32, 3, 3, 1, 1, [4]int{1, 1, 1, 1}},
		{16, 48, 3, 3, 2, 2, [4]int{1, 0, 0, 1}},
		{8, 8, 3, 3, 1, 1, [4]int{1, 1, 1, 1}},
		{1, 16, 3, 3, 1, 1, [4]int{}},
		{1, 16, 3, 3, 1, 1, [4]int{0, 1, 2, 0}},
		{1, 17, 3, 3, 1, 1, [4]int{4, 3, 3, 5}},
		{1, 16, 3, 3, 1, 2, [4]int{1, 1, 1, 1}},
		{1, 16, 3, 3, 2, 1, [4]int{1, 1, 1, 1}},
		{1, 16, 3, 1, 1, 1, [4]int{1, 1, 1, 1}},
		{1, 16, 1, 1, 1, 1, [4]int{1, 0, 0, 2}},
		{1, 16, 1, 1, 2, 1, [4]int{}},
	} {
		x := sixteenths(1, 1, 16, 13, 14)
		w := sixteenths(2, c.outputs, 16/c.groups, c.height, c.width).affine(1.0/8, 0)
		checkExamples(t, []example{{
			name: fmt.Sprint(c), opset: 17,
			parts: parts(w.stored("w"), Node("Conv", "x w", "y", Attr("group", c.groups), Attr("pads", c.pads[:]),
				Attr("strides", []int{c.stride, c.stride}), Attr("dilations", []int{c.dilation, c.dilation}))),
			in:   tensors{"x": x.floats()},
			want: tensors{"y": x.padded(c.pads, 0).convolved(w, c.stride, c.dilation).floats()},
		}})
	}
}

// pooling is a pool's node, and its formula for the pixels in a window and the
// number of taps on pixels or padding.
type pooling struct {
	op      string
	options []Option
	formula func(pixels array, taps int) float64
}

var poolings = []pooling{
	{"MaxPool", nil, func(p array, _ int) float64 { return slices.Max(p.values) }},
	{"AveragePool", nil, func(p array, _ int) float64 { return p.mean(0).at(0) }},
	{"AveragePool", []Option{Attr("count_include_pad", 1)}, meanWithPadding},
	{"LpPool", nil, func(p array, _ int) float64 { return math.Sqrt(p.times(p).sum(0).at(0)) }},
}

func meanWithPadding(pixels array, taps int) float64 { return pixels.sum(0).at(0) / float64(taps) }

// ceiled returns the node and the result for 3×3 windows at a stride of 2, with ceil_mode.
func (p pooling) ceiled(from string, x array, pads [4]int, dilation int) (Part, tensors) {
	side := func(axis int) int {
		before := x.dims[2+axis] + pads[axis]
		count := (before+pads[2+axis]-2*dilation)/2 + 1
		return min(count, (before+1)/2) // no window starts after the image
	}
	y := tabulated(func(i []int) float64 {
		var pixels []float64
		taps := 0
		for tap := range 9 {
			row, column := i[2]*2+tap/3*dilation-pads[0], i[3]*2+tap%3*dilation-pads[1]
			if x.inside(row, column) {
				pixels = append(pixels, x.at(i[0], i[1], row, column))
			}
			if row < x.dims[2]+pads[2] && column < x.dims[3]+pads[3] {
				taps++
			}
		}
		return p.formula(array{[]int{len(pixels)}, pixels}, taps)
	}, x.dims[0], x.dims[1], side(0), side(1))
	options := []Option{
		Attr("kernel_shape", []int{3, 3}), Attr("strides", []int{2, 2}), Attr("pads", pads[:]),
		Attr("dilations", []int{dilation, dilation}), Attr("ceil_mode", 1),
	}
	return Node(p.op, from, "y", append(options, p.options...)...), tensors{"y": y.floats()}
}

func TestWindowsThatOverhang(t *testing.T) {
	x := sixteenths(1, 1, 9, 6, 7).affine(1, -2)
	for _, p := range poolings {
		for _, pads := range [][4]int{{}, {1, 1, 1, 1}, {0, 1, 2, 2}} {
			for _, dilation := range []int{1, 2} {
				node, want := p.ceiled("x", x, pads, dilation)
				checkExamples(t, []example{{
					name: fmt.Sprint(p.op, pads, dilation), opset: 22,
					parts: parts(node),
					in:    tensors{"x": x.floats()},
					want:  want,
				}})
			}
		}
	}
}

func TestPadBeforeAWindowKeepsItsValue(t *testing.T) {
	x := sixteenths(1, 1, 9, 6, 7).affine(1, -2)
	w := sixteenths(2, 4, 9, 3, 3)
	own := [4]int{1, 0, 0, 1}
	for _, pads := range [][4]int{{1, 1, 1, 1}, {2, -1, -1, 0}} {
		for _, fill := range []float64{0, -2} {
			check := func(op string, want tensors, nodes ...Part) {
				amounts := ints(0, 0, int64(pads[0]), int64(pads[1]), 0, 0, int64(pads[2]), int64(pads[3]))
				nodes = append(nodes, Node("Pad", "x pads fill", "padded"),
					Initializer("fill", tensor.Scalar(float32(fill))), Initializer("pads", amounts))
				checkExamples(t, []example{{
					name: fmt.Sprint(op, pads, fill), opset: 22,
					parts: nodes,
					in:    tensors{"x": x.floats()},
					want:  want,
				}})
			}
			padded := x.padded(pads, fill)
			for _, p := range poolings {
				node, want := p.ceiled("padded", padded, own, 1)
				check(p.op, want, node)
			}
			y := padded.padded(own, 0).convolved(w, 1, 1)
			check("Conv", tensors{"y": y.floats()}, w.stored("w"), Node("Conv", "padded w", "y", Attr("pads", own[:])))
		}
	}
}

func TestResizeCoordinates(t *testing.T) {
	x := sixteenths(1, 1, 8, 4, 8)
	for mode, source := range map[string]func(at, in, out float64) float64{
		"half_pixel":           func(at, in, out float64) float64 { return (at+0.5)*in/out - 0.5 },
		"half_pixel_symmetric": func(at, in, out float64) float64 { return (at+0.5)*in/out - 0.5 },
		"pytorch_half_pixel":   func(at, in, out float64) float64 { return ((at+0.5)*in/out - 0.5) * min(out-1, 1) },
		"align_corners":        func(at, in, out float64) float64 { return at * (in - 1) / max(out-1, 1) },
		"asymmetric":           func(at, in, out float64) float64 { return at * in / out },
	} {
		for _, size := range [][2]int{{8, 16}, {7, 3}, {1, 5}} {
			sample := func(pixel func(n, c int, y, x float64) float64) *tensor.Tensor {
				position := func(i []int, axis int) float64 {
					in := float64(x.dims[axis])
					return min(max(source(float64(i[axis]), in, float64(size[axis-2])), 0), in-1)
				}
				resized := func(i []int) float64 { return pixel(i[0], i[1], position(i, 2), position(i, 3)) }
				return tabulated(resized, 1, 8, size[0], size[1]).floats()
			}
			linear := sample(func(n, c int, row, column float64) (total float64) {
				for i := range 4 * 8 {
					rowWeight := max(1-math.Abs(row-float64(i/8)), 0)
					columnWeight := max(1-math.Abs(column-float64(i%8)), 0)
					total += x.at(n, c, i/8, i%8) * rowWeight * columnWeight
				}
				return total
			})
			nearest := sample(func(n, c int, row, column float64) float64 {
				return x.at(n, c, int(math.Ceil(row-0.5)), int(math.Ceil(column-0.5)))
			})
			coordinates := Attr("coordinate_transformation_mode", mode)
			checkExamples(t, []example{{
				name: fmt.Sprint(mode, size), opset: 19,
				in:   tensors{"x": x.floats()},
				want: tensors{"linear": linear, "nearest": nearest},
				parts: parts(
					Initializer("sizes", ints(1, 8, int64(size[0]), int64(size[1]))),
					Node("Resize", "x _ _ sizes", "linear", coordinates, Attr("mode", "linear")),
					Node("Resize", "x _ _ sizes", "nearest", coordinates),
				),
			}})
		}
	}
}
