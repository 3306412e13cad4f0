package paddle

import (
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// A tensor array is a sequence.
func init() {
	defineForModels("lod_array_length", "X -> Out", func(n *node) value { return n.Op(ops.Length{}, n.in("X")) })
	defineForModels("read_from_array", "X I -> Out", func(n *node) value { return n.item(n.in("X"), n.in("I")) })
	defineForModels("write_to_array", "Array X I -> Out", writeToArray)
	defineForModels("tensor_array_to_tensor", "X -> Out OutIndex~", joinArray,
		attr("axis", 0), attr("use_stack", false))
}

func (n *node) item(array, position value) value {
	if array.Kind != graph.Sequence {
		graph.Failf("want a tensor array, got %v", array.Type)
	}
	return n.Op(ops.ItemAt{Item: *array.Item}, array, position)
}

// writeToArray replaces an item, or adds one just past the end.
func writeToArray(n *node) value {
	array := n.in("Array")
	x := n.in("X")
	index := n.in("I")
	position := n.Cast(n.Reshape(index), tensor.Int64)
	if _, isLength := graph.Producer[ops.Length](index); isLength && index.Node.In[0] == array {
		return n.Op(ops.Splice{}, array, position, x)
	}
	remove := func(c *format.Closure) []value {
		return []value{n.Op(ops.Splice{}, c.Capture(array), c.Capture(position))}
	}
	replaces := n.Op(ops.Less, position, n.Op(ops.Length{}, array))
	shorter := format.Choose(n.Builder, replaces, remove, giving(array))
	return n.Op(ops.Splice{}, shorter[0], position, x)
}

func joinArray(n *node) value {
	array, axis := n.in("X"), n.int("axis")
	part := func(array, position value) value {
		if n.flag("use_stack") {
			return n.Unsqueeze(n.item(array, position), axis)
		}
		return n.item(array, position)
	}
	first := part(array, ops.Int(0))
	trips := n.Sub(n.Op(ops.Length{}, array), ops.Int(1))
	appendNext := func(c *format.Closure, trip, going value, carried []value) []value {
		next := part(c.Capture(array), n.Add(trip, ops.Int(1)))
		return []value{going, n.Concat(axis, carried[0], next)}
	}
	return format.Loop(n.Builder, trips, ops.Scalar(tensor.Bool, 1), []value{first}, appendNext)[0]
}
