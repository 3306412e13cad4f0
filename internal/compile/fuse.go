package compile

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

var fusions = slices.Concat(activationRules, normRules, attentionRules, []rule{
	{as("y", node[ops.Conv](nil, as("x", is(ops.Pad{})), anything("w"))), absorbPadding},
})

// fuse replaces the formulas in fusions. It refuses a match with an inner value
// that anything else reads, or whose replacement might differ in shape.
func fuse(g *graph.Graph) *graph.Graph {
	users := g.Users()
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value {
		if !n.Out[0].DType.IsFloat() || len(n.Out) > 1 {
			return nil
		}
		m := match{Builder: b, current: w.Value}
		fused := m.apply(fusions, n.Out[0], func() bool { return private(m.inner, users) })
		if fused == nil || !sameShape(fused, w.Keep(n)[0]) {
			return nil
		}
		return one(fused)
	})
}

// private reports whether only nodes read the values of all nodes but the first.
func private(nodes []*graph.Node, users map[value][]*graph.Node) bool {
	for _, n := range nodes[1:] {
		for _, v := range n.Out {
			if slices.ContainsFunc(users[v], func(user *graph.Node) bool { return !slices.Contains(nodes, user) }) {
				return false
			}
		}
	}
	return true
}

func activation(op ops.Unary) func(*match) value {
	return func(m *match) value { return m.Op(op, m.get("x")) }
}

var (
	cubed         = mul(apply(ops.Square, x), x)
	geluQuadratic = oneOf(times(apply(ops.Square, x), 0.044715), mul(times(x, 0.044715), x))
	// The argument of tanh in GELU's approximation, as it is written out and factored.
	geluCubic = oneOf(
		times(add(x, oneOf(times(cubed, 0.044715), mul(mul(times(x, 0.044715), x), x))), math.Sqrt(2/math.Pi)),
		product(x, add(exactly(1), geluQuadratic), math.Sqrt(2/math.Pi)),
	)
	relu6OfShifted = is(ops.Unary{Fn: ops.Clip, Beta: 6}, add(x, exactly(3)))
)

var activationRules = []rule{
	{product(x, add(apply(ops.Erf, times(x, 1/math.Sqrt2)), exactly(1)), 0.5), activation(ops.Unary{Fn: ops.Gelu})},
	{product(x, add(apply(ops.Tanh, geluCubic), exactly(1)), 0.5), activation(ops.Unary{Fn: ops.GeluTanh})},
	{mul(x, apply(ops.Sigmoid, x)), activation(ops.Unary{Fn: ops.Silu})},
	{times(mul(x, relu6OfShifted), 1.0/6), activation(ops.Unary{Fn: ops.HardSwish, Alpha: 1.0 / 6, Beta: 0.5})},
	{times(relu6OfShifted, 1.0/6), activation(ops.Unary{Fn: ops.HardSigmoid, Alpha: 1.0 / 6, Beta: 0.5})},
	{mul(x, as("gate", apply(ops.HardSigmoid, x))), func(m *match) value {
		op := opOf[ops.Unary](m, "gate")
		return m.Op(ops.Unary{Fn: ops.HardSwish, Alpha: op.Alpha, Beta: op.Beta}, m.get("x"))
	}},
}

func mean(of pattern, axes string) pattern {
	return is(ops.Reduce{Fn: ops.Mean, Keep: true}, of, anything(axes))
}

// standardised fits v/√(mean(v²) + ε).
func standardised(v pattern) pattern {
	deviation := apply(ops.Sqrt, add(mean(apply(ops.Square, v), "axes"), scalar("epsilon")))
	return oneOf(div(v, deviation), mul(v, apply(ops.Reciprocal, deviation)))
}

var normRules = []rule{
	{standardised(as("centred", sub(x, mean(x, "mean's axes")))), buildNorm},
	{standardised(x), buildNorm},
	{mul(as("norm", node[ops.Norm](nil, x)), anything("operand")), extendNorm},
	{add(as("norm", node[ops.Norm](nil, x, anything("gain"))), anything("operand")), extendNorm},
}

func buildNorm(m *match) value {
	x, rms := m.get("x"), m.old("centred") == nil
	axes := trailingAxes(x, m.old("axes"))
	if axes == 0 || !rms && trailingAxes(x, m.old("mean's axes")) != axes {
		return nil
	}
	return m.Op(ops.Norm{Axes: axes, Epsilon: m.number("epsilon", 0), RMS: rms}, x)
}

// trailingAxes returns how many axes are listed if they are x's last, or else 0.
func trailingAxes(x, list value) int {
	axes, known := list.Ints()
	if !known || !x.Ranked || len(axes) == 0 || slices.Min(graph.Axes(axes, x.Rank())) != x.Rank()-len(axes) {
		return 0
	}
	return len(axes)
}

// extendNorm gives a norm the gain or the bias that follows it.
func extendNorm(m *match) value {
	op := opOf[ops.Norm](m, "norm")
	x := m.get("x")
	operand := m.get("operand")
	if !x.Ranked || !fits(operand, x.Dims) || !operand.Size().Equal(graph.Product(x.Dims[x.Rank()-op.Axes:])) {
		return nil
	}
	if gain := m.get("gain"); gain != nil {
		return m.Op(op, x, gain, operand)
	}
	return m.Op(op, x, operand)
}

// absorbPadding has a convolution do the padding with zeros that comes before it.
func absorbPadding(m *match) value {
	conv, pad := opOf[ops.Conv](m, "y"), m.old("x").Node
	rule := graph.Rule{}
	for _, v := range pad.In {
		rule.In = append(rule.In, v.Type)
	}
	fill, known := pad.In[2].Scalar()
	listsAreCounted := pad.In[1].Static() && pad.In[len(pad.In)-1].Static()
	if !known || fill != 0 || conv.Padding != ops.Explicit || !pad.In[0].Ranked || !listsAreCounted {
		return nil
	}
	before, after := ops.Pad{}.Amounts(&rule)
	pads, known := graph.Numbers(slices.Concat(before, after))
	rank := len(before)
	if !known || slices.Min(pads) < 0 || slices.Max(pads) > 1<<20 {
		return nil
	}
	if ofBatchAndChannels := pads[0] + pads[rank-1] + pads[rank] + pads[2*rank-1]; ofBatchAndChannels != 0 {
		return nil
	}
	pads = slices.Concat(pads[1:rank-1], pads[rank+1:2*rank-1])
	for i, n := range conv.Pads {
		pads[i] += n
	}
	conv.Pads = pads
	return m.Op(conv, m.current(pad.In[0]), m.get("w"))
}
