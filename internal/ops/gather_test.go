package ops_test

import (
	"math"

	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	x := ramp(2, 3)
	by := func(op ops.Binary) ops.Scattering { return ops.Scattering{Combine: true, By: op} }
	elements := func(op ops.Binary) ops.ScatterElements { return ops.ScatterElements{Scattering: by(op)} }
	twice := in{i32(2, 3, 4), i64(1, -2), i32(5, -1)}
	return []testCase{
		gives(ops.Gather{}, in{x, i64(1, 0, -1)}, f32(3, 4, 5, 0, 1, 2, 3, 4, 5).as(3, 3)),
		gives(ops.Gather{Axis: -1}, in{x, i32(2, 0).as(1, 2)}, f32(2, 0, 5, 3).as(2, 1, 2)),
		gives(ops.Gather{Axis: 1}, in{x, u8(1).as()}, f32(1, 4)),
		gives(ops.Gather{}, in{i64(7, 8, 9), i64(-1, 0)}, i64(9, 7)),
		gives(ops.Gather{}, in{x, i64()}, ramp(0, 3)),
		gives(ops.Gather{}, in{packed(tensor.Int4, 3, 0x21, 0x03), i64(2, 1)}, packed(tensor.Int4, 2, 0x23)),
		gives(ops.Gather{IDs: true}, in{str("a", "b"), i64(1, 1, 0)}, str("b", "b", "a")),
		refuses(ops.Gather{}, in{f32(1, 2), u64(math.MaxUint64)}, "index 18446744073709551615 is out of range"),
		refuses(ops.ScatterElements{Scattering: ops.Scattering{Combine: true, By: ops.Div}},
			in{f32(1), i64(0), f32(2)}, "cannot combine updates by Div"),
		refuses(ops.Gather{}, in{x, i64(2)}, "index 2 is out of range for an axis of length 2"),
		refuses(ops.Gather{}, in{i64(7, 8), i64(-3)}, "index -3 is out of range"),
		refuses(ops.Gather{}, in{ramp(0), i64(0)}, "an axis of length 0"),
		refuses(ops.Gather{IDs: true}, in{i64(7, 8), i64(-1)}, "the id -1 is out of range: want 0 to 1"),
		refuses(ops.Gather{}, in{x, f32(0)}, "the indices are float32, want integers"),
		refuses(ops.Gather{Axis: 2}, in{x, i64(0)}, "axis 2 is out of range"),

		gives(ops.GatherElements{}, in{x, i64(1, 0, -1).as(1, 3)}, f32(3, 1, 5).as(1, 3)),
		gives(ops.GatherElements{}, in{x, i64(1, 0, 0, 1, 1, 1).as(3, 2)}, f32(3, 1, 0, 4, 3, 4).as(3, 2)),
		gives(ops.GatherElements{Axis: -1}, in{x, i32(2, 0).as(2, 1)}, f32(2, 3).as(2, 1)),
		gives(ops.GatherElements{}, in{x, i64().as(0, 3)}, ramp(0, 3)),
		refuses(ops.GatherElements{}, in{x, i64(0)}, "indices int64[1] do not fit float32[2, 3]"),
		refuses(ops.GatherElements{Axis: 1}, in{x, i64(0, 0, 0).as(3, 1)}, "do not fit"),
		refuses(ops.GatherElements{}, in{x, i64(2).as(1, 1)}, "index 2 is out of range"),

		gives(ops.GatherND{}, in{x, i64(1, 0, 0, -1).as(2, 2)}, f32(3, 2)),
		gives(ops.GatherND{}, in{x, i64(1)}, f32(3, 4, 5)),
		gives(ops.GatherND{}, in{x, i64().as(1, 0)}, ramp(1, 2, 3)),
		gives(ops.GatherND{}, in{x, i64().as(0, 1)}, ramp(0, 3)),
		gives(ops.GatherND{Batch: 1}, in{ramp(2, 2, 2), i64(1, 0).as(2, 1)}, f32(2, 3, 4, 5).as(2, 2)),
		gives(ops.GatherND{Batch: 1}, in{x, i64(2, 0, 1, 1).as(2, 2, 1)}, f32(2, 0, 4, 4).as(2, 2)),
		refuses(ops.GatherND{}, in{x, i64(0, 0, 0)}, "do not fit"),
		refuses(ops.GatherND{}, in{x, i64(0, 3)}, "index 3 is out of range"),
		refuses(ops.GatherND{Batch: 1}, in{x, i64(0).as(1, 1)}, "batch axes: 2 and 1 differ"),
		refuses(ops.GatherND{Batch: -1}, in{x, i64(0)}, "with -1 batch axes"),

		gives(ops.ScatterElements{Axis: -1}, in{x, i64(2, -3).as(2, 1), f32(8, 9).as(2, 1)},
			f32(0, 1, 8, 9, 4, 5).as(2, 3)),
		gives(ops.ScatterElements{}, twice, i32(2, -1, 4)),
		gives(ops.ScatterElements{}, in{str("a"), i64(), str()}, str("a")),
		gives(elements(ops.Add), twice, i32(2, 7, 4)),
		gives(elements(ops.Mul), twice, i32(2, -15, 4)),
		gives(elements(ops.Max), twice, i32(2, 5, 4)),
		gives(elements(ops.Min), twice, i32(2, -1, 4)),
		gives(elements(ops.Max), in{u64(1), i64(0), u64(1 << 63)}, u64(1<<63)),
		refuses(ops.ScatterElements{}, in{f32(1), i64(0), f64(1)}, "the updates are float64, want float32"),
		refuses(ops.ScatterElements{}, in{f32(1), i64(0), f32(1, 2)}, "the updates have the shape [2], want [1]"),
		refuses(ops.ScatterElements{}, in{f32(1), i64(1), f32(1)}, "index 1 is out of range"),
		refuses(elements(ops.Add), in{str("a"), i64(0), str("b")}, "cannot compute with string"),

		gives(ops.ScatterND{}, in{x, i64(1, 0, 0, -1).as(2, 2), f32(8, 9)}, f32(0, 1, 9, 8, 4, 5).as(2, 3)),
		gives(ops.ScatterND{}, in{x, i64(0), f32(7, 8, 9)}, f32(7, 8, 9, 3, 4, 5).as(2, 3)),
		gives(ops.ScatterND{}, in{x, i64().as(0, 1), ramp(0, 3)}, x),
		gives(ops.ScatterND{Scattering: by(ops.Add)}, in{x, i64(1, 1).as(2, 1), x}, f32(0, 1, 2, 6, 9, 12).as(2, 3)),
		refuses(ops.ScatterND{}, in{x, i64(0), f32(1, 2)}, "the updates have the shape [2], want [3]"),
		refuses(ops.ScatterND{}, in{x, i64(-3), ramp(3)}, "index -3 is out of range"),

		gives(ops.OneHot{Length: 3, DType: tensor.Float32}, in{i32(1, -1)}, f32(0, 1, 0, 0, 0, 1).as(2, 3)),
		refuses(ops.OneHot{Length: 3, DType: tensor.Float32}, in{f32(1)}, "want integers"),
	}
})
