package ops

import (
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Chain is element-wise operators that make one pass over memory. Its result
// is that of its last link.
type Chain struct {
	Links []Link
	DType tensor.DType
}

// Link is one operator in a Chain. Its arguments count through the
// chain's inputs, and then on through the results of the links.
type Link struct {
	Op   graph.Op
	Args []int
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
	r.Declare(o.DType)
	broadcastAll(r)
}

func (o Chain) Expand(b *Builder, in []Value) []Value {
	values := in[:len(in):len(in)]
	for _, link := range o.Links {
		values = append(values, b.Op(link.Op, Permute(values, link.Args)...))
	}
	return values[len(values)-1:]
}

// CanLink reports whether a node can be in a Chain: it computes with float32,
// or with the booleans that come of comparing those, or converts between float32
// and fewer bits.
func CanLink(n *graph.Node) bool {
	isFloat := func(v Value) bool { return v.DType == tensor.Float32 }
	switch op := n.Op.(type) {
	case Unary, Where:
		return isFloat(n.Out[0])
	case Binary:
		return isFloat(n.Out[0]) || n.Out[0].DType == tensor.Bool && slices.Contains([]Binary{And, Or, Xor}, op)
	case Compare:
		return isFloat(n.In[0])
	case Cast:
		from := n.In[0].DType
		widens := isFloat(n.Out[0]) && (from == tensor.Bool || IsByte(from) || IsHalf(from))
		return widens || isFloat(n.In[0]) && IsHalf(op.To)
	case Quantize:
		return isFloat(n.In[0]) && IsByte(n.Out[0].DType) && hasOneScale(n)
	case Dequantize:
		return isFloat(n.Out[0]) && IsByte(n.In[0].DType) && IsByte(n.In[2].DType) && hasOneScale(n)
	}
	return false
}

// hasOneScale reports whether a Quantize or a Dequantize has one scale and one zero point.
func hasOneScale(n *graph.Node) bool {
	return n.In[1].Size() == graph.Int(1) && n.In[2].Size() == graph.Int(1)
}

// IsHalf reports whether a type is float16 or bfloat16.
func IsHalf(dtype tensor.DType) bool { return dtype == tensor.Float16 || dtype == tensor.BFloat16 }
