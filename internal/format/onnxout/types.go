package onnxout

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// widened returns a node computed in a wider type, if ONNX does not define its
// operator for the type that it has.
func (n *node) widened(op graph.Op) []value {
	if len(n.in) == 0 || n.in[len(n.in)-1].Kind != graph.Tensor || n.in[0].Kind != graph.Tensor {
		return nil
	}
	first := generic.Pick(op == graph.Op(ops.Where{}), 1, 0)
	from := n.in[first].DType
	to := carrier(op, from)
	if to == from {
		return nil
	}
	in := slices.Clone(n.in)
	for i := first; i < len(in); i++ {
		if in[i].DType == from {
			in[i] = n.Cast(in[i], to)
		}
	}
	out := n.Node(op, in...)
	for i, v := range out {
		out[i] = n.Cast(v, n.out[i].DType)
	}
	return out
}

// carrier returns the type in which ONNX can apply op to elements of some type.
func carrier(op graph.Op, dtype tensor.DType) tensor.DType {
	whole := dtype.IsInteger() || dtype == tensor.Bool
	// exact holds every value, in a type that all arithmetic is defined for.
	exact := dtype
	switch {
	case whole && dtype.Bits() < 32:
		exact = tensor.Int32
	case dtype == tensor.BFloat16 || graph.IsNarrow(dtype):
		exact = tensor.Float32
	}
	floats := exact
	if whole {
		floats = generic.Pick(dtype.Bits() < 32, tensor.Float32, tensor.Float64)
	}
	switch op := op.(type) {
	case ops.Unary:
		switch {
		case !whole || op.Fn > ops.Round:
			return floats
		case dtype.IsUnsigned() && op.Fn == ops.Neg:
			return tensor.Int64
		}
		return generic.Pick(dtype == tensor.Bool, exact, dtype)
	case ops.Binary:
		switch {
		case op >= ops.ShiftLeft:
			return dtype
		case op == ops.Pow && dtype.IsUnsigned():
			return tensor.Int64
		case op >= ops.And || dtype.IsInteger() && op < ops.Pow:
			return dtype
		}
		return exact
	case ops.Compare:
		return generic.Pick(dtype == tensor.Bool && op < ops.Less, dtype, exact)
	case ops.Where:
		return generic.Pick(dtype == tensor.Uint8, dtype, exact)
	case ops.Reduce, ops.CumSum, ops.ArgMax, ops.TopK, ops.MatMul, ops.Softmax, ops.Norm, ops.Recurrent, ops.Fourier:
		return exact
	case ops.Range:
		if dtype.IsUnsigned() {
			return tensor.Int64
		}
		return generic.Pick(dtype == tensor.Float16, tensor.Float32, exact)
	case planar:
		pool, pools := op.Op.(ops.Pool)
		maxPoolsBytes := pools && pool.Fn == ops.Maximum && ops.IsByte(dtype)
		if _, exactly := op.Op.(ops.IntegerProduct); exactly || maxPoolsBytes {
			return dtype
		}
		return floats
	case ops.Gather, ops.GatherElements, ops.GatherND, ops.ScatterElements, ops.ScatterND,
		ops.Slice, ops.Split, ops.Concat, ops.Expand, ops.Tile:
		return generic.Pick(graph.IsNarrow(dtype), exact, dtype)
	}
	return dtype
}
