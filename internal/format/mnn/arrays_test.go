package mnn_test

import (
	"slices"
	"testing"

	"github.com/skiff/skiff/tensor"
)

const (
	opRange                                            = 65
	opArray, opArraySize, opRead, opWrite              = 133, 134, 135, 136
	opGatherItems, opScatterItems, opSplit, opJoin     = 137, 138, 139, 140
	opInsert, opErase                                  = 145, 146
	growing, elementShape, itemAxis, keepDims, newAxis = 0, 2, 4, 5, 6
)

// These tensors are in every net of arrays.
const (
	zero = 10 + iota
	one
	two
	three
	order // 2, 0, 1
	handle
	blank // the new array
)

func integers(index int, dims []int, values ...int) table {
	return op(opConst, table{0: dims, 2: 3, 5: values}, index)
}

// withArray makes an array of a length in some tensor. The input has so many rows of two, or any number for -1.
func withArray(rows, length int, parameters table, ops ...table) table {
	first := []table{
		input(0, nchw, rows, 2), integers(zero, nil, 0), integers(one, nil, 1), integers(two, nil, 2),
		integers(three, nil, 3), integers(order, dims(3), 2, 0, 1),
		with(op(opArray, parameters, 0, length), table{4: []int{handle, blank}}),
	}
	return net(append(first, ops...)...)
}

var threeRows = floats(dims(3, 2), 1, 2, 3, 4, 5, 6)

func fromRows(y *tensor.Tensor, n table) example { return example{n, threeRows, y} }

var (
	scatterRows = op(opScatterItems, table{}, 2, handle, order, 0, blank)
	splitRows   = op(opSplit, table{keepDims: 0}, 2, handle, 0, one, blank)
	readSecond  = op(opRead, table{}, 1, handle, one, 2)
	stackItems  = op(opJoin, table{newAxis: 1}, 1, handle, 3)
)

// appendThrice is ONNX's loop, which adds its trip's row of x to the front of a sequence.
func appendThrice() table {
	body := subgraph("b", nil, input(0, nchw), input(1, nchw), input(2, nchw), input(3, nchw), integers(4, nil, 0),
		op(opGather, table{}, 5, 3, 0), op(opInsert, table{}, 6, 2, 4, 5, 2))
	loop := with(op(opWhile, table{1: "b"}, 0, three, one, blank, 0), table{4: []int{3, 4}})
	n := withArray(3, zero, table{growing: 1}, loop, stackItems)
	return with(n, table{10: []table{with(body, table{1: []int{0, 1, 2, 3}, 2: []int{1, 6, 3}})}})
}

var arrayExamples = map[string]example{
	"scatter and read": fromRows(floats(dims(2), 3, 4),
		withArray(3, three, nil, scatterRows, op(opRead, table{}, 1, handle, zero, 2))),
	"scatter and gather": fromRows(threeRows,
		withArray(3, three, nil, scatterRows, op(opGatherItems, table{}, 1, handle, order, 2))),
	"write past the end": fromRows(floats(dims(2, 3, 2), 0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6),
		withArray(3, zero, table{growing: 1, elementShape: dims(3, 2)},
			op(opWrite, table{}, 3, handle, one, 0, blank), stackItems)),
	"write integers": fromRows(tensor.Of([]int32{2, 0, 1}, 1, 3),
		withArray(3, zero, table{growing: 1}, op(opWrite, table{}, 3, handle, zero, order, blank), stackItems)),
	"uneven split": fromRows(floats(dims(1, 2), 5, 6),
		withArray(3, zero, nil, op(opSplit, table{}, 2, handle, 0, two, blank), readSecond)),
	"split by lengths": fromRows(floats(dims(0, 2)),
		withArray(3, zero, nil, op(opSplit, table{}, 2, handle, 0, order, blank), readSecond)),
	"in a loop": fromRows(floats(dims(3, 2), 5, 6, 3, 4, 1, 2), appendThrice()),
}

func TestArrays(t *testing.T) { checkAll(t, arrayExamples) }

// An array is a list of values if its length is known, and a sequence if it is not.
func TestArraysOfKnownAndOpenLengths(t *testing.T) {
	erase := op(opErase, table{}, 3, handle, one, 2)
	first := op(opRead, table{}, 4, handle, zero, 2)
	for _, rows := range []int{3, -1} {
		split := func(ops ...table) table { return withArray(rows, zero, nil, append([]table{splitRows}, ops...)...) }
		checkAll(t, map[string]example{
			"size":  fromRows(tensor.Of([]int32{3}, 1), split(op(opArraySize, table{}, 1, handle, 2))),
			"erase": fromRows(floats(dims(4), 1, 2, 5, 6), split(erase, op(opJoin, table{}, 1, handle, 3))),
			"insert": fromRows(floats(dims(4, 2), 1, 2, 3, 4, 1, 2, 5, 6),
				split(first, op(opInsert, table{}, 3, handle, two, 4, 2), stackItems)),
			"write": fromRows(floats(dims(3, 2), 1, 2, 3, 4, 1, 2),
				split(first, op(opWrite, table{}, 3, handle, two, 4, 2), stackItems)),
			"stack along the last axis": fromRows(floats(dims(2, 3), 1, 3, 5, 2, 4, 6),
				split(op(opJoin, table{newAxis: 1, itemAxis: -1}, 1, handle, 2))),
		})
	}
}

func TestLongArray(t *testing.T) {
	const rows = 1000
	x := tensor.Of(slices.Repeat([]float32{1, 2, 3, 4, 5}, 2*rows/5), rows, 2)
	n := withArray(rows, zero, table{growing: 1}, integers(4, nil, rows), op(opRange, table{}, 5, zero, 4, one),
		op(opScatterItems, table{}, 3, handle, 5, 0, blank), stackItems)
	example{n, x, x}.check(t, nil)
}

func TestArrayErrors(t *testing.T) {
	short := integers(4, dims(2), 1, 1)
	splitShort := op(opSplit, table{}, 3, handle, 0, 4, blank)
	expectErrors(t, threeRows, map[string]table{
		"want a TensorArray":     withArray(3, zero, nil, op(opRead, table{}, 1, handle, zero, 0)),
		`"y" is a TensorArray`:   withArray(3, zero, nil, op(opInsert, table{}, 1, handle, zero, 0, blank)),
		"out of range":           withArray(3, two, nil, scatterRows, op(opRead, table{}, 1, handle, zero, 2)),
		"(TensorArraySplit): ":   withArray(3, zero, nil, short, splitShort, stackItems),
		"that was never written": withArray(3, two, nil, op(opWrite, table{}, 3, handle, one, 0, blank), stackItems),
	})
}
