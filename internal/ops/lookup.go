package ops

import (
	"fmt"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Lookup gives the int64 position of each element among some keys, or the number
// of keys if it is none of them. NaN matches NaN.
type Lookup struct {
	// Strict makes an element that is not a key an error.
	Strict bool

	dtype   tensor.DType
	count   int64
	texts   map[string]int64
	numbers map[uint64]int64
}

// NewLookup returns a Lookup among keys. Of equal keys, the last counts.
func NewLookup(keys *graph.Array) Lookup {
	o := Lookup{dtype: keys.DType, count: int64(keys.Size()), texts: map[string]int64{}, numbers: map[uint64]int64{}}
	for i, key := range keys.Strings {
		o.texts[key] = int64(i)
	}
	switch {
	case o.dtype.IsFloat():
		for i, key := range graph.Values[float64](keys) {
			o.numbers[ordinal(key)] = int64(i)
		}
	case o.dtype != tensor.String:
		for i, key := range graph.Values[int64](keys) {
			o.numbers[uint64(key)] = int64(i)
		}
	}
	return o
}

func (o Lookup) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	if r.In[0].DType != o.dtype {
		graph.Failf("the input is %v, but the keys are %v", r.In[0].DType, o.dtype)
	}
	r.Declare(tensor.Int64)
	r.ShapeLike(0, 0)
}

func (o Lookup) Run(c *Call) {
	switch x := c.In[0]; {
	case x.DType == tensor.String:
		lookUp(o, c, x.Strings, o.texts, func(text string) string { return text })
	case x.DType.IsFloat():
		lookUp(o, c, load[float64](c, x), o.numbers, ordinal)
	default:
		lookUp(o, c, load[int64](c, x), o.numbers, func(n int64) uint64 { return uint64(n) })
	}
}

func lookUp[T any, K comparable](o Lookup, c *Call, elements []T, positions map[K]int64, key func(T) K) {
	y := memory.Cast[int64](c.Out[0].Bytes)
	for i, x := range elements {
		at, found := positions[key(x)]
		if !found && o.Strict {
			graph.Failf("%.80q is not a known category", fmt.Sprint(x))
		}
		y[i] = generic.Pick(found, at, o.count)
	}
}
