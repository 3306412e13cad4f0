package ops_test

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	floats := graph.Type{DType: tensor.Float32}
	collect := func(kind graph.Kind) ops.Collect { return ops.Collect{Kind: kind, Item: floats} }
	item := ops.ItemAt{Item: floats}
	a := f32(1)
	b := ramp(2, 2)
	c := f32(3).as()
	ab := sequence(a, b)
	keys := str("x", "y")
	return []testCase{
		gives(collect(graph.Sequence), in{a, b}, ab),
		gives(collect(graph.Sequence), in{}, sequence()),
		gives(collect(graph.Optional), in{a}, optional(a)),
		gives(collect(graph.Optional), in{}, optional()),
		gives(collect(graph.Map), in{keys, f32(1, 2)}, mapOf(keys, f32(1, 2))),
		gives(ops.Collect{Kind: graph.Optional, Item: ab.Type()}, in{ab}, optional(ab)),
		refuses(collect(graph.Sequence), in{a, i32(1)}, "a value is int32[1] one way and float32[...] the other"),
		refuses(collect(graph.Optional), in{a, a}, "an optional cannot hold 2 values"),
		refuses(collect(graph.Map), in{keys, a}, "the numbers of keys and values: 2 and 1 differ"),

		gives(ops.Length{}, in{ab}, i64(2).as()),
		gives(ops.Length{}, in{optional()}, i64(0).as()),
		refuses(ops.Length{}, in{a}, "want a sequence or an optional"),
		refuses(ops.Length{}, in{}, "wrong number of inputs: 0"),

		gives(item, in{ab, i64(0).as()}, a),
		gives(item, in{ab, i32(-1)}, b),
		gives(ops.ItemAt{Item: ab.Type()}, in{optional(ab), i64(0)}, ab),
		refuses(item, in{ab, i64(2)}, "index 2 is out of range"),
		refuses(item, in{optional(), i64(0)}, "index 0 is out of range"),
		refuses(item, in{ab, i64(0, 1)}, "the position is int64[2], want one int64"),

		gives(ops.Splice{}, in{ab, i64(0), c}, sequence(c, a, b)),
		gives(ops.Splice{}, in{ab, i64(-1), c}, sequence(a, c, b)),
		gives(ops.Splice{}, in{ab, i64(2), c}, sequence(a, b, c)),
		gives(ops.Splice{}, in{sequence(), i64(0), c}, sequence(c)),
		gives(ops.Splice{}, in{ab, i64(0)}, sequence(b)),
		gives(ops.Splice{}, in{ab, i32(-1)}, sequence(a)),
		refuses(ops.Splice{}, in{ab, i64(3), c}, "index 3 is out of range"),
		refuses(ops.Splice{}, in{ab, i64(2)}, "index 2 is out of range"),
		refuses(ops.Splice{}, in{ab, i64(0), i32(1)}, "one way and int32[1] the other"),

		gives(ops.Zip{}, in{keys, b}, sequence(mapOf(keys, f32(0, 1)), mapOf(keys, f32(2, 3)))),
		gives(ops.Zip{}, in{i64(7, 8), ramp(0, 2)}, sequence()),
		refuses(ops.Zip{}, in{keys, ramp(2, 3)}, "the numbers of keys and columns: 2 and 3 differ"),
		refuses(ops.Zip{}, in{keys, ramp(2)}, "want a list of keys and a matrix"),

		gives(ops.Entries{}, in{mapOf(keys, f32(1, 2))}, keys, f32(1, 2)),
		gives(ops.Entries{}, in{mapOf(i64(), str())}, i64(), str()),
		refuses(ops.Entries{}, in{ab}, "want one map"),
	}
})
