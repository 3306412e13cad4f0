package ops_test

import (
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	copying := ops.Reshape{ZeroCopies: true}
	return []testCase{
		gives(ops.Identity{}, in{ramp(2, 3)}, ramp(2, 3)),
		gives(ops.Identity{}, in{i64(4, 5)}, i64(4, 5)),
		gives(ops.Identity{}, in{str("a").as()}, str("a").as()),
		infers(ops.Identity{}, in{sequence(f32(1))}, "sequence<float32[...]>"),
		refuses(ops.Identity{}, in{f32(1), f32(2)}, "wrong number of inputs: 2"),

		gives(ops.Reshape{}, in{ramp(2, 3), i64(3, 2)}, ramp(3, 2)),
		gives(ops.Reshape{}, in{ramp(2, 6), i32(2, -1, 2)}, ramp(2, 3, 2)),
		gives(ops.Reshape{}, in{i64(7), i64()}, i64(7).as()),
		gives(ops.Reshape{}, in{ramp(2, 0), i64(0, 5)}, ramp(0, 5)),
		gives(ops.Reshape{}, in{ramp(0, 4), i64(-1, 2)}, ramp(0, 2)),
		gives(copying, in{ramp(2, 3, 2), i64(0, -1)}, ramp(2, 6)),
		gives(copying, in{ramp(0, 3, 2), i64(0, -1)}, ramp(0, 6)),
		refuses(ops.Reshape{}, in{ramp(2, 3), i64(4)}, "cannot reshape float32[2, 3] to [4]"),
		refuses(ops.Reshape{}, in{ramp(2, 3), i64(4, -1)}, "cannot reshape"),
		refuses(ops.Reshape{}, in{ramp(2, 3), i64(0, -1)}, "cannot reshape"),
		refuses(ops.Reshape{}, in{ramp(2, 3), i64(-1, -1)}, "cannot reshape to [-1, -1]"),
		refuses(ops.Reshape{}, in{ramp(2, 3), i64(-2, -3)}, "cannot reshape to [-2, -3]"),
		refuses(ops.Reshape{}, in{ramp(0), i64(1<<32, 1<<32)}, "cannot reshape"), // the product would wrap to 0
		refuses(ops.Reshape{}, in{ramp(6), i64(2, 3).as(1, 2)}, "want a list of integers"),
		refuses(copying, in{ramp(6), i64(6, 0)}, "axis 1 is out of range"),

		gives(ops.Squeeze{}, in{ramp(1, 2, 1, 3)}, ramp(2, 3)),
		gives(ops.Squeeze{}, in{ramp(1, 2, 1), i64(-1)}, ramp(1, 2)),
		gives(ops.Squeeze{}, in{ramp(1, 2), i64()}, ramp(1, 2)),
		gives(ops.Squeeze{}, in{ramp(1, 0)}, ramp(0)),
		gives(ops.Squeeze{}, in{i64(7), i64(0)}, i64(7).as()),
		refuses(ops.Squeeze{}, in{ramp(1, 2), i64(1)}, "axis 1 of float32[1, 2] does not have length 1"),
		refuses(ops.Squeeze{}, in{ramp(1, 2), i64(0, -2)}, "repeat one"),

		gives(ops.Unsqueeze{}, in{ramp(2, 3), i64(-1, 1)}, ramp(2, 1, 3, 1)),
		gives(ops.Unsqueeze{}, in{i64(7).as(), i64(0)}, i64(7)),
		gives(ops.Unsqueeze{}, in{ramp(0), i64(0)}, ramp(1, 0)),
		refuses(ops.Unsqueeze{}, in{ramp(2), i64(2)}, "axis 2 is out of range for rank 2"),
		refuses(ops.Unsqueeze{}, in{ramp(2), i64(0, 0)}, "repeat one"),
		refuses(ops.Unsqueeze{}, in{ramp(2), ramp(12).to(tensor.Int64)}, "13 dimensions, but the limit is 12"),

		gives(ops.Flatten{}, in{ramp(2, 3)}, ramp(1, 6)),
		gives(ops.Flatten{Axis: -1}, in{ramp(2, 3, 4)}, ramp(6, 4)),
		gives(ops.Flatten{Axis: 2}, in{ramp(2, 3)}, ramp(6, 1)),
		gives(ops.Flatten{Axis: 1}, in{ramp(0, 2, 3)}, ramp(0, 6)),
		gives(ops.Flatten{}, in{ramp()}, ramp(1, 1)),
		refuses(ops.Flatten{Axis: 3}, in{ramp(2, 3)}, "axis 3 is out of range"),
	}
})
