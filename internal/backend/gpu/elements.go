package gpu

import (
	"math/bits"
	"strings"

	"github.com/skiff/skiff/tensor"
)

// element is how kernels hold an element type. Like the plain kernels, they compute
// in one wide type for each class, and wrap or round when they store.
type element struct {
	stored, wide string
	load, store  string // formats
}

func integer(stored, wide string) element {
	return element{stored, wide, "(" + wide + ")(%s)", "(" + stored + ")(%s)"}
}

// elements lacks float64, which many devices do. It is computed on the CPU.
var elements = map[tensor.DType]element{
	tensor.Float32:  {"float", "float", "(%s)", "(%s)"},
	tensor.Float16:  {"unsigned short", "float", "fromHalf(%s)", "toHalf(%s)"},
	tensor.BFloat16: {"unsigned short", "float", "fromBrain(%s)", "toBrain(%s)"},
	tensor.Bool:     {"unsigned char", "i64", "(i64)(%s)", "(unsigned char)((%s) != 0)"},
	tensor.Int8:     integer("signed char", "i64"),
	tensor.Int16:    integer("short", "i64"),
	tensor.Int32:    integer("int", "i64"),
	tensor.Int64:    integer("i64", "i64"),
	tensor.Uint8:    integer("unsigned char", "u64"),
	tensor.Uint16:   integer("unsigned short", "u64"),
	tensor.Uint32:   integer("unsigned", "u64"),
	tensor.Uint64:   integer("u64", "u64"),
}

var widest = map[string]tensor.DType{"float": tensor.Float32, "i64": tensor.Int64, "u64": tensor.Uint64}

func computes(dtype tensor.DType) bool { return elements[dtype].stored != "" }

func (e element) loaded(x string) string { return strings.Replace(e.load, "%s", x, 1) }

func (e element) narrowed(x string) string { return strings.Replace(e.store, "%s", x, 1) }

// word returns a type that can move any element of a width.
func word(dtype tensor.DType) string {
	return [...]string{"unsigned char", "unsigned short", "unsigned", "u64", "u128"}[bits.Len(uint(dtype.Bits()/16))]
}

// computeWith defines T, LOAD and STORE, for two element types of one class.
func (l *launch) computeWith(x, y tensor.DType) {
	l.define("T", elements[x].wide)
	l.define("LOAD(v)", elements[x].loaded("v"))
	l.define("STORE(v)", elements[y].narrowed("v"))
}
