package onnx

import (
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// attending is attention over [batch, heads, steps, depth], in which several
// heads of q may share one of k and v.
type attending struct {
	q, k, v value
	bias    value   // nil, or of rank 4 and added to the scores
	scale   float64 // 0 for one over the root of the depth
	causal  bool    // with the last query at the last key
	// weigh, if set, stands for softmax. It keeps attention from being one step,
	// and takes no account of bias and causal.
	weigh func(scores value) value
}

// attendInGroups copies no head: those of q that share one get an axis of their
// own, along which k and v broadcast.
func (n *node) attendInGroups(a attending) value {
	q, k, v := a.q, a.k, a.v
	scale := a.scale
	if depth := q.Dims[3]; scale == 0 && depth.IsConst() {
		scale = 1 / math.Sqrt(float64(max(depth.Int64(), 1)))
	} else if scale == 0 {
		q = n.overRootOfDepth(q, q)
		scale = 1
	}
	group := func(x value) value { return x }
	ungroup := func(x value) value { return x }
	if !k.Dims[1].Equal(q.Dims[1]) {
		keyHeads := n.Dim(k, 1)
		perGroup := n.Div(n.Dim(q, 1), n.Op(ops.Max, n.Dim(k, 1), ops.Int(1)))
		groups := n.Concat(0, keyHeads, perGroup)
		group = func(x value) value {
			if x.Dims[1] == graph.Int(1) {
				return n.Unsqueeze(x, 1)
			}
			return n.ReshapeTo(x, n.Dim(x, 0), n.Op(ops.Min, groups, n.Dim(x, 1)), n.Dims(x, 2, 4))
		}
		ungroup = func(x value) value { return n.ReshapeTo(x, n.Dims(a.q, 0, 3), n.Dim(x, -1)) }
		q = group(q)
		k = n.Unsqueeze(k, 2)
		v = n.Unsqueeze(v, 2)
	}
	if a.weigh != nil {
		products := n.Op(ops.MatMul{TransposeB: true}, q, k)
		scores := ungroup(n.Scale(products, scale))
		weights := group(a.weigh(scores))
		return ungroup(n.Op(ops.MatMul{}, weights, v))
	}
	in := []value{q, k, v}
	if a.bias != nil {
		in = append(in, group(a.bias))
	}
	y := n.Op(ops.Attention{Scale: scale, Causal: a.causal}, in...)
	return n.ReshapeTo(y, n.Dims(a.q, 0, 3), n.Dim(v, -1))
}

// swapHeads goes between [batch, steps, heads, depth] and [batch, heads, steps, depth].
func (n *node) swapHeads(x value) value { return n.Transpose(x, 0, 2, 1, 3) }

// sumOf adds two terms, either of which may be nil.
func (n *node) sumOf(x, y value) value {
	if x == nil {
		return y
	}
	return n.Plus(x, y)
}
