package ops

import (
	"cmp"
	"strings"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Fused is a MatMul or a convolution with its epilogue:
// Activation(Core(x·gate, w) + bias + residual). The inputs are x, w, and those
// of bias, residual, gate and addend that it has.
type Fused struct {
	Core       graph.Op
	Bias       bool // one number for each position along the last axis
	Residual   bool // with the result's size and last axis
	Gate       bool // [batch, 1..., channels], as in squeeze-and-excite
	Activation Unary
	// Then follows the activation. It is an Affine, or nothing.
	Then Unary
	// Output, if it has a type, quantises the result.
	Output Quantization
	// Sum, if its Output has a type, then adds other bytes. A step with a gate has none.
	Sum QuantizedSum
}

// QuantizedSum adds two tensors of codes, each times its own scale, and rounds the sum to codes again.
type QuantizedSum struct {
	Scale          float64      // of the result that it follows
	Addend, Output Quantization // the output's scale is 1
}

func (s QuantizedSum) isSet() bool { return s.Output.DType != tensor.Invalid }

// OnlyRounds reports whether the results are at most clamped before they are quantised, with a scale of 1.
func (o Fused) OnlyRounds() bool {
	return o.Output.Scale == 1 && o.Then.Fn == Same && (o.Activation.Fn == Same || o.Activation.Fn == Clip)
}

// Quantization is a scale and a zero point for a whole tensor.
type Quantization struct {
	DType       tensor.DType
	Scale, Zero float64
}

// Operands are the inputs of a Fused by role. The optional ones may be zero.
type Operands[T any] struct{ X, W, Bias, Residual, Gate, Addend T }

// OperandsOf sorts a list that has an entry for each input of o.
func OperandsOf[T any](o Fused, in []T) Operands[T] {
	operands, rest := Operands[T]{X: in[0], W: in[1]}, in[2:]
	if o.Bias {
		operands.Bias, rest = rest[0], rest[1:]
	}
	if o.Residual {
		operands.Residual, rest = rest[0], rest[1:]
	}
	if o.Gate {
		operands.Gate, rest = rest[0], rest[1:]
	}
	if o.Sum.isSet() {
		operands.Addend = rest[0]
	}
	return operands
}

// Fuse applies op to whichever operands are given, and sets its flags to match.
func (b *Builder) Fuse(op Fused, in Operands[Value]) Value {
	list := []Value{in.X, in.W}
	for _, v := range []Value{in.Bias, in.Residual, in.Gate, in.Addend} {
		if v != nil {
			list = append(list, v)
		}
	}
	if len(list) == 2 && op.Activation == (Unary{}) && op.Output == (Quantization{}) {
		return b.Op(op.Core, list...)
	}
	op.Bias = in.Bias != nil
	op.Residual = in.Residual != nil
	op.Gate = in.Gate != nil
	return b.Op(op, list...)
}

// AsFused returns a MatMul, a convolution or a Fused as a Fused.
func AsFused(op graph.Op) (Fused, bool) {
	switch op := op.(type) {
	case Fused:
		return op, true
	case MatMul, Conv, ConvTranspose, EncodedProduct:
		return Fused{Core: op}, true
	}
	return Fused{}, false
}

func (o Fused) Name() string {
	var parts []string
	add := func(has bool, name string) {
		if has {
			parts = append(parts, name)
		}
	}
	add(o.Gate, "Gate")
	add(true, graph.OpName(o.Core))
	add(o.Bias, "Bias")
	add(o.Residual, "Residual")
	add(o.Activation.Fn != Same, o.Activation.Name())
	add(o.Then.Fn != Same, "Affine")
	add(o.Output.DType != tensor.Invalid, "Quantize")
	add(o.Sum.isSet(), "Add")
	return strings.Join(parts, "+")
}

func (o Fused) Infer(r *graph.Rule) {
	inputs := 2 + countTrue(o.Bias, o.Residual, o.Gate, o.Sum.isSet())
	r.Tensors(inputs, inputs)
	o.inferCore(r)
	r.Out[0].DType = cmp.Or(o.Sum.Output.DType, o.Output.DType, r.Out[0].DType)
	if !r.Out[0].Ranked {
		return
	}
	in := OperandsOf(o, r.In)
	x, y := in.X.Dims, r.Out[0].Dims
	if o.Bias {
		agree(in.Bias.Size(), y[graph.Axis(-1, len(y))], "the lengths of the bias and the result")
	}
	if o.Residual {
		agree(in.Residual.Size(), graph.Product(y), "the sizes of the residual and the result")
	}
	if o.Sum.isSet() {
		needType(in.Addend, o.Sum.Addend.DType)
		agree(in.Addend.Size(), graph.Product(y), "the sizes of the addend and the result")
	}
	if o.Gate {
		agree(in.Gate.Size(), x[0].Mul(x[len(x)-1]), "the sizes of the gate and the channels")
	}
}

func (o Fused) inferCore(r *graph.Rule) {
	all := r.In
	defer func() { r.In = all }()
	r.In = all[:2]
	o.Core.Infer(r)
}

// countTrue counts the optional inputs that an operator has.
func countTrue(flags ...bool) (count int) {
	for _, set := range flags {
		if set {
			count++
		}
	}
	return count
}

func (o Fused) Expand(b *Builder, list []Value) []Value {
	in := OperandsOf(o, list)
	if o.Gate {
		in.X = b.Mul(in.X, in.Gate)
	}
	y := b.Op(o.Core, in.X, in.W)
	if o.Bias {
		y = b.Add(y, in.Bias)
	}
	if o.Residual {
		y = b.Add(y, b.Op(Reshape{}, in.Residual, b.Shape(y)))
	}
	y = b.Op(o.Then, b.Op(o.Activation, y))
	if o.Output.DType != tensor.Invalid {
		y = o.Output.apply(b, Quantize{}, y)
	}
	if o.Sum.isSet() {
		own := Quantization{DType: o.Output.DType, Scale: o.Sum.Scale, Zero: o.Output.Zero}
		addend := o.Sum.Addend.apply(b, Dequantize{}, b.Op(Reshape{}, in.Addend, b.Shape(y)))
		y = o.Sum.Output.apply(b, Quantize{}, b.Add(own.apply(b, Dequantize{}, y), addend))
	}
	return []Value{y}
}

// apply quantises or dequantises x.
func (q Quantization) apply(b *Builder, op graph.Op, x Value) Value {
	return b.Op(op, x, Scalar(tensor.Float32, q.Scale), Scalar(q.DType, q.Zero))
}
