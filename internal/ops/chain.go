package ops

import (
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Chain is element-wise operators that make one pass over memory. Its result
// is that of its last link.
type Chain struct{ Links []Link }

// Link is one operator in a Chain. Its arguments count through the
// chain's inputs, and then on through the results of the links.
type Link struct {
	Op   graph.Op
	Args []int
	// DType is that of its result.
	DType tensor.DType
}

func (o Chain) Name() string {
	names := make([]string, len(o.Links))
	for i, link := range o.Links {
		names[i] = graph.OpName(link.Op)
	}
	return strings.Join(names, "+")
}

func (Chain) elementwise() {}

func (o Chain) Infer(r *graph.Rule) {
	r.Tensors(1, -1)
	r.Declare(o.Links[len(o.Links)-1].DType)
	broadcastAll(r)
}

func (o Chain) Expand(b *Builder, in []Value) []Value {
	values := in[:len(in):len(in)]
	for _, link := range o.Links {
		values = append(values, b.Op(link.Op, Permute(values, link.Args)...))
	}
	return values[len(values)-1:]
}

// CanLink reports whether a node can be in a Chain. Of 16-bit floats it takes only the conversions to and from float32.
func CanLink(n *graph.Node) bool {
	isFloat := func(v Value) bool { return v.DType == tensor.Float32 }
	isNative := func(v Value) bool { return graph.IsReal(v.DType) && !IsHalf(v.DType) }
	if len(n.In) == 0 || len(n.Out) != 1 {
		return false
	}
	x, y := n.In[0], n.Out[0]
	switch op := n.Op.(type) {
	case Unary:
		return isNative(x) && (x.DType.IsFloat() || x.DType.IsInteger() && slices.Contains(ofIntegers, op.Fn))
	case Binary:
		return isNative(x) && (x.DType != tensor.Bool || slices.Contains(ofBooleans, op))
	case FloorDiv:
		return isNative(x) && x.DType.IsInteger()
	case Compare:
		return isNative(x)
	case Where:
		return isNative(y)
	case Cast:
		convertsHalves := IsHalf(x.DType) && isFloat(y) || isFloat(x) && IsHalf(y.DType)
		return convertsHalves || isNative(x) && isNative(y) && (!op.Saturate || !y.DType.IsInteger())
	case Quantize:
		return isFloat(n.In[0]) && IsByte(n.Out[0].DType) && hasOneScale(n)
	case Dequantize:
		return isFloat(n.Out[0]) && IsByte(n.In[0].DType) && IsByte(n.In[2].DType) && hasOneScale(n)
	}
	return false
}

// These are the functions that chains have for integers and for booleans.
var (
	ofIntegers = []Function{Neg, Abs, Sign, Square}
	ofBooleans = []Binary{And, Or, Xor, Max, Min, Mul}
)

// hasOneScale reports whether a Quantize or a Dequantize has one scale and one zero point.
func hasOneScale(n *graph.Node) bool {
	return n.In[1].Size() == graph.Int(1) && n.In[2].Size() == graph.Int(1)
}

// IsHalf reports whether a type is float16 or bfloat16.
func IsHalf(dtype tensor.DType) bool { return dtype == tensor.Float16 || dtype == tensor.BFloat16 }
