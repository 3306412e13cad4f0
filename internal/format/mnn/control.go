package mnn

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	const loopParameters = 92
	define("If", "then_graph else_graph aliases_inputs aliases_outputs", choose)
	define("While", "cond_graph body_graph aliases_inputs aliases_outputs aliases_updates", func(n *node) []value {
		if n.has("cond_graph") {
			return conditionalLoop(n)
		}
		return countedLoop(n)
	})
	except("While", func(o *operation) string {
		return generic.Pick(o.source.byte("main_type") == loopParameters, "lowered by --saveStaticModel", "")
	})
}

func (n *node) subgraph(field string) *network {
	g := n.scope.subgraphs[n.text(field)]
	if g == nil {
		graph.Failf("the model has no subgraph %q", n.text(field))
	}
	return g
}

// aliases returns a list of lists of tensors' names.
func (n *node) aliases(field string) (lists [][]string) {
	for _, r := range n.children(field, fields("data")) {
		lists = append(lists, r.texts("data"))
	}
	return lists
}

// run converts a subgraph in place, with its inputs by name, and returns all its tensors by name.
func (n *node) run(g *network, arguments map[string]tagged) map[string]tagged {
	inputs := map[int]tagged{}
	for index, name := range g.names {
		if t, ok := arguments[name]; ok {
			inputs[index] = t
		}
	}
	results := map[string]tagged{}
	for index, t := range n.scope.convert(g, inputs, n.scope.depth+1).tensors {
		results[g.name(index)] = t
	}
	return results
}

func named(tensors map[string]tagged, name string) tagged {
	t, ok := tensors[name]
	if !ok {
		graph.Failf("nothing defines the tensor %q", name)
	}
	return t
}

// holds tells whether a condition is positive.
func (n *node) holds(x value) value {
	if truth := truthOf(x); truth != nil {
		return n.scalar(truth)
	}
	first := n.At(n.list(x), 0, 0)
	return n.settle(n.Op(ops.Less, ops.Like(x, 0), first), 3)
}

// arguments gives the node's inputs the names that its subgraphs know them by.
func (n *node) arguments(c *format.Closure) map[string]tagged {
	arguments := map[string]tagged{}
	for i, names := range n.aliases("aliases_inputs") {
		for _, name := range names {
			arguments[name] = tagged{c.Capture(n.in(i)), n.inputs[i].traits}
		}
	}
	return arguments
}

func choose(n *node) []value {
	branch := func(field string, side int) format.Branch {
		return func(c *format.Closure) (outputs []value) {
			results := n.run(n.subgraph(field), n.arguments(c))
			var tags []traits
			for _, pair := range n.aliases("aliases_outputs") {
				if len(pair) != 2 {
					graph.Failf("an output has %d names, want one for each branch", len(pair))
				}
				t := named(results, pair[side])
				outputs = append(outputs, t.value)
				tags = append(tags, t.traits)
			}
			n.tags = tags
			return outputs
		}
	}
	return format.Choose(&n.Builder, n.holds(n.in(0)), branch("then_graph", 0), branch("else_graph", 1))
}

// countedLoop is ONNX's Loop. What the body uses of the graph around is carried
// along unchanged; here it is captured, so that its shape and contents stay known.
func countedLoop(n *node) []value {
	body := n.subgraph("body_graph")
	if len(n.inputs) < 2 || len(body.inputs) != len(n.inputs) || len(body.outputs) < len(n.inputs)-1 {
		graph.Failf("it has %d inputs, but its body takes %d and gives %d",
			len(n.inputs), len(body.inputs), len(body.outputs))
	}
	outputs := n.all()[2:]
	if recovered := n.recurrence(body); recovered != nil {
		return recovered
	}
	var changing []int
	var initial []value
	for i, v := range outputs {
		if body.origin(body.outputs[1+i]) != body.inputs[2+i] {
			changing = append(changing, i)
			initial = append(initial, v)
		}
	}
	step := func(c *format.Closure, trip, going value, carried []value) []value {
		inputs := map[int]tagged{body.inputs[0]: laidOut(trip, nchw), body.inputs[1]: laidOut(n.number(going), nchw)}
		for i, t := range n.inputs[2:] {
			if at, changes := slices.BinarySearch(changing, i); changes {
				t.value = carried[at]
			} else {
				t.value = c.Capture(t.value)
			}
			inputs[body.inputs[2+i]] = t
		}
		s := n.scope.convert(body, inputs, n.scope.depth+1)
		next := []value{n.holds(s.find(body.outputs[0]).value)}
		n.tags = nil
		for i, index := range body.outputs[1:] {
			n.tags = append(n.tags, s.find(index).traits)
			if _, changes := slices.BinarySearch(changing, i); changes || i >= len(outputs) {
				next = append(next, s.find(index).value)
			}
		}
		return next
	}
	results := format.Loop(&n.Builder, n.in(0), n.holds(n.in(1)), initial, step)
	for at, i := range changing {
		outputs[i] = results[at]
	}
	return append(outputs, results[len(changing):]...)
}

// origin returns the tensor that one is a copy of, or else that one.
func (g *network) origin(index int) int {
	for _, o := range slices.Backward(g.ops) {
		if at := slices.Index(o.outputs, index); at >= 0 && o.kind == "Identity" && at < len(o.inputs) {
			index = o.inputs[at]
		}
	}
	return index
}

// conditionalLoop is TensorFlow's. Each update names a result of the body, and
// the input that takes it on the next trip.
func conditionalLoop(n *node) []value {
	condition := n.subgraph("cond_graph")
	body := n.subgraph("body_graph")
	updates := n.aliases("aliases_updates")
	first := n.arguments(nil)
	if len(condition.outputs) == 0 || slices.ContainsFunc(updates, func(pair []string) bool { return len(pair) != 2 }) {
		graph.Failf("its condition has no output, or an update is not a pair of names")
	}
	verdict := condition.name(condition.outputs[0])
	initial := generic.Map(updates, func(pair []string) value { return named(first, pair[1]).value })
	updated := func(c *format.Closure, carried []value) map[string]tagged {
		arguments := n.arguments(c)
		for i, pair := range updates {
			arguments[pair[1]] = tagged{carried[i], first[pair[1]].traits}
		}
		return arguments
	}
	test := func(arguments map[string]tagged) value {
		results := n.run(condition, arguments)
		return n.holds(named(results, verdict).value)
	}
	step := func(c *format.Closure, _, going value, carried []value) []value {
		results := n.run(body, updated(c, carried))
		results[verdict] = laidOut(n.number(going), nchw)
		next := generic.Map(updates, func(pair []string) value { return named(results, pair[0]).value })
		goesOn := test(updated(c, next))
		return append([]value{goesOn}, next...)
	}
	limit := ops.Filled(tensor.Int64, []int64{math.MaxInt64})
	last := format.Loop(&n.Builder, limit, test(first), initial, step)
	final := updated(nil, last)
	for _, pair := range updates {
		if _, taken := final[pair[0]]; !taken {
			final[pair[0]] = final[pair[1]]
		}
	}
	var outputs []value
	for _, name := range n.texts("aliases_outputs") {
		outputs = append(outputs, named(final, name).value)
		n.tags = append(n.tags, final[name].traits)
	}
	return outputs
}
