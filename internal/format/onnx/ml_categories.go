package onnx

import (
	"math"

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
		define("DictVectorizer", 1, func(n *node) value {
			entries := n.Node(ops.Entries{}, n.in(0))
			vocabulary := n.mustTable("string_vocabulary", "int64_vocabulary")
			places := n.Op(ops.NewLookup(vocabulary.Data), entries[0])
			return n.Unsqueeze(n.spreadOut(entries[1], places, vocabulary.Data.Size()), 0)
		}),
		define("ZipMap", 1, func(n *node) value {
			return n.Op(ops.Zip{}, n.mustTable("classlabels_strings", "classlabels_int64s"), n.examples(n.in(0)))
		}),
	)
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
		fallback = ops.Filled(values.DType, []float64{n.float("default_float", float32(math.Copysign(0, -1)))}, 1)
	default:
		fallback = n.Cast(ops.Ints(n.int("default_int64", -1)), values.DType)
	}
	return n.Op(ops.Gather{}, n.Concat(0, values, fallback), n.Op(ops.NewLookup(keys.Data), n.in(0)))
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
		return n.eitherWay(classes, ops.Ints(ops.Sequence(classes.Data.Size())...))
	}
	return n.translate(n.mustTable("keys_strings", "keys_int64s", "keys_floats", "keys_tensor"),
		n.mustTable("values_strings", "values_int64s", "values_floats", "values_tensor"))
}

// spreadOut puts values at their places along a last axis of zeros. Those whose
// place is its length are dropped.
func (n *node) spreadOut(values, places value, length int) value {
	zeros := n.expand(zero(values.DType), n.Dims(places, 0, -1), ops.Ints(length+1))
	return n.Slice(n.Op(ops.ScatterElements{Axis: -1}, zeros, places, values), -1, 0, length)
}

func encodeOneHot(n *node) value {
	x := n.in(0)
	categories := n.mustTable("cats_strings", "cats_int64s")
	if x.DType != tensor.String {
		x = n.int64s(x)
	}
	lookup := ops.NewLookup(categories.Data)
	lookup.Strict = n.int("zeros", 1) == 0
	places := n.Unsqueeze(n.Op(lookup, x), -1)
	return n.spreadOut(n.expand(ops.Scalar(tensor.Float32, 1), n.Shape(places)), places, categories.Data.Size())
}

func castMap(n *node) value {
	entries := n.Node(ops.Entries{}, n.in(0))
	to := choice(n, "cast_to", "TO_FLOAT", map[string]tensor.DType{
		"TO_FLOAT": tensor.Float32, "TO_INT64": tensor.Int64, "TO_STRING": tensor.String,
	})
	keys, values := entries[0], n.Cast(entries[1], to)
	if choice(n, "map_form", "DENSE", map[string]bool{"DENSE": true, "SPARSE": false}) {
		order := n.Node(ops.TopK{Least: true}, keys, n.Shape(keys))[1]
		return n.Unsqueeze(n.Op(ops.Gather{}, values, order), 0)
	}
	length := 1
	if n.has("max_map") {
		length = n.count("max_map")
	}
	// A negative key is sent out of range, and not counted from the end.
	places := n.Where(n.Op(ops.Less, keys, ops.Like(keys, 0)), n.Sub(keys, ops.Like(keys, float64(length+1))), n.Op(ops.Min, keys, ops.Like(keys, float64(length))))
	return n.Unsqueeze(n.spreadOut(values, places, length), 0)
}
