package ops_test

import (
	"math"

	"github.com/skiff/skiff/internal/ops"
)

var _ = table(func() []testCase {
	column := func(values ...float64) array { return f64(values...).as(len(values), 1) }
	// With this scale, a query q weighs the keys 0 and 1 as 1 to 3^q.
	ln3 := math.Log(3)
	plain := ops.Attention{Scale: ln3}
	causal := ops.Attention{Scale: ln3, Causal: true}
	k := column(0, 1)
	v := column(0, 20)
	masked := in{column(1, 1), k, v, f64(-inf, -inf, 0, -inf).as(2, 2)}
	heads := in{f64(0, 1, 2, -1).as(2, 2, 1), k, v}
	return []testCase{
		gives(plain, in{column(0, 1, 2), k, v}, column(10, 15, 18)),
		gives(plain, in{f64(1, 2).as(1, 2), f64(2, 0, 1, 1).as(2, 2), f64(4, 0, 0, 8).as(2, 2)}, f64(1, 6).as(1, 2)),
		gives(plain, in{column(0, 1), k, v, f64(ln3, 0)}, column(5, 10)),
		gives(plain, in{column(1), k, v, f64(0, 0, -inf, 0).as(2, 1, 2)}, f64(15, 20).as(2, 1, 1)),
		gives(plain, masked, column(nan, 0)),
		gives(plain, heads, f64(10, 15, 18, 5).as(2, 2, 1)),
		gives(plain, in{column(), k, v}, column()),
		gives(plain, in{column(1), column(), column()}, column(0)),
		gives(ops.Attention{Scale: ln3, ZeroNaN: true}, masked, column(0, 0)),
		gives(ops.Attention{Scale: ln3, QueriesFirst: true}, heads, f64(10, 18, 15, 5).as(2, 2, 1)),
		gives(causal, in{column(1, 1), k, column(4, 8)}, column(4, 7)),
		gives(causal, in{column(0, 0), column(0, 0, 0), column(2, 4, 9)}, column(3, 5)),
		gives(causal, in{column(0, 0), column(0), column(2)}, column(nan, 2)),
		// The scores are beyond float16.
		gives(ops.Attention{Scale: 1}, in{f16(300).as(1, 1), f16(300, 300).as(2, 1), f16(2, 4).as(2, 1)},
			f16(3).as(1, 1)),
		refuses(plain, in{f64(1), k, v}, "input 0 is float64[1], want at least a matrix"),
		refuses(plain, in{f64(1, 2).as(1, 2), k, v}, "the depths of the queries and the keys: 2 and 1 differ"),
		refuses(plain, in{k, k, column(1)}, "the numbers of keys and values: 2 and 1 differ"),
		refuses(plain, in{k, k, v, f64(0, 0, 0)}, "do not broadcast"),
		refuses(plain, in{k, column(1), column(1), f64(0, 0)}, "the keys and the mask's columns"),
		refuses(plain, in{k, k, v, bools(1)}, "element types float64 and bool differ"),
		refuses(ops.Attention{QueriesFirst: true}, in{k, k, v}, "axis -3 is out of range"),
	}
})
