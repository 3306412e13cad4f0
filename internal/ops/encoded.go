package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Encoding is how constant weights are stored: as floats, or as integer codes that
// stand for (code - zero)·scale.
type Encoding struct {
	DType tensor.DType
	// Block is how many neighbours in a sum share a scale and a zero point. It is 0 for floats.
	Block int
	// Scales and Zeros are constants. They are [outputs, blocks] if the weights have
	// their outputs first, and otherwise [blocks, outputs].
	Scales, Zeros Value
	// Format, if set, says that the weights are bytes, each row of which is an output's blocks with their scales.
	Format quant.Format
}

// IsPlain reports whether the weights are floats that stand for themselves.
func (e Encoding) IsPlain() bool { return e.DType.IsFloat() }

// Arithmetic is the types in which a kernel holds both sides of a product, and its sums.
type Arithmetic struct {
	Input, Weights, Sums tensor.DType
	// Split says that a number is held as the sum of two of its type, which keeps 16 bits of it.
	Split bool
}

// QuantizedInput says that a product is of integers, and exact. Its input is bytes, or
// else floats that go through [DynamicQuantize], whose scale then multiplies the weights'.
type QuantizedInput struct {
	DType tensor.DType
	Zero  int // of bytes
	// NonNegative says that the input is int8 with a zero point of 0, and has no negative code.
	NonNegative bool
	// Offsets are added to the integer sums, one for each output.
	Offsets []int64
}

// EncodedProduct is a MatMul or a Conv by encoded weights, with a float32 result.
// Only the compiler makes one.
type EncodedProduct struct {
	Core    graph.Op
	Weights Encoding
	// Input is nil if the input is plain float32. If it is set, each output's weights are one block.
	Input *QuantizedInput

	// Arithmetic is what the compiler chose. The definition ignores it, and the fields below.
	Arithmetic Arithmetic
	// Rows is how many the input has, or 0 if that varies.
	Rows int
	// FewRows says that the input mostly has so few that reading the weights is the whole cost.
	FewRows bool
	// SharesWeights says that another kind of node reads them too, as it does a tied embedding.
	SharesWeights bool
}

func (o EncodedProduct) Name() string {
	if o.Input != nil {
		return "Quantized" + graph.OpName(o.Core)
	}
	return graph.OpName(o.Core)
}

func (o EncodedProduct) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	needType(r.In[1], o.Weights.DType)
	if format := o.Weights.Format; format != 0 && r.In[1].Ranked {
		stored := r.In[1].Dims
		defer func() { r.In[1].Dims = stored }()
		r.In[1].Dims = decodedDims(format, stored)
	}
	inferAs(r, o.Core, tensor.Float32)
}

func (o EncodedProduct) Expand(b *Builder, in []Value) []Value {
	if o.Input != nil {
		return []Value{o.expandIntegers(b, in[0], in[1])}
	}
	return b.Node(o.Core, in[0], o.decode(b, in[1]))
}

// decode returns the weights as float32.
func (o EncodedProduct) decode(b *Builder, codes Value) Value {
	if o.Weights.Format != 0 {
		return b.Op(DecodeBlocks{o.Weights.Format}, codes)
	}
	w, e := b.Cast(codes, tensor.Float32), o.Weights
	if e.Block == 0 {
		return w
	}
	within := 2 - OutputAxis(o.Core)
	blocks := b.Reshape(w, slices.Insert(MustBeKnown(e.Scales.Type), within, e.Block)...)
	centred := b.Sub(blocks, b.Unsqueeze(e.Zeros, within))
	scaled := b.Mul(centred, b.Unsqueeze(e.Scales, within))
	return b.ReshapeTo(scaled, b.Shape(w))
}

func (o EncodedProduct) expandIntegers(b *Builder, x, w Value) Value {
	outputs := len(o.Input.Offsets)
	scales := b.Reshape(b.Cast(o.Weights.Scales, tensor.Float32), outputs)
	zero := Like(x, float64(o.Input.Zero))
	if x.DType == tensor.Float32 {
		quantized := b.Node(DynamicQuantize{}, x)
		x, zero = quantized[0], quantized[2]
		scales = b.Mul(quantized[1], scales)
	}
	alongOutputs := slices.Repeat([]int{1}, w.Rank())
	alongOutputs[OutputAxis(o.Core)] = outputs
	weightZeros := b.Reshape(b.Cast(o.Weights.Zeros, w.DType), alongOutputs...)
	sums := b.Op(IntegerProduct{o.Core}, x, w, zero, weightZeros)
	sums = b.Add(sums, Filled(tensor.Int32, o.Input.Offsets, outputs))
	return b.Mul(b.Cast(sums, tensor.Float32), scales)
}

// TiedRows looks up rows of a product's weights by their ids, and gives them as float32. The weights are
// floats or in a Format, with their outputs first. Only the compiler makes one.
type TiedRows struct{ Product EncodedProduct }

func (o TiedRows) Infer(r *graph.Rule) {
	Gather{IDs: true}.Infer(r)
	needType(r.In[0], o.Product.Weights.DType)
	r.Out[0].DType = tensor.Float32
	if format := o.Product.Weights.Format; format != 0 && r.Out[0].Ranked {
		r.Shape(0, decodedDims(format, r.Out[0].Dims))
	}
}

func (o TiedRows) Expand(b *Builder, in []Value) []Value {
	return []Value{o.Product.decode(b, b.Op(Gather{IDs: true}, in...))}
}

// OutputAxis returns the axis of a product's weights that its outputs are along.
func OutputAxis(core graph.Op) int {
	switch core := core.(type) {
	case EncodedProduct:
		return OutputAxis(core.Core)
	case MatMul:
		return generic.Pick(core.TransposeB, 0, 1)
	case ConvTranspose:
		return 1
	}
	return 0
}
