package checkpoint

import (
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// widthOf returns the length of the last axis, which the config fixes.
func widthOf(x value) int { return x.Dims[x.Rank()-1].Int() }

// project is a Linear module with no bias.
func (n net) project(name string, x value, outputs int) value {
	n = n.in(name)
	return n.Op(ops.MatMul{TransposeB: true}, x, n.weight("weight", outputs, widthOf(x)))
}

// linear is a Linear module.
func (n net) linear(name string, x value, outputs int) value {
	return n.in(name).Add(n.project(name, x, outputs), n.in(name).weight("bias", outputs))
}

// layerNorm is a LayerNorm module over the last axis.
func (n net) layerNorm(name string, x value, epsilon float64) value {
	n = n.in(name)
	return n.Op(ops.Norm{Axes: 1, Epsilon: epsilon}, x, n.weight("weight", widthOf(x)), n.weight("bias", widthOf(x)))
}

// embedding is an Embedding module. Only the rows that are taken are widened.
func (n net) embedding(name string, ids value, rows, width int) value {
	n = n.in(name)
	return n.Cast(n.Op(ops.Gather{IDs: true}, n.stored("weight", rows, width), ids), tensor.Float32)
}

var activations = map[string]ops.Unary{
	"gelu": {Fn: ops.Gelu}, "gelu_python": {Fn: ops.Gelu},
	"gelu_new": {Fn: ops.GeluTanh}, "gelu_fast": {Fn: ops.GeluTanh}, "gelu_pytorch_tanh": {Fn: ops.GeluTanh},
	"relu": ops.Relu, "silu": {Fn: ops.Silu}, "swish": {Fn: ops.Silu}, "tanh": {Fn: ops.Tanh},
}

// activate applies the function that a setting names.
func (n net) activate(key, otherwise string, x value) value {
	fn, ok := activations[n.text(key, otherwise)]
	if !ok {
		n.refuse(key)
	}
	return n.Op(fn, x)
}

// splitHeads turns [batch, steps, heads·depth] into [batch, heads, steps, depth].
func (n net) splitHeads(x value, heads int) value {
	if widthOf(x)%heads != 0 {
		graph.Failf("a width of %d does not divide into %d heads", widthOf(x), heads)
	}
	return n.Transpose(n.reshapeRows(x, heads, widthOf(x)/heads), 0, 2, 1, 3)
}

// joinHeads undoes splitHeads.
func (n net) joinHeads(x value) value {
	return n.reshapeRows(n.Transpose(x, 0, 2, 1, 3), x.Dims[1].Int()*widthOf(x))
}

// reshapeRows gives other dimensions to what follows the batch and the steps.
func (n net) reshapeRows(x value, dims ...int) value {
	return n.ReshapeTo(x, n.Dims(x, 0, 2), ops.Ints(dims...))
}

// attend is multi-head attention over [batch, steps, width], with a mask to add or none.
func (n net) attend(q, k, v value, heads int, mask ...value) value {
	q, k, v = n.splitHeads(q, heads), n.splitHeads(k, heads), n.splitHeads(v, heads)
	attention := ops.Attention{Scale: 1 / math.Sqrt(float64(widthOf(q)))}
	return n.joinHeads(n.Op(attention, append([]value{q, k, v}, mask...)...))
}

// padding turns an attention_mask into what is added to the scores. It is finite,
// so that a row that is all padding gives no NaN.
func (n net) padding(mask value) value {
	hidden := n.Op(ops.Equal, n.Unsqueeze(mask, 1, 2), ops.Scalar(mask.DType, 0))
	return n.Where(hidden, ops.Scalar(tensor.Float32, -math.MaxFloat32), ops.Scalar(tensor.Float32, 0))
}

// positions returns 0, 1, ... for the steps of [batch, steps, ...].
func (n net) positions(x value) value {
	return n.Op(ops.Range{}, ops.Ints(0), n.Dim(x, 1), ops.Ints(1))
}

// first returns the first step of [batch, steps, width], which stands for them all.
func (n net) first(x value) value { return n.Op(ops.Gather{Axis: 1}, x, ops.Scalar(tensor.Int64, 0)) }
