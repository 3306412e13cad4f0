package onnxout

import (
	"reflect"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func rankOf(x value) int {
	if !x.Ranked {
		graph.Failf("the rank of an input is not known before the run")
	}
	return x.Rank()
}

func just(v value) []value { return []value{v} }

// repeated returns a list that has one number so many times.
func repeated(number, count int) value { return ops.Ints(slices.Repeat([]int{number}, count)...) }

// filled returns a tensor of one number, with the element type of another.
func (n *node) filled(like value, number float64, shape value) value {
	return n.Op(ops.Expand{}, ops.Like(like, number), shape)
}

func (n *node) isNegative(x value) value { return n.Op(ops.Less, x, ops.Like(x, 0)) }

// original looks through reshapes to the first value that has the elements of v.
func original(v value) value {
	for {
		if _, relabels := graph.Producer[ops.Relabeling](v); !relabels {
			return v
		}
		v = v.Node.In[0]
	}
}

// scalar returns a tensor of one element with rank 0.
func (n *node) scalar(x value) value {
	if source := original(x); x.Rank() == 0 || source.Rank() == 0 {
		return generic.Pick(x.Rank() == 0, x, source)
	}
	return n.Reshape(original(x))
}

// list returns the elements of x with rank 1.
func (n *node) list(x value) value {
	if source := original(x); x.Rank() == 1 || source.Rank() == 1 {
		return generic.Pick(x.Rank() == 1, x, source)
	}
	return n.Reshape(original(x), -1)
}

// int64s returns a list of integers of any type as ONNX wants it.
func (n *node) int64s(x value) value {
	if numbers, known := x.Ints(); known {
		return ops.Ints(numbers...)
	}
	return n.Cast(n.list(x), tensor.Int64)
}

// indices returns integers as one of the two types that ONNX indexes with.
func (n *node) indices(x value) value {
	return n.Cast(x, generic.Pick(x.DType == tensor.Int32, tensor.Int32, tensor.Int64))
}

// inner returns the inputs of the T that makes v, unless others read v too.
func inner[T graph.Op](n *node, v value) (op T, in []value) {
	if op, ok := graph.Producer[T](v); ok && len(n.users[v]) <= 1 {
		return op, v.Node.In
	}
	return op, nil
}

// operands returns the inputs of the node that makes v, if its operator is op.
func operands(v value, op graph.Op) []value {
	if v.Node != nil && reflect.DeepEqual(v.Node.Op, op) {
		return v.Node.In
	}
	return nil
}

// axisOf returns the one axis of x that v varies along when it is broadcast, or -1.
func axisOf(v, x value) int {
	found := -1
	for i, d := range v.Dims {
		if d == graph.Int(1) {
			continue
		}
		axis := i + x.Rank() - v.Rank()
		if found >= 0 || v.Rank() > x.Rank() || !d.Equal(x.Dims[axis]) {
			return -1
		}
		found = axis
	}
	return found
}

// isOne reports whether v is one number that does not add axes to x.
func isOne(v, x value) bool { return v.Size() == graph.Int(1) && v.Rank() <= max(x.Rank(), 0) }

// perChannel reports whether v has a number for each channel of x, and no more.
func perChannel(v, x value) bool {
	return x.Rank() >= 2 && (axisOf(v, x) == 1 || isOne(v, x) && x.Dims[1] == graph.Int(1))
}
