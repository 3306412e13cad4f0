package ops_test

import (
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// built makes an operator of one of the Builder's formulas, so that a table can hold it.
type built func(b *ops.Builder, x []ops.Value) ops.Value

func (f built) Infer(r *graph.Rule) {
	var values []ops.Value
	for _, t := range r.In {
		values = append(values, &graph.Value{Type: t})
	}
	r.Out = append(r.Out, f(&ops.Builder{}, values).Type)
}

func (f built) Expand(b *ops.Builder, x []ops.Value) []ops.Value { return []ops.Value{f(b, x)} }

var _ = table(func() []testCase {
	einsum := func(equation string) built {
		return func(b *ops.Builder, x []ops.Value) ops.Value { return b.Einsum(equation, x...) }
	}
	nearest := built(func(b *ops.Builder, x []ops.Value) ops.Value {
		return b.PixelsAt(x[0], 0, b.Multiples(b.Ratio(b.Dim(x[0], 0), x[1]), x[1]))
	})
	var inFloat32 []float64
	for i := range 46 {
		inFloat32 = append(inFloat32, math.Floor(float64(float32(i)*(float32(14)/46))))
	}
	a := f32(1, 2, 3, 4).as(2, 2)
	return []testCase{
		gives(einsum("ij,jk->ki"), in{a, ramp(2, 3)}, f32(6, 12, 9, 19, 12, 26).as(3, 2)),
		gives(einsum("ij, jk"), in{a, a}, f32(7, 10, 15, 22).as(2, 2)),
		gives(einsum("ba"), in{a}, f32(1, 3, 2, 4).as(2, 2)),
		gives(einsum("ii->i"), in{a}, f32(1, 4)),
		gives(einsum("ii"), in{a}, f32(5).as()),
		gives(einsum("ij->j"), in{a}, f32(4, 6)),
		gives(einsum("i,j"), in{i32(1, 2), i32(3, 4)}, i32(3, 4, 6, 8).as(2, 2)),
		gives(einsum("...i,...i->..."), in{a, f32(1, 10)}, f32(21, 43)),
		gives(einsum("bi,bi->b"), in{a, a}, f32(5, 25)),
		gives(einsum("i,ij,j"), in{f32(1, 10), a, f32(1, -1)}, f32(-11).as()),
		gives(einsum("ij,jk"), in{ramp(1, 0), ramp(0, 2)}, f32(0, 0).as(1, 2)),
		refuses(einsum("ij,jk"), in{a}, "has 2 terms, but there are 1 operands"),
		refuses(einsum("ijk"), in{a}, `the term "ijk" does not fit float32[2, 2]`),
		refuses(einsum("ij->k"), in{a}, "the label 'k' is new or repeated"),
		refuses(einsum("i1"), in{a}, "may have only letters and one ellipsis"),
		refuses(einsum("ij,jk"), in{a, ramp(3, 2)}, "the inner dimensions differ"),

		gives(nearest, in{ramp(3), i64(5).as()}, f32(0, 0, 1, 1, 2)),
		gives(nearest, in{ramp(14), i64(46).as()}, f32(inFloat32...)),
	}
})
