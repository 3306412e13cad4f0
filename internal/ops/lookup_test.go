package ops_test

import (
	"math"

	"github.com/skiff/skiff/internal/ops"
)

var _ = table(func() []testCase {
	among := func(keys array) ops.Lookup { return ops.NewLookup(&keys.Array) }
	strict := among(str("a", "b"))
	strict.Strict = true
	return []testCase{
		gives(among(str("a", "b", "a")), in{str("b", "a", "", "A").as(2, 2)}, i64(1, 2, 3, 3).as(2, 2)),
		gives(among(i64(-1, 1<<53+1)), in{i64(1<<53, 1<<53+1, -1)}, i64(2, 1, 0)),
		gives(among(f32(0.5, nan, 0)), in{f32(nan, math.Copysign(0, -1), 0.5, -0.5)}, i64(1, 2, 0, 3)),
		gives(among(i32()), in{i32(4).as()}, i64(0).as()),
		gives(strict, in{str("b")}, i64(1)),
		gives(strict, in{str()}, i64()),
		refuses(strict, in{str("b", "c")}, `"c" is not a known category`),
		refuses(among(i64(1)), in{i32(1)}, "the input is int32, but the keys are int64"),
	}
})
