package paddle

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// controls are the operators that work on variables and blocks, and not on values.
var controls map[string]func(*scope, *ops.Builder, *call)

func init() {
	controls = map[string]func(*scope, *ops.Builder, *call){
		"pir.if": pirIf, "pir.while": pirWhile,
		"conditional_block": conditionalBlock, "select_input": selectInput, "while": legacyWhile,
	}
}

func (c *call) need(blocks int, slot string) []string {
	if len(c.blocks) != blocks || len(c.inputs[slot]) == 0 {
		graph.Failf("want %d blocks and the input %s", blocks, slot)
	}
	return c.inputs[slot]
}

// defined returns those of some variables that have values.
func (s *scope) defined(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return s.lookup(name).value == nil })
}

func (s *scope) setAll(b *ops.Builder, names []string, values []value) {
	if len(names) != len(values) {
		graph.Failf("it has %d values for %d variables", len(values), len(names))
	}
	for i, name := range names {
		s.set(b, name, variable{value: values[i]})
	}
}

// giving is a branch whose result is a value of the graph around.
func giving(v value) format.Branch {
	return func(closure *format.Closure) []value { return []value{closure.Capture(v)} }
}

func pirIf(s *scope, b *ops.Builder, c *call) {
	condition := s.find(c.need(2, "X")[0]).value
	written := s.defined(slices.Concat(c.blocks[0].writes, c.blocks[1].writes))
	branch := func(body *block) format.Branch {
		return func(closure *format.Closure) []value {
			inner := s.newScope(s, body, closure)
			inner.run()
			return inner.all(slices.Concat(body.yields, written))
		}
	}
	if names := slices.Concat(c.outputs["Out"], written); len(names) > 0 {
		s.setAll(b, names, format.Choose(b, condition, branch(c.blocks[0]), branch(c.blocks[1])))
	}
}

// conditionalBlock runs a block or does not. A variable that only the block writes
// is otherwise an empty tensor, which select_input then passes over.
func conditionalBlock(s *scope, b *ops.Builder, c *call) {
	condition := s.find(c.need(1, "Cond")[0]).value
	body := c.blocks[0]
	if c.attrs["is_scalar_condition"] != true {
		graph.Failf("only a scalar condition is supported")
	}
	isPrivate := func(name string) bool { return !slices.Contains(c.outputs["Out"], name) }
	written := slices.DeleteFunc(slices.Clone(body.writes), isPrivate)
	if len(written) == 0 {
		return
	}
	types := generic.Map(written, func(name string) graph.Type { return typeOf(s.declared(name)) })
	run := func(closure *format.Closure) []value {
		inner := s.newScope(s, body, closure)
		inner.run()
		results := make([]value, len(written))
		for i, name := range written {
			results[i] = inner.lookup(name).value
			if results[i] == nil { // only gradients read it
				results[i] = blank(b, types[i])
			}
			types[i] = results[i].Type
		}
		return results
	}
	skip := func(closure *format.Closure) []value {
		results := make([]value, len(written))
		for i, name := range written {
			results[i] = closure.Capture(s.lookup(name).value)
			if results[i] == nil {
				results[i] = blank(b, types[i])
			}
		}
		return results
	}
	s.setAll(b, written, format.Choose(b, condition, run, skip))
}

// blank returns zeros that have the fixed dimensions of a type, and 0 for the others.
func blank(b *ops.Builder, t graph.Type) value {
	dims := generic.Map(t.Dims, func(d graph.Dim) int { return generic.Pick(d.IsConst(), d.Int(), 0) })
	dtype := generic.Pick(graph.IsReal(t.DType), t.DType, tensor.Float32)
	return b.Op(ops.Expand{}, ops.Scalar(dtype, 0), ops.Ints(dims...))
}

func selectInput(s *scope, b *ops.Builder, c *call) {
	mask := s.find(c.need(0, "Mask")[0]).value
	choices := s.all(c.need(0, "X"))
	chosen := choices[0]
	for i, other := range choices[1:] {
		selected := b.Op(ops.Equal, mask, ops.Like(mask, float64(i+1)))
		chosen = format.Choose(b, selected, giving(other), giving(chosen))[0]
	}
	s.setAll(b, c.outputs["Out"], []value{chosen})
}

func pirWhile(s *scope, b *ops.Builder, c *call) {
	operands := c.need(1, "X")
	body := c.blocks[0]
	if len(body.Args) != len(operands)-1 || len(body.yields) != len(operands) {
		graph.Failf("the body takes %d values and gives %d, but the loop has %d",
			len(body.Args), len(body.yields), len(operands))
	}
	written := s.defined(body.writes)
	first := slices.Concat(operands, written)
	args := slices.Concat(body.Args, written)
	next := slices.Concat(body.yields, written)
	results := s.loop(b, body, first, args, next)
	s.setAll(b, slices.Concat(c.outputs["Out"], written), results)
}

func legacyWhile(s *scope, b *ops.Builder, c *call) {
	condition := c.need(1, "Condition")[:1]
	written := s.defined(c.blocks[0].writes)
	if !slices.Contains(written, condition[0]) {
		graph.Failf("the body never changes the condition")
	}
	state := slices.Concat(condition, written)
	s.setAll(b, written, s.loop(b, c.blocks[0], state, written, state))
}

// loop returns the last values that a body carries. It starts from a condition and
// values in the outer variables first; a trip takes the values as args, and leaves
// the next condition and values in next.
func (s *scope) loop(b *ops.Builder, body *block, first, args, next []string) []value {
	initial := s.all(first)
	forever := ops.Filled(tensor.Int64, []int64{math.MaxInt64})
	var retyped bool
	trip := func(c *format.Closure, _, _ value, carried []value) []value {
		inner := s.newScope(s, body, c)
		for i, name := range args {
			inner.values[name] = variable{value: carried[i]}
		}
		inner.run()
		results := inner.all(next)
		// A variable that the body is the first to set starts as a number of any type.
		for i, before := range carried {
			after := results[1+i]
			if before.Kind == graph.Tensor && after.Kind == graph.Tensor && after.DType != before.DType {
				initial[1+i] = b.Cast(initial[1+i], after.DType)
				results[1+i] = before
				retyped = true
			}
		}
		return results
	}
	for {
		retyped = false
		results := format.Loop(b, forever, initial[0], initial[1:], trip)
		s.spend()
		if !retyped {
			return results
		}
	}
}
