package mnn

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// A calibrated model keeps its float operators, and gives tensors ranges. MNN then computes an
// operator in int8 if it has a kernel for that, and all its inputs and its output have ranges.
// Here such an operator is put between Dequantize and Quantize, where the compiler finds it.

// int8Range says what the codes of a tensor stand for, which is (code - zero)·scale.
type int8Range struct {
	scale, zero     float64
	lowest, highest float64 // of the codes
}

// wholeNumbers is the range of codes that stand for themselves.
var wholeNumbers = int8Range{scale: 1, lowest: math.MinInt8, highest: math.MaxInt8}

var rangeFields = fields("scale zero min=-128 max=127 type")

// readRange notes a tensor's range. MNN computes in floats where that is for another type than int8.
func (g *network) readRange(index int, r record) {
	const unstated, int8Type = 0, 6
	found := int8Range{r.float("scale"), r.float("zero"), r.float("min"), r.float("max")}
	if found.scale == 0 || r.int("type") != unstated && r.int("type") != int8Type {
		return
	}
	if err := found.check(); err != nil {
		refuse(fmt.Errorf("the tensor %q: %w", g.name(index), err))
	}
	g.ranges[index] = found
}

func (r int8Range) check() error {
	isCode := func(x float64) bool { return x == float64(int8(x)) }
	switch {
	case !(r.scale > 0) || math.IsInf(r.scale, 0):
		return fmt.Errorf("its int8 scale is %g, want a positive number", r.scale)
	case !isCode(r.zero) || !isCode(r.lowest) || !isCode(r.highest):
		return fmt.Errorf("its zero point %g and its limits %g and %g must be int8", r.zero, r.lowest, r.highest)
	case r.lowest > r.highest:
		return errors.New("its lowest int8 code is above its highest")
	}
	return nil
}

func (r int8Range) hasStepsOf(other int8Range) bool {
	return r.scale == other.scale && r.zero == other.zero
}

// How an operator takes part in int8 arithmetic.
var (
	// movers only move elements, so they can move codes.
	movers = []string{
		"ConvertTensor", "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "ExpandDims", "Permute", "Transpose",
		"Concat", "Pack", "Unpack", "Slice", "SliceTf", "StridedSlice", "Crop", "Tile", "DepthToSpace", "SpaceToDepth",
	}
	// rangeKeepers give results within the range of their input.
	rangeKeepers = []string{"ReLU", "ReLU6", "Pooling", "Pooling3D", "Interp", "Resize", "ROIPooling"}
	// rounders have int8 kernels for any ranges.
	rounders = []string{"BinaryOp", "Eltwise", "Softmax", "LayerNorm", "Scale", "PReLU", "Interp", "Resize"}
)

// operands returns the inputs that hold an operator's data, without shapes and axes.
func (o *operation) operands() []int {
	if slices.Contains([]string{"Concat", "Pack", "Identity", "BinaryOp", "Eltwise"}, o.kind) {
		return o.inputs
	}
	return o.inputs[:min(len(o.inputs), 1)]
}

// spreadRanges gives a tensor that has no range that of its neighbour across an operator that keeps ranges.
func (g *network) spreadRanges() {
	keepers := slices.DeleteFunc(slices.Clone(g.ops), func(o *operation) bool {
		return !slices.Contains(movers, o.kind) && !slices.Contains(rangeKeepers, o.kind)
	})
	for _, o := range keepers {
		g.lendRange(o.operands(), o.outputs)
	}
	for _, o := range slices.Backward(keepers) {
		g.lendRange(o.outputs, o.operands())
	}
}

func (g *network) lendRange(from, to []int) {
	if len(from) != 1 {
		return
	}
	lent, ok := g.ranges[from[0]]
	for _, index := range to {
		if _, has := g.ranges[index]; ok && !has {
			g.ranges[index] = lent
		}
	}
}

// findOnlyMoved notes the tensors whose elements are read by nothing but movers.
func (g *network) findOnlyMoved() {
	g.onlyMoved = map[int]bool{}
	for _, o := range g.ops {
		if o.kind == "Shape" || o.kind == "Rank" || o.kind == "Size" {
			continue
		}
		for _, index := range o.inputs {
			soFar, seen := g.onlyMoved[index]
			g.onlyMoved[index] = (soFar || !seen) && slices.Contains(movers, o.kind)
		}
	}
}

// hasRanges reports whether the node's operands and outputs are all floats with ranges.
func (n *node) hasRanges() bool {
	operands := n.op.operands()
	if len(n.scope.ranges) == 0 || len(operands) == 0 || len(n.op.outputs) == 0 {
		return false
	}
	for i := range operands {
		if x := n.optional(i); x == nil || x.DType != tensor.Float32 {
			return false
		}
	}
	return !slices.ContainsFunc(slices.Concat(operands, n.op.outputs), func(index int) bool {
		_, has := n.scope.ranges[index]
		return !has
	})
}

func (n *node) inputRange(i int) int8Range { return n.scope.ranges[n.op.inputs[i]] }
func (n *node) outputRange() int8Range     { return n.scope.ranges[n.op.outputs[0]] }

// keepsSteps reports whether codes mean the same in all the node's operands and outputs.
func (n *node) keepsSteps() bool {
	return !slices.ContainsFunc(slices.Concat(n.op.operands(), n.op.outputs), func(index int) bool {
		return !n.scope.ranges[index].hasStepsOf(n.outputRange())
	})
}

// convertCalibrated converts a node that has ranges, in int8 where MNN computes it so.
func (n *node) convertCalibrated(convert func(*node) []value) []value {
	kind := n.op.kind
	switch {
	case slices.Contains(movers, kind) && n.keepsSteps():
		return n.moveCodes(convert)
	case n.poolsCodes():
		return []value{n.decode(n.poolCodes(n.codes(0)), n.outputRange())}
	case slices.Contains(rounders, kind), kind == "UnaryOp" && n.has("tableInt8"): // the table is the function, rounded
		return []value{n.roundAround(convert)}
	}
	return convert(n)
}

// roundAround computes in floats, from rounded operands to a rounded result.
func (n *node) roundAround(convert func(*node) []value) value {
	for i := range n.op.operands() {
		n.inputs[i].value = n.decode(n.codes(i), n.inputRange(i))
	}
	y := convert(n)[0]
	if y.DType != tensor.Float32 { // a comparison
		return y
	}
	return n.decode(n.encode(y, n.outputRange()), n.outputRange())
}

// moveCodes moves the operands as codes. MNN makes one copy of a run of moves, so only the last rounds floats.
func (n *node) moveCodes(convert func(*node) []value) []value {
	operands := n.inputs[:len(n.op.operands())]
	hasFloats := slices.ContainsFunc(operands, func(t tagged) bool { return n.scope.decoded[t.value].codes == nil })
	if hasFloats && n.scope.onlyMoved[n.op.outputs[0]] {
		return convert(n)
	}
	for i := range operands {
		operands[i].value = n.codes(i)
	}
	return generic.Map(convert(n), func(codes value) value { return n.decode(codes, n.outputRange()) })
}

// decoding is how some floats were made of codes.
type decoding struct {
	codes value
	int8Range
}

// codes returns an input as int8: itself, what it was decoded from, or else its rounding to its range.
func (n *node) codes(i int) value {
	x := n.in(i)
	if x.DType == tensor.Int8 {
		return x
	}
	r, has := n.scope.ranges[n.op.inputs[i]]
	if !has || x.DType != tensor.Float32 {
		refuse(fmt.Errorf("input %d is %v, want int8, or floats with an int8 range", i, x.Type))
	}
	if known := n.scope.decoded[x]; known.hasStepsOf(r) {
		return known.codes
	}
	return n.encode(x, r)
}

// encode rounds floats to the codes of a range.
func (n *node) encode(x value, r int8Range) value {
	if r.lowest > math.MinInt8 || r.highest < math.MaxInt8 {
		x = n.Op(ops.Unary{Fn: ops.Clip, Alpha: (r.lowest - r.zero) * r.scale, Beta: (r.highest - r.zero) * r.scale}, x)
	}
	return n.Op(ops.Quantize{}, x, ops.Scalar(tensor.Float32, r.scale), ops.Scalar(tensor.Int8, r.zero))
}

// decode returns the floats that codes stand for.
func (n *node) decode(codes value, r int8Range) value {
	x := n.Op(ops.Dequantize{}, codes, ops.Scalar(tensor.Float32, r.scale), ops.Scalar(tensor.Int8, r.zero))
	n.scope.decoded[x] = decoding{codes, r}
	return x
}
