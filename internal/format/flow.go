package format

import (
	"errors"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

type value = *graph.Value

// Closure gives a body an input for each outer value that it uses. A nil Closure
// stands for a body that is built in place.
type Closure struct {
	symbols      graph.Scope
	outer, inner []value
	captured     map[value]value
}

// Input returns a new input of the body.
func (c *Closure) Input(name string, t graph.Type) *graph.Value { return c.symbols.Input(name, t) }

// Capture returns what stands in the body for a value of the graph around.
func (c *Closure) Capture(v *graph.Value) *graph.Value {
	if c == nil || v == nil || v.Constant != nil {
		return v
	}
	if c.captured == nil {
		c.captured = map[value]value{}
	}
	if inner := c.captured[v]; inner != nil {
		return inner
	}
	if _, fixed := graph.Numbers(v.Elems); fixed && v.Elems != nil && v.Static() {
		c.captured[v] = settled(v)
		return c.captured[v]
	}
	inner := c.Input(v.Name, v.Type)
	c.captured[v] = inner
	c.outer = append(c.outer, v)
	c.inner = append(c.inner, inner)
	return inner
}

// settled returns shape arithmetic whose elements are all numbers as a constant,
// since an input would lose them.
func settled(v value) value {
	elements := generic.Map(v.Elems, graph.Dim.Int64)
	return ops.Filled(v.DType, elements, ops.MustBeKnown(v.Type)...)
}

func graphOf(inputs, results []value) *graph.Graph {
	outputs := make([]graph.Output, len(results))
	for i, v := range results {
		outputs[i].Value = v
	}
	return graph.New(inputs, outputs)
}

// Branch builds one of two ways to get some values.
type Branch func(c *Closure) []*graph.Value

// Choose returns the values of one branch or the other. A branch that does not
// fit the shapes at hand is an error only if it is taken.
func Choose(b *ops.Builder, condition *graph.Value, then, otherwise Branch) []*graph.Value {
	if holds, ok := condition.Ints(); ok && len(holds) == 1 && condition.DType == tensor.Bool {
		if holds[0] != 0 {
			return then(nil)
		}
		return otherwise(nil)
	}
	c := &Closure{}
	yes, yesErr := tryBranch(c, then)
	no, noErr := tryBranch(c, otherwise)
	switch {
	case yesErr != nil && noErr != nil:
		graph.Check(yesErr)
	case yesErr != nil:
		yes = fault(b, yesErr, no)
	case noErr != nil:
		no = fault(b, noErr, yes)
	}
	op := ops.If{Then: graphOf(c.inner, yes), Else: graphOf(c.inner, no)}
	return b.Node(op, slices.Concat([]value{condition}, c.outer)...)
}

// tryBranch returns the failure of a branch that does not fit the shapes at hand.
func tryBranch(c *Closure, build Branch) (results []value, err error) {
	err = graph.Try(func() { results = build(c) })
	if errors.As(err, new(refusal)) || errors.As(err, new(*graph.PanicError)) {
		graph.Check(err)
	}
	return results, err
}

// fault returns values that are like others, but fail when they are computed.
func fault(b *ops.Builder, err error, others []value) []value {
	op := ops.Fault{Reason: err.Error()}
	for _, v := range others {
		op.Types = append(op.Types, RankOnly(v.Type))
	}
	return b.Node(op)
}

type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// RefuseOn is [graph.Check] for a fault that stops an import even in a branch
// that may never run.
func RefuseOn(err error) {
	if err != nil {
		graph.Check(refusal{err})
	}
}

// RankOnly returns t without its dimensions and contents.
func RankOnly(t graph.Type) graph.Type {
	return graph.Type{Kind: t.Kind, DType: t.DType, Item: t.Item, Ranked: t.Ranked, Dims: graph.Unknowns(len(t.Dims))}
}

// Step builds one trip of a loop. It returns whether to go on, the carried
// values for the next trip, and then tensors to stack.
type Step func(c *Closure, trip, going *graph.Value, carried []*graph.Value) []*graph.Value

// Loop returns the last carried values, and then the stacks. The body is built
// for the types of the first trip, and again for less and less until what it
// assumes of its inputs is true of its outputs.
func Loop(b *ops.Builder, limit, going *graph.Value, initial []*graph.Value, build Step) []*graph.Value {
	types := generic.Map(initial, func(v value) graph.Type { return v.Type })
	for {
		c := &Closure{}
		inputs := []value{
			c.Input("trip", graph.TensorType(tensor.Int64)),
			c.Input("going", graph.TensorType(tensor.Bool)),
		}
		for _, t := range types {
			inputs = append(inputs, c.Input("", t))
		}
		results := build(c, inputs[0], inputs[1], inputs[2:])
		if len(results) < 1+len(initial) {
			graph.Failf("the body has too few outputs for %d carried values", len(initial))
		}
		results[0] = scalar(b, results[0])
		stable := true
		for i := range types {
			if loosen(&types[i], inputs[2+i], results[1+i]) {
				stable = false
			}
		}
		if stable {
			op := ops.Loop{Body: graphOf(slices.Concat(inputs, c.inner), results), Carried: len(initial)}
			controls := []value{scalar(b, limit), scalar(b, going)}
			return b.Node(op, slices.Concat(controls, initial, c.outer)...)
		}
	}
}

func scalar(b *ops.Builder, x value) value {
	if x.Rank() == 0 {
		return x
	}
	return b.Reshape(x)
}

// loosen takes from t, the type of a trip's input, what is not true of the next
// trip's. It reports whether there was any such thing.
func loosen(t *graph.Type, current, next value) (changed bool) {
	if !t.Ranked {
		return false
	}
	if t.Rank() != next.Rank() {
		t.Ranked, t.Dims = false, nil
		return true
	}
	t.Dims = slices.Clone(t.Dims)
	for axis, d := range t.Dims {
		if d != graph.Unknown && !current.Dims[axis].Equal(next.Dims[axis]) {
			t.Dims[axis] = graph.Unknown
			changed = true
		}
	}
	return changed
}
