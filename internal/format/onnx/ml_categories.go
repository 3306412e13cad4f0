package onnx

import (
	"math"

	"github.com/skiff/skiff/internal/format/formula"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("ai.onnx.ml",
		define("CategoryMapper", 1, func(n *node) value {
			return n.eitherWay(n.mustTable("cats_strings"), n.mustTable("cats_int64s"))
		}),
		define("LabelEncoder", 1, encodeLabels),
		define("OneHotEncoder", 1, encodeOneHot),
		define("CastMap", 1, castMap),
		define("DictVectorizer", 1, vectorizeMap),
		define("ZipMap", 1, zipMap),
	)
}

func vectorizeMap(n *node) value {
	entries := n.Node(ops.Entries{}, n.in(0))
	vocabulary := n.mustTable("string_vocabulary", "int64_vocabulary")
	positions := n.Op(ops.NewLookup(vocabulary.Data), entries[0])
	row := n.spreadOut(entries[1], positions, vocabulary.Data.Size())
	return n.Unsqueeze(row, 0)
}

func zipMap(n *node) value {
	labels := n.mustTable("classlabels_strings", "classlabels_int64s")
	return n.Op(ops.Zip{}, labels, n.examples(n.in(0)))
}

// translate gives the value for each element of the input, or else the node's
// default.
func (n *node) translate(keys, values value) value {
	if keys.Size() != values.Size() {
		graph.Failf("there are %v keys and %v values", keys.Size(), values.Size())
	}
	fallback := n.table("default_tensor")
	switch {
	case fallback != nil:
		fallback = n.Reshape(fallback, 1)
	case values.DType == tensor.String:
		fallback = listOf([]string{"_Unused"})
		if a := n.find("default_string"); a != nil {
			fallback = listOf([]string{a.String})
		}
	case values.DType.IsFloat():
		negativeZero := float32(math.Copysign(0, -1))
		fallback = ops.Filled(values.DType, []float64{n.float("default_float", negativeZero)}, 1)
	default:
		fallback = n.Cast(ops.Ints(n.int("default_int64", -1)), values.DType)
	}
	withFallback := n.Concat(0, values, fallback)
	positions := n.Op(ops.NewLookup(keys.Data), n.in(0))
	return n.take(withFallback, positions)
}

// eitherWay translates strings to numbers, and numbers to strings.
func (n *node) eitherWay(texts, numbers value) value {
	if n.in(0).DType == tensor.String {
		return n.translate(texts, numbers)
	}
	return n.translate(numbers, texts)
}

func encodeLabels(n *node) value {
	if n.opset < 2 {
		classes := n.mustTable("classes_strings")
		numbers := ops.Sequence(classes.Data.Size())
		return n.eitherWay(classes, ops.Ints(numbers...))
	}
	keys := n.mustTable("keys_strings", "keys_int64s", "keys_floats", "keys_tensor")
	values := n.mustTable("values_strings", "values_int64s", "values_floats", "values_tensor")
	return n.translate(keys, values)
}

// spreadOut puts values at their positions along a last axis of zeros. Those whose
// position is its length are dropped.
func (n *node) spreadOut(values, positions value, length int) value {
	zeros := n.expand(ops.Zero(values.DType), n.Dims(positions, 0, -1), ops.Ints(length+1))
	filled := n.Op(ops.ScatterElements{Axis: -1}, zeros, positions, values)
	return n.Slice(filled, -1, 0, length)
}

func encodeOneHot(n *node) value {
	x := n.in(0)
	categories := n.mustTable("cats_strings", "cats_int64s")
	if x.DType != tensor.String {
		x = n.int64s(x)
	}
	lookup := ops.NewLookup(categories.Data)
	lookup.Strict = n.int("zeros", 1) == 0
	positions := n.Unsqueeze(n.Op(lookup, x), -1)
	ones := n.expand(ops.Scalar(tensor.Float32, 1), n.Shape(positions))
	return n.spreadOut(ones, positions, categories.Data.Size())
}

func castMap(n *node) value {
	entries := n.Node(ops.Entries{}, n.in(0))
	to := choice(n, "cast_to", "TO_FLOAT", map[string]tensor.DType{
		"TO_FLOAT": tensor.Float32, "TO_INT64": tensor.Int64, "TO_STRING": tensor.String,
	})
	keys := entries[0]
	values := n.Cast(entries[1], to)
	if choice(n, "map_form", "DENSE", map[string]bool{"DENSE": true, "SPARSE": false}) {
		return n.Unsqueeze(n.take(values, formula.Order(&n.Builder, keys)), 0)
	}
	length := 1
	if n.has("max_map") {
		length = n.count("max_map")
	}
	// A negative key is sent out of range, and not counted from the end.
	negative := n.Op(ops.Less, keys, ops.Like(keys, 0))
	outOfRange := n.Sub(keys, ops.Like(keys, float64(length+1)))
	capped := n.Op(ops.Min, keys, ops.Like(keys, float64(length)))
	positions := n.Where(negative, outOfRange, capped)
	return n.Unsqueeze(n.spreadOut(values, positions, length), 0)
}
