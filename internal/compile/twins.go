package compile

import (
	"hash/maphash"
	"reflect"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// twins finds nodes that apply one operator to the same values.
type twins struct {
	seed  maphash.Seed
	nodes map[uint64][]*graph.Node
}

func newTwins() twins { return twins{seed: maphash.MakeSeed(), nodes: map[uint64][]*graph.Node{}} }

// maxTwins bounds the search among nodes that differ in their attributes alone.
const maxTwins = 16

// first returns the earliest twin of n, which may be n.
func (t twins) first(n *graph.Node) *graph.Node {
	switch n.Op.(type) {
	case ops.Opaque, ops.Nested:
		return n
	}
	var h maphash.Hash
	h.SetSeed(t.seed)
	h.WriteString(graph.OpName(n.Op))
	for _, v := range n.In {
		maphash.WriteComparable(&h, v)
	}
	if op, ok := n.Op.(ops.Formula); ok {
		h.WriteString(graph.FormatDims(op.Elems))
	}
	others := t.nodes[h.Sum64()]
	for _, other := range others {
		if slices.Equal(other.In, n.In) && sameOp(other.Op, n.Op) {
			return other
		}
	}
	if len(others) < maxTwins {
		t.nodes[h.Sum64()] = append(others, n)
	}
	return n
}

func sameOp(a, b graph.Op) bool {
	x, isFormula := a.(ops.Formula)
	if y, ok := b.(ops.Formula); isFormula && ok {
		sameType := x.DType == y.DType && x.Scalar == y.Scalar
		return sameType && graph.EqualDims(x.Elems, y.Elems) && slices.Equal(x.Sources, y.Sources)
	}
	return reflect.DeepEqual(a, b)
}
