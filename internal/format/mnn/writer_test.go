package mnn_test

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/skiff/skiff/tensor"
)

type tensors = map[string]*tensor.Tensor

// table is a FlatBuffer table: its fields by slot. An int is an int32, and an
// []int a vector of those.
type table map[int]any

var le = binary.LittleEndian

// writer puts each thing after whatever points at it.
type writer struct{ data []byte }

func encode(root table) []byte {
	w := &writer{data: make([]byte, 4)}
	w.point(0, root)
	return w.data
}

func (w *writer) put(v any) {
	var err error
	w.data, err = binary.Append(w.data, le, v)
	if err != nil {
		panic(err)
	}
}

func (w *writer) align() int {
	w.data = append(w.data, make([]byte, -len(w.data)&3)...)
	return len(w.data)
}

func (w *writer) point(from int, v any) {
	at := w.write(v)
	le.PutUint32(w.data[from:], uint32(at-from))
}

func vector[T any](w *writer, list []T) int {
	at := w.align()
	w.put(uint32(len(list)))
	w.put(list)
	return at
}

func pointers[T any](w *writer, list []T) int {
	at := vector(w, make([]uint32, len(list)))
	for i, v := range list {
		w.point(at+4+4*i, v)
	}
	return at
}

func (w *writer) write(v any) int {
	switch v := v.(type) {
	case table:
		return w.table(v)
	case []table:
		return pointers(w, v)
	case []string:
		return pointers(w, v)
	case string:
		return vector(w, []byte(v))
	case []byte:
		return vector(w, v)
	case []float32:
		return vector(w, v)
	case []int64:
		return vector(w, v)
	case []int:
		narrow := make([]int32, len(v))
		for i, n := range v {
			narrow[i] = int32(n)
		}
		return vector(w, narrow)
	}
	panic(fmt.Sprintf("cannot write a %T", v))
}

func (w *writer) table(t table) int {
	slots := slices.Sorted(maps.Keys(t))
	vtable := make([]uint16, 2+slices.Max(append(slots, -1))+1)
	vtable[0], vtable[1] = uint16(2*len(vtable)), uint16(4+4*len(slots))
	for i, slot := range slots {
		vtable[2+slot] = uint16(4 + 4*i)
	}
	start := w.align()
	w.put(vtable)
	at := w.align()
	w.put(int32(at - start))
	w.put(make([]uint32, len(slots)))
	for i, slot := range slots {
		switch v := t[slot].(type) {
		case int: // its first byte serves for a byte or a boolean
			le.PutUint32(w.data[at+4+4*i:], uint32(v))
		case float32:
			_, _ = binary.Encode(w.data[at+4+4*i:], le, v) // there is room
		default:
			w.point(at+4+4*i, v)
		}
	}
	return at
}

// The numbers of operators, and of layouts.
const (
	opBinary, opConst, opConv, opGather, opInput, opPool, opReshape = 7, 11, 12, 31, 34, 47, 73
	opUnary, opRaster, opConvert, opWhile, opIf                     = 101, 128, 129, 600, 601

	nchw, nhwc, nc4hw4 = 0, 1, 2
)

func op(kind int, parameters table, output int, inputs ...int) table {
	return table{0: inputs, 2: parameters, 4: []int{output}, 5: kind}
}

func input(index, layout int, dims ...int) table {
	return op(opInput, table{0: dims, 2: layout}, index)
}

func constant(index int, dims []int, values ...float32) table {
	return op(opConst, table{0: dims, 7: values}, index)
}

// net has the tensors x, y, and then others with no names.
func net(ops ...table) table { return table{3: ops, 4: []string{"y"}, 7: []string{"x", "y"}} }

func subgraph(name string, tensors []string, ops ...table) table {
	return table{0: name, 3: tensors, 4: ops}
}

func names(list ...string) table { return table{0: list} }
