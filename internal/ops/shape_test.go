package ops_test

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	source := withSymbols(graph.TensorType(tensor.Float32, graph.Unknowns(2)...))
	rows, columns := source.Dims[0], source.Dims[1]
	formula := func(elems ...graph.Dim) ops.Formula {
		return ops.Formula{DType: tensor.Int64, Elems: elems, Sources: []ops.Value{source}}
	}
	half := formula(columns.CeilDiv(graph.Int(2)))
	half.DType = tensor.Int32
	half.Scalar = true
	return []testCase{
		gives(ops.Shape{}, in{ramp(2, 0, 3)}, i64(2, 0, 3)),
		gives(ops.Shape{}, in{str("a").as()}, i64()),
		refuses(ops.Shape{}, in{sequence(f32(1))}, "want a tensor"),

		gives(formula(rows.Mul(columns), graph.Int(-1), rows.Sub(columns)), in{ramp(2, 5)}, i64(10, -1, -3)),
		gives(formula(rows.Max(columns), rows.Min(columns)), in{ramp(0, 5)}, i64(5, 0)),
		gives(half, in{ramp(2, 5)}, i32(3).as()),
		refuses(formula(columns.Div(rows)), in{ramp(0, 5)}, "has no value for these shapes"),
		refuses(formula(columns), in{ramp(5)}, "axis 1 is out of range"),

		gives(ops.Range{}, in{i64(1).as(), i64(8).as(), i64(3).as()}, i64(1, 4, 7)),
		gives(ops.Range{}, in{i32(4), i32(-2), i32(-2)}, i32(4, 2, 0)),
		gives(ops.Range{}, in{i64(4), i64(1), i64(1)}, i64()),
		gives(ops.Range{}, in{i64(1 << 53), i64(1<<53 + 2), i64(1)}, i64(1<<53, 1<<53+1)),
		gives(ops.Range{}, in{u8(250), u8(255), u8(4)}, u8(250, 254)),
		gives(ops.Range{}, in{f32(1), f32(2.25), f32(0.5)}, f32(1, 1.5, 2)),
		gives(ops.Range{}, in{f64(1), f64(0), f64(-0.5)}, f64(1, 0.5)),
		gives(ops.Range{}, in{f32(1), f32(0), f32(1)}, f32()),
		refuses(ops.Range{}, in{i64(0), i64(1), i64(0)}, "the step is 0"),
		refuses(ops.Range{}, in{f32(0), f32(1), f32(nan)}, "the step is NaN"),
		refuses(ops.Range{}, in{f32(0), f32(inf), f32(1)}, "overflow"),
		refuses(ops.Range{}, in{i64(0, 1), i64(1), i64(1)}, "must be single numbers"),
		refuses(ops.Range{}, in{i64(0), i32(1), i64(1)}, "element types int64 and int32 differ"),
	}
})
