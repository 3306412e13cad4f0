package compile

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var x = anything("x")

// simplifications never add work, so they apply whoever else uses what they
// match. They also leave one spelling where exporters have several.
var simplifications = []rule{
	{as("y", oneOf(node[ops.Viewer](nil), node[ops.Concat](nil), node[ops.Cast](nil), is(ops.Unary{}))), dropIdle},
	{floating(oneOf(mul(x, exactly(1)), div(x, exactly(1)), sub(x, exactly(0)), binary(ops.Pow, x, exactly(1)))),
		func(m *match) value { return m.get("x") }},
	{floating(oneOf(binary(ops.Pow, x, exactly(2)), is(ops.Mul, x, x))),
		func(m *match) value { return m.Apply(ops.Square, m.get("x")) }},
	{floating(binary(ops.Pow, x, exactly(3))),
		func(m *match) value { return m.Mul(m.Apply(ops.Square, m.get("x")), m.get("x")) }},
	{floating(binary(ops.Pow, x, exactly(0.5))),
		func(m *match) value { return m.Apply(ops.Sqrt, m.get("x")) }},
	{floating(binary(ops.Pow, x, exactly(-0.5))),
		func(m *match) value { return m.Apply(ops.Reciprocal, m.Apply(ops.Sqrt, m.get("x"))) }},
	{floating(div(exactly(1), x)),
		func(m *match) value { return m.Apply(ops.Reciprocal, m.get("x")) }},
	{floating(binary(ops.Max, x, scalar("k"))),
		func(m *match) value { return clip(m, m.get("x"), m.number("k", 0), math.Inf(1)) }},
	{floating(binary(ops.Min, x, scalar("k"))),
		func(m *match) value { return clip(m, m.get("x"), math.Inf(-1), m.number("k", 0)) }},
	{floating(binary(ops.PRelu, x, scalar("k"))),
		func(m *match) value { return m.Op(ops.Unary{Fn: ops.LeakyRelu, Alpha: m.number("k", 0)}, m.get("x")) }},
	{as("y", node[ops.Transpose](nil, as("x", node[ops.Transpose](nil)))), mergeTransposes},
	{as("y", node[ops.Relabeling](nil)), mergeReshapes},
	{as("y", node[ops.Relabeling](nil)), unflattenTranspose},
	{as("y", node[ops.MatMul](nil, x, as("b", such(swapsLastAxes)))), absorbTranspose},
	{as("y", node[ops.Elementwise](nil)), sinkExpand},
	{is(ops.LessOrEqual, exactly(0), as("x", such(countsFromZero))),
		func(m *match) value { return m.Op(ops.Expand{}, ops.Scalar(tensor.Bool, 1), m.Shape(m.get("x"))) }},
}

func simplify(b *ops.Builder, n *graph.Node) []value {
	if len(n.Out) > 1 {
		return nil
	}
	m := match{Builder: b, current: func(v value) value { return v }}
	y := n.Out[0]
	simpler := m.apply(simplifications, n.Out[0], func() bool { return true })
	if _, identity := n.Op.(ops.Identity); simpler == nil || !identity && !sameShape(y, simpler) {
		return nil
	}
	return one(simpler)
}

// dropIdle skips a node whose result is its input.
func dropIdle(m *match) value {
	y := m.get("y")
	in := y.Node.In[0]
	switch op := y.Node.Op.(type) {
	case ops.Transpose:
		if !y.Ranked || !slices.IsSorted(op.Order(y.Rank())) {
			return nil
		}
	case ops.Slice:
		if steps, ok := y.Node.In[4].Ints(); !ok || slices.ContainsFunc(steps, func(n int) bool { return n != 1 }) {
			return nil
		}
	case ops.Concat:
		if len(y.Node.In) > 1 {
			return nil
		}
	case ops.Identity:
		return in
	}
	if in.DType != y.DType || !sameShape(in, y) {
		return nil
	}
	return in
}

// clip limits x, in one step with a limit that it has already.
func clip(m *match, x value, low, high float64) value {
	if inner, ok := graph.Producer[ops.Unary](x); ok && inner.Fn == ops.Clip && inner.Alpha <= inner.Beta {
		limit := ops.Unary{Fn: ops.Clip, Alpha: low, Beta: high}
		x = x.Node.In[0]
		low = limit.At(inner.Alpha)
		high = limit.At(inner.Beta)
	}
	return m.Op(ops.Unary{Fn: ops.Clip, Alpha: low, Beta: high}, x)
}

func mergeTransposes(m *match) value {
	y := m.get("y")
	if !y.Ranked {
		return nil
	}
	return transpose(m.Builder, m.get("x"), opOf[ops.Transpose](m, "y").Order(y.Rank()))
}

// peel returns what v is a transpose of, and how; or v and nil.
func peel(v value) (value, []int) {
	if op, ok := graph.Producer[ops.Transpose](v); ok && v.Node.In[0].Ranked {
		return v.Node.In[0], op.Order(v.Rank())
	}
	return v, nil
}

// transpose permutes v, in one step with a transpose that it is already.
func transpose(b *ops.Builder, v value, perm []int) value {
	if inner, first := peel(v); first != nil {
		return b.Transpose(inner, ops.Permute(first, perm)...)
	}
	return b.Transpose(v, perm...)
}

// mergeReshapes skips the first of two reshapes, if the shape is known without it.
func mergeReshapes(m *match) value {
	y := m.get("y")
	inner := y.Node.In[0]
	if _, ok := graph.Producer[ops.Relabeling](inner); !ok {
		return nil
	}
	if source := inner.Node.In[0]; sameShape(source, y) {
		return source
	} else if y.Static() {
		return m.Reshape(source, ops.MustBeKnown(y.Type)...)
	}
	return nil
}

func swapsLastAxes(v value) bool {
	_, perm := peel(v)
	n := len(perm)
	return n >= 2 && perm[n-1] == n-2 && perm[n-2] == n-1 && slices.IsSorted(perm[:n-2])
}

// unflattenTranspose undoes the detour of swapping the last two axes with the
// leading ones merged.
func unflattenTranspose(m *match) value {
	swapped := m.get("y").Node.In[0]
	if !swapsLastAxes(swapped) {
		return nil
	}
	flat, _ := peel(swapped)
	if _, ok := graph.Producer[ops.Relabeling](flat); !ok {
		return nil
	}
	source := flat.Node.In[0]
	if source.Rank() < 2 || !graph.EqualDims(source.Dims[source.Rank()-2:], flat.Dims[flat.Rank()-2:]) {
		return nil
	}
	return m.MoveAxis(source, source.Rank(), -1, -2)
}

func absorbTranspose(m *match) value {
	source, _ := peel(m.get("b"))
	return m.Op(ops.MatMul{TransposeB: !opOf[ops.MatMul](m, "y").TransposeB}, m.get("x"), source)
}

// sinkExpand computes before repeating, which keeps attention masks small. It
// leaves arithmetic between whole float tensors alone, for the fusions to find.
func sinkExpand(m *match) value {
	y := m.get("y")
	in := slices.Clone(y.Node.In)
	shapes := []value(nil)
	whole := false
	for i, v := range in {
		if _, expands := graph.Producer[ops.Expand](v); expands {
			in[i] = v.Node.In[0]
			shapes = append(shapes, v.Node.In[1])
		} else {
			whole = whole || v.DType.IsFloat() && v.Size() != graph.Int(1)
		}
	}
	if shapes == nil {
		return nil
	}
	small := m.Op(y.Node.Op, in...)
	if whole && !sameShape(small, y) {
		return nil
	}
	for _, shape := range shapes {
		if !sameShape(small, y) {
			small = m.Op(ops.Expand{}, small, shape)
		}
	}
	return small
}

// countsFromZero reports whether v holds 0, 1, 2 and so on, in some shape.
func countsFromZero(v value) bool {
	for range tensor.MaxRank {
		if _, ok := graph.Producer[ops.Relabeling](v); ok {
			v = v.Node.In[0]
		}
	}
	return is(ops.Range{}, exactly(0), anything("end"), exactly(1))(&match{}, v, func() bool { return true })
}
