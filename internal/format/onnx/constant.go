package onnx

import (
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("",
		define("Constant", 1, constant),
		define("ConstantOfShape", 9, constantOfShape),
		define("Range", 11, direct(ops.Range{}, 3)),
		define("EyeLike", 9, eyeLike),
	)
}

func eyeLike(n *node) value {
	x := n.Ranked(n.in(0), 2)
	onDiagonal := n.Op(ops.Equal, n.diagonals(x), ops.Int(n.int("k", 0)))
	return n.Cast(onDiagonal, n.dtype("dtype", x.DType))
}

func constant(n *node) value {
	for _, name := range []string{
		"value", "sparse_value",
		"value_int", "value_ints", "value_float", "value_floats", "value_string", "value_strings",
	} {
		switch a := n.find(name); {
		case a == nil:
		case a.Kind == onnxpb.AttrTensor:
			return n.scope.dense(a.Tensor)
		case a.Kind == onnxpb.AttrSparseTensor:
			return n.scope.sparse(a.SparseTensor)
		case a.Kind == onnxpb.AttrInt:
			return constantOf(tensor.Scalar(a.Int), nil)
		case a.Kind == onnxpb.AttrFloat:
			return constantOf(tensor.Scalar(a.Float), nil)
		case a.Kind == onnxpb.AttrString:
			return constantOf(tensor.Scalar(a.String), nil)
		case a.Kind == onnxpb.AttrInts:
			return listOf(a.Ints)
		case a.Kind == onnxpb.AttrFloats:
			return listOf(a.Floats)
		case a.Kind == onnxpb.AttrStrings:
			return listOf(a.Strings)
		}
	}
	graph.Failf("it has no value")
	return nil
}

func listOf[T tensor.Element](elements []T) value {
	return graph.Const(graph.ArrayOf(elements, len(elements)))
}

func constantOfShape(n *node) value {
	fill := ops.Zero(tensor.Float32)
	if a := n.attribute("value", onnxpb.AttrTensor); a != nil {
		fill = n.scalar(n.scope.dense(a.Tensor))
	}
	return n.Op(ops.Expand{}, fill, n.in(0))
}
