package compile

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// A pattern describes how a value is made. It reports whether v fits in some way
// with which the rest of the match fits too, and tries every way.
type pattern func(m *match, v value, rest func() bool) bool

// match is what a pattern has found so far.
type match struct {
	*ops.Builder
	names  []string
	values []value
	inner  []*graph.Node
	// current maps a matched value into the graph being built.
	current func(value) value
}

// old returns the value that has a name, in the graph being searched, or nil.
func (m *match) old(name string) value {
	if i := slices.Index(m.names, name); i >= 0 {
		return m.values[i]
	}
	return nil
}

// get returns the value that has a name, to build on, or nil.
func (m *match) get(name string) value {
	if v := m.old(name); v != nil {
		return m.current(v)
	}
	return nil
}

// number returns the scalar that has a name, or fallback if none was matched.
func (m *match) number(name string, fallback float64) float64 {
	if v := m.old(name); v != nil {
		fallback, _ = v.Scalar()
	}
	return fallback
}

// opOf returns the operator that made the value that has a name.
func opOf[T graph.Op](m *match, name string) T { return m.old(name).Node.Op.(T) }

// A rule replaces what a pattern finds. build returns nil to decline.
type rule struct {
	find  pattern
	build func(m *match) value
}

// apply returns the replacement from the first rule that fits v and passes check.
func (m *match) apply(rules []rule, v value, check func() bool) (replacement value) {
	for _, r := range rules {
		if r.find(m, v, func() bool {
			if check() {
				replacement = r.build(m)
			}
			return replacement != nil
		}) {
			break
		}
	}
	return replacement
}

// as names what p fits. A name that is used again must be the same value.
func as(name string, p pattern) pattern {
	return func(m *match, v value, rest func() bool) bool {
		if bound := m.old(name); bound != nil {
			return bound == v && rest()
		}
		n := len(m.names)
		m.names = append(m.names, name)
		m.values = append(m.values, v)
		defer func() { m.names, m.values = m.names[:n], m.values[:n] }()
		return p(m, v, rest)
	}
}

// such fits any value that passes a test.
func such(test func(value) bool) pattern {
	return func(_ *match, v value, rest func() bool) bool { return test(v) && rest() }
}

// anything fits every value, and names it.
func anything(name string) pattern { return as(name, whatever) }

var whatever = such(func(value) bool { return true })

// scalar fits a constant that is one finite number, and names it.
func scalar(name string) pattern {
	return as(name, such(func(v value) bool {
		x, ok := v.Scalar()
		return ok && x-x == 0
	}))
}

// about fits a constant that is one number, as near to k as exporters write it.
func about(k float64) pattern {
	return such(func(v value) bool {
		x, ok := v.Scalar()
		return ok && math.Abs(x-k) <= 1e-6*math.Abs(k)
	})
}

// exactly fits a constant that is the one number k.
func exactly(k float64) pattern {
	return such(func(v value) bool {
		x, ok := v.Scalar()
		return ok && x == k
	})
}

func oneOf(choices ...pattern) pattern {
	return func(m *match, v value, rest func() bool) bool {
		for _, p := range choices {
			if p(m, v, rest) {
				return true
			}
		}
		return false
	}
}

// node fits the result of a T that passes test, if there is one. The node must
// have as many inputs as are given, unless none are.
func node[T graph.Op](test func(T) bool, in ...pattern) pattern {
	return func(m *match, v value, rest func() bool) bool {
		op, ok := graph.Producer[T](v)
		if !ok || test != nil && !test(op) || in != nil && len(in) != len(v.Node.In) {
			return false
		}
		n := len(m.inner)
		m.inner = append(m.inner, v.Node)
		defer func() { m.inner = m.inner[:n] }()
		return all(m, in, v.Node.In, rest)
	}
}

func all(m *match, patterns []pattern, values []value, rest func() bool) bool {
	if len(patterns) == 0 {
		return rest()
	}
	return patterns[0](m, values[0], func() bool { return all(m, patterns[1:], values[1:], rest) })
}

// is fits the result of exactly one operator.
func is[T interface {
	graph.Op
	comparable
}](op T, in ...pattern) pattern {
	return node(func(other T) bool { return other == op }, in...)
}

func binary(op ops.Binary, x, y pattern) pattern {
	if op.Commutes() {
		return oneOf(is(op, x, y), is(op, y, x))
	}
	return is(op, x, y)
}

func add(x, y pattern) pattern { return binary(ops.Add, x, y) }
func sub(x, y pattern) pattern { return binary(ops.Sub, x, y) }
func mul(x, y pattern) pattern { return binary(ops.Mul, x, y) }
func div(x, y pattern) pattern { return binary(ops.Div, x, y) }

func apply(fn ops.Function, x pattern) pattern {
	return node(func(op ops.Unary) bool { return op.Fn == fn }, x)
}

// times fits x·k, written as a product or a quotient.
func times(x pattern, k float64) pattern { return oneOf(mul(x, about(k)), div(x, about(1/k))) }

// product fits x·y·k, however it is bracketed.
func product(x, y pattern, k float64) pattern {
	return oneOf(times(mul(x, y), k), mul(times(x, k), y), mul(x, times(y, k)))
}

// floating limits p to floats.
func floating(p pattern) pattern {
	return func(m *match, v value, rest func() bool) bool { return v.DType.IsFloat() && p(m, v, rest) }
}

func isFloat32(v value) bool { return v.Kind == graph.Tensor && v.DType == tensor.Float32 }

// sameShape reports whether two tensors provably have one shape.
func sameShape(a, b value) bool { return a.Ranked && b.Ranked && graph.EqualDims(a.Dims, b.Dims) }

// fits reports whether part provably broadcasts to dims without enlarging them.
func fits(part value, dims []graph.Dim) bool { return part.Ranked && ops.Fits(part.Dims, dims) }

func allConstant(values []value) bool {
	return !slices.ContainsFunc(values, func(v value) bool { return v.Constant == nil })
}

func allRanked(values []value) bool {
	return !slices.ContainsFunc(values, func(v value) bool { return !v.Ranked })
}

// constant fits a constant, and names it.
func constant(name string) pattern {
	return as(name, such(func(v value) bool { return v.Constant != nil }))
}
