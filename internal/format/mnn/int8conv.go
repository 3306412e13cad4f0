package mnn

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	define("ConvInt8", convFields, ofAnyRank(convInt8))
	define("DepthwiseConvInt8", convFields, ofAnyRank(convInt8))
}

// int8Layer is a convolution from the codes of one range to those of another.
type int8Layer struct {
	convolution
	outputs int
	in, out int8Range
	// rectified is the code at which a ReLU stops.
	rectified float64
}

// hasInt8Weights reports whether a convolution stores its weights as integers.
func (n *node) hasInt8Weights() bool {
	q := n.child("quanParameter", quantFields)
	isCodes := q.table.Exists() && q.int("type") != halves && q.int("type") != plainFloats && !q.has("index")
	return len(n.inputs) == 1 && !n.has("weight") && (isCodes || n.child("symmetricQuan", int8Fields).has("weight"))
}

func convInt8(n *node) value {
	const floatType = 1
	c, common := n.planar()
	layer := int8Layer{convolution: c, outputs: common.int("outputCount")}
	stated := n.child("symmetricQuan", int8Fields)
	if len(stated.floats("scale")) > 0 {
		n.readFolded(&layer, stated)
	} else {
		n.readScaled(&layer, stated)
	}
	layer.x = n.decode(n.Ranked(n.codes(0), c.x.Rank()), layer.in)
	if stated.int("outputDataType") == floatType {
		return n.convolve(layer.convolution)
	}
	// MNN leaves the top of a ReLU6 to the range, which calibration keeps within it.
	if layer.activation.Fn != ops.Same {
		layer.out.lowest = min(layer.rectified, layer.out.highest)
		layer.activation = ops.Unary{}
	}
	return n.asOutput(n.encode(n.convolve(layer.convolution), layer.out))
}

// readScaled reads the newer form, whose weights and bias are those of the float layer.
func (n *node) readScaled(layer *int8Layer, stated record) {
	if n.hasRanges() {
		layer.in, layer.out = n.inputRange(0), n.outputRange()
	} else {
		q := n.child("quanParameter", quantFields)
		layer.in = int8Range{scale: q.float("scaleIn"), zero: float64(stated.byte("zeroPoint"))}.limited(stated)
		layer.out = int8Range{scale: q.float("scaleOut"), zero: float64(stated.byte("outputZeroPoint"))}.limited(stated)
	}
	layer.rectified = layer.out.zero
	f, bias := n.filters()
	dims := filterDims(f.count, layer.outputs, layer.groups, layer.kernel, false)
	layer.bias = bias
	scales, zeros := f.quantised.perFilter(layer.outputs)
	if scales == nil {
		layer.filters = f.shaped(dims...)
		return
	}
	codes := deferred(tensor.Int8, dims, func(dst []int8) { f.quantised.integers(dst, f.quantised.alphas()) })
	layer.filters = n.decodeFilters(codes, scales, zeros)
	if strings.Contains(n.op.kind, "Depthwise") && bias != nil && bias.Size() == graph.Int(layer.outputs) {
		layer.bias = layer.wholeBias(bias.Constant.Load(n.scope.budget).Floats(), scales)
	}
}

// wholeBias returns the bias that MNN's depthwise kernel adds. That holds the
// bias and the output's zero point as int32 sums, and cuts off their fractions.
func (layer *int8Layer) wholeBias(bias []float32, scales []float64) value {
	zero := layer.out.zero * layer.out.scale
	whole := make([]float64, len(bias))
	for i, scale := range scales {
		whole[i] = float64(bias[i])
		if unit := scale * layer.in.scale; unit != 0 {
			whole[i] = (math.Trunc(whole[i]/unit)+math.Trunc(zero/unit))*unit - zero
		}
	}
	return floatList(whole...)
}

// perFilter returns a scale and a zero point for each of so many filters. They are nil for weights that
// the integer kernels cannot take: floats, blocks, or codes whose zero lies between two of them.
func (z *quantised) perFilter(filters int) (scales, zeros []float64) {
	if z == nil || z.runs != filters && z.runs != 1 {
		return nil, nil
	}
	alphas := z.alphas()
	for filter := range filters {
		line := scaleAndZero(z.line(alphas, filter%z.runs))
		scale, zero := float64(line[0]), float64(line[1])
		if scale == 0 {
			zero = 0
		}
		const float32Error = 1e-4
		whole := math.Round(zero)
		if whole != float64(int8(whole)) || math.Abs(zero-whole) > float32Error {
			return nil, nil
		}
		scales = append(scales, scale)
		zeros = append(zeros, whole)
	}
	return scales, zeros
}

func (n *node) decodeFilters(codes value, scales, zeros []float64) value {
	dims := []int{len(scales), 1, 1, 1}[:codes.Rank()]
	scale := ops.Filled(tensor.Float32, scales, dims...)
	zero := ops.Filled(tensor.Int8, zeros, dims...)
	return n.Op(ops.Dequantize{}, codes, scale, zero)
}

// readFolded reads the older form, which is (Σ weight·code + bias)·scale. Its int32 bias has both
// zero points folded in, so the input's is only what the padding holds.
func (n *node) readFolded(layer *int8Layer, stated record) {
	if q := n.child("quanParameter", quantFields); q.float("scaleIn") != 0 && q.float("scaleOut") != 0 {
		refuse(errors.New("it has scaleIn and scaleOut beside the scales of symmetricQuan, which is not supported"))
	}
	weights := n.scope.piece(n.op, stated, "weight", 1, -1)
	dims := filterDims(int(weights.length), layer.outputs, layer.groups, layer.kernel, false)
	offsets := stated.ints("bias")
	scales := generic.Map(stated.floats("scale"), func(x float32) float64 { return float64(x) })
	if len(offsets) != layer.outputs || len(scales) != layer.outputs {
		refuse(fmt.Errorf("it has %d scales and %d biases for %d filters: the file is damaged",
			len(scales), len(offsets), layer.outputs))
	}
	padding := stated.byte("zeroPoint")
	if padding != 0 {
		size := graph.Size(dims[1:])
		for i, weight := range weights.load(n.scope.budget) {
			offsets[i/size] += padding * int(int8(weight))
		}
	}
	bias := make([]float64, layer.outputs)
	for i := range bias {
		bias[i] = float64(offsets[i]) * scales[i]
	}
	codes := n.scope.constant(weights, tensor.Int8, dims...)
	layer.filters = n.decodeFilters(codes, scales, make([]float64, layer.outputs))
	layer.bias = floatList(bias...)
	layer.in = int8Range{scale: 1, zero: float64(padding)}
	layer.out = wholeNumbers.limited(stated)
	layer.rectified = float64(stated.byte("outputZeroPoint"))
}
