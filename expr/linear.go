package expr

import (
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// MatMul multiplies the matrices in the last two axes, and broadcasts the others.
// A vector is one row on the left, and one column on the right.
func MatMul(a, b *Var) *Var {
	o := operation{name: "MatMul", op: ops.MatMul{}, in: []*Var{a, b}}
	return o.along(-1).keepingAxes().result()
}

// Einsum evaluates an equation such as "bij,bjk->bik", as NumPy does. The operands
// are contracted from left to right.
func Einsum(equation string, operands ...*Var) *Var {
	contract := func(b *ops.Builder, in []value) value { return b.Einsum(equation, in...) }
	return compose("Einsum", contract, operands...).result()
}

// AttentionOptions are the settings of [Attention]. The zero value is the usual.
type AttentionOptions struct {
	// Mask broadcasts to [..., queries, keys]. Booleans say which keys a query
	// sees, and floats are added to the scores.
	Mask *Var
	// Causal hides from each query the keys after it, where the last query
	// stands at the last key.
	Causal bool
	// Scale multiplies the scores. Zero means one over the square root of the depth.
	Scale float64
}

// Attention returns softmax(q·kᵀ·scale + mask)·v, for q [..., queries, depth],
// k [..., keys, depth] and v [..., keys, width]. A query that sees no key gives zeros.
func Attention(q, k, v *Var, options AttentionOptions) *Var {
	operands := []*Var{q, k, v}
	if options.Mask != nil {
		operands = append(operands, options.Mask)
	}
	return compose("Attention", func(b *ops.Builder, in []value) value {
		q := in[0]
		mayHideAll := options.Mask != nil || options.Causal
		op := ops.Attention{Scale: options.Scale, Causal: options.Causal, ZeroNaN: mayHideAll}
		depth := q.Dims[graph.Axis(-1, rankOf(q))]
		if op.Scale == 0 && depth.IsConst() {
			length := max(depth.Int(), 1)
			op.Scale = 1 / math.Sqrt(float64(length))
		} else if op.Scale == 0 {
			op.Scale = 1
			length := b.Cast(b.Dim(q, -1), q.DType)
			q = b.Div(q, b.Apply(ops.Sqrt, length))
		}
		all := []value{q, in[1], in[2]}
		if len(in) > 3 && in[3].DType == tensor.Bool {
			return b.Op(op, append(all, b.Hiding(in[3], q.DType))...)
		}
		return b.Op(op, append(all, in[3:]...)...)
	}, operands...).result()
}
