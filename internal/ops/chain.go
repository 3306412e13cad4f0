package ops

import (
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Chain is element-wise operators that make one pass over memory. Its result,
// a float32, is that of its last link.
type Chain struct{ Links []Link }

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

func (Chain) Infer(r *graph.Rule) {
	r.Tensors(1, -1)
	r.Declare(tensor.Float32)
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
// or with the booleans that come of comparing those.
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
		return isFloat(n.Out[0]) && n.In[0].DType == tensor.Bool
	}
	return false
}
