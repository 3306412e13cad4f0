package onnx

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("ai.onnx.ml",
		define("ArrayFeatureExtractor", 1, extractFeatures),
		define("Binarizer", 1, binarize),
		define("FeatureVectorizer", 1, joinFeatures),
		define("Imputer", 1, impute),
		define("Normalizer", 1, normalizeRows),
		define("Scaler", 1, scaleFeatures),
	)
}

// table returns the first of some attributes that holds a list or a tensor with
// any elements, as a list; or nil.
func (n *node) table(names ...string) value {
	for _, name := range names {
		switch a := n.find(name); {
		case a == nil:
		case len(a.Ints) > 0:
			return listOf(a.Ints)
		case len(a.Floats) > 0:
			return listOf(a.Floats)
		case len(a.Strings) > 0:
			return listOf(a.Strings)
		case a.Kind == onnxpb.AttrTensor:
			elements := *n.scope.dense(a.Tensor).Constant.Load(n.scope.budget)
			if elements.Size() > 0 {
				elements.Dims = []int{elements.Size()}
				return graph.Const(&elements)
			}
		}
	}
	return nil
}

// mustTable is table for one that is required.
func (n *node) mustTable(names ...string) value {
	list := n.table(names...)
	if list == nil {
		graph.Failf("attribute %q is missing or empty", names[0])
	}
	return list
}

// fractional returns integers as float64, and narrow floats as float32.
func (n *node) fractional(x value) value {
	if x.DType.IsFloat() {
		return n.widen(x)
	}
	return n.Cast(x, tensor.Float64)
}

// examples returns a matrix with a row of features for each example. A list is
// one example.
func (n *node) examples(x value) value {
	switch x.Rank() {
	case 2:
		return x
	case 0, 1:
		return n.Reshape(x, 1, -1)
	case -1:
		hasRows := n.Op(ops.Less, ops.Int(1), n.rank(x))
		newAxes := n.Where(hasRows, ops.Ints(0), ops.Ints(1))
		x = n.ReshapeTo(x, n.expand(ops.Ints(1), newAxes), n.Shape(x))
	}
	return n.Op(ops.Flatten{Axis: 1}, x)
}

// perFeature returns an attribute that has one number, or one for each position
// along the last axis of x.
func (n *node) perFeature(list, x value) value {
	list = n.Cast(list, x.DType)
	if list.Size() == graph.Int(1) {
		return n.scalar(list)
	}
	return n.ReshapeTo(list, n.Dim(x, -1)) // fails where a sum would broadcast x
}

func binarize(n *node) value {
	x := n.fractional(n.in(0))
	threshold := ops.Like(x, n.float("threshold", 0))
	return n.Cast(n.Op(ops.Less, threshold, x), n.in(0).DType)
}

func extractFeatures(n *node) value {
	y := n.Op(ops.Gather{Axis: -1}, n.in(0), n.list(n.in(1)))
	return n.Op(ops.Expand{}, y, ops.Ints(1, 1)) // a list gives one row
}

func joinFeatures(n *node) value {
	widths := n.ints("inputdimensions")
	parts := n.rest(0)
	if len(widths) != len(parts) || slices.ContainsFunc(widths, func(width int) bool { return width < 0 }) {
		graph.Failf("inputdimensions is %v, want a width for each of the %d inputs", widths, len(parts))
	}
	for i, x := range parts {
		x = n.Slice(n.Cast(n.examples(x), tensor.Float32), 1, 0, widths[i])
		missing := n.Sub(ops.Ints(widths[i]), n.Dim(x, 1))
		zeros := n.expand(ops.Like(x, 0), n.Dim(x, 0), missing)
		parts[i] = n.Concat(1, x, zeros)
	}
	return n.Concat(1, parts...)
}

func impute(n *node) value {
	x := n.in(0)
	marker := n.float("replaced_value_float", 0)
	var missing value
	switch {
	case !x.DType.IsFloat():
		missing = n.Op(ops.Equal, n.int64s(x), ops.Int(n.int("replaced_value_int64", 0)))
	case math.IsNaN(marker):
		missing = n.Op(ops.NotEqual, x, x)
	default:
		missing = n.Op(ops.Equal, x, ops.Like(x, marker))
	}
	attribute := generic.Pick(x.DType.IsFloat(), "imputed_value_floats", "imputed_value_int64s")
	imputed := n.perFeature(n.mustTable(attribute), x)
	return n.Where(missing, imputed, x)
}

func normalizeRows(n *node) value {
	x := n.Cast(n.in(0), tensor.Float32)
	greatest := n.Reduce(ops.Maximum, x, -1)
	l1 := n.Reduce(ops.Sum, n.Apply(ops.Abs, x), -1)
	squares := n.Reduce(ops.Sum, n.Apply(ops.Square, x), -1)
	l2 := n.Apply(ops.Sqrt, squares)
	norm := choice(n, "norm", "MAX", map[string]value{"MAX": greatest, "L1": l1, "L2": l2})
	return n.Div(x, n.oneIfZero(norm))
}

func scaleFeatures(n *node) value {
	x := n.fractional(n.in(0))
	if offset := n.table("offset"); offset != nil {
		x = n.Sub(x, n.perFeature(offset, x))
	}
	if scale := n.table("scale"); scale != nil {
		x = n.Mul(x, n.perFeature(scale, x))
	}
	return n.Cast(x, tensor.Float32)
}
