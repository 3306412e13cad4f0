// Package grad differentiates graphs, in reverse mode.
//
// A gradient is more nodes of the same operators, so it is compiled with the
// work that it belongs to, and has gradients of its own. A primitive has a rule
// here, and a composite without one goes by its definition.
package grad

import (
	"reflect"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

type value = *graph.Value

// Pull carries the gradients of some results back to the wanted values that they
// are made from. It looks no further back than those and the fixed ones. A nil
// gradient, given or returned, is zero.
func Pull(results, gradients, wanted, fixed []value) []value {
	nodes := graph.Between(slices.Concat(wanted, fixed), results)
	varies := map[value]bool{}
	for _, v := range wanted {
		varies[v] = true
	}
	for _, n := range nodes {
		spread(n, varies)
	}
	totals := map[value]value{}
	add := func(b *ops.Builder, v, gradient value) {
		if gradient != nil && varies[v] {
			totals[v] = plus(b, totals[v], gradient)
		}
	}
	for i, v := range results {
		add(&ops.Builder{}, v, gradients[i])
	}
	for _, n := range slices.Backward(nodes) {
		d := &node{
			Builder: &ops.Builder{Origin: origin(n)},
			op:      n.Op,
			in:      n.In,
			out:     n.Out,
			given:   generic.Map(n.Out, func(v value) value { return totals[v] }),
			wanted:  generic.Map(n.In, func(v value) bool { return varies[v] }),
		}
		reached := slices.ContainsFunc(d.given, func(v value) bool { return v != nil })
		if !reached || !slices.Contains(d.wanted, true) {
			continue
		}
		for i, gradient := range d.pull() {
			add(d.Builder, n.In[i], gradient)
		}
	}
	return generic.Map(wanted, func(v value) value {
		total := totals[v]
		delete(totals, v) // of a value that is listed twice, the first has it all
		return total
	})
}

// spread marks the outputs of a node that vary smoothly with its inputs.
func spread(n *graph.Node, varies map[value]bool) {
	if !slices.ContainsFunc(n.In, func(v value) bool { return varies[v] }) {
		return
	}
	switch n.Op.(type) {
	case ops.Detach:
		return
	case ops.Quantize, ops.DynamicQuantize, ops.BitCast:
		// Their integers stand for floats, so to stop here would hide a path.
		defer graph.Blame(func() string { return origin(n) })
		refuse(n.Op)
	}
	for _, v := range n.Out {
		varies[v] = v.DType.IsFloat() || v.Kind != graph.Tensor
	}
}

func origin(n *graph.Node) string {
	const prefix = "gradient of "
	return prefix + strings.TrimPrefix(n.Origin, prefix)
}

func refuse(op graph.Op) { graph.Failf("%s has no gradient", graph.OpName(op)) }

// node is what a rule works on.
type node struct {
	*ops.Builder
	op      graph.Op
	in, out []value
	given   []value // for each output; nil for zero
	wanted  []bool  // for each input
	found   []value
}

var rules = map[reflect.Type]func(*node){}

// rule adds the rule for a type of operator.
func rule[T graph.Op](pull func(d *node, op T)) {
	rules[reflect.TypeFor[T]()] = func(d *node) { pull(d, d.op.(T)) }
}

func (d *node) pull() []value {
	defer graph.Blame(func() string { return d.Origin })
	d.found = make([]value, len(d.in))
	if pull := rules[reflect.TypeOf(d.op)]; pull != nil {
		pull(d)
	} else if op, ok := d.op.(ops.Composite); ok {
		d.through(func(in []value) []value { return op.Expand(d.Builder, in) })
	} else {
		refuse(d.op)
	}
	return d.found
}

// through differentiates another way to compute the node.
func (d *node) through(define func(in []value) []value) {
	for _, v := range d.in {
		rank(v)
	}
	d.found = Through(d.Builder, d.in, d.wanted, d.given, define)
}

// Through is Pull for the results that define makes of some inputs, which need not
// be distinct. It returns a gradient for each of them.
func Through(b *ops.Builder, in []value, wanted []bool, gradients []value, define func(in []value) []value) []value {
	own := slices.Clone(in)
	for i, v := range in {
		if wanted[i] {
			own[i] = b.Op(ops.Identity{}, v)
		}
	}
	return Of(define(own), gradients, own, wanted)
}

// Of is Pull for a list of inputs of which some are wanted.
func Of(results, gradients, in []value, wanted []bool) []value {
	var chosen []value
	for i, v := range in {
		if wanted[i] {
			chosen = append(chosen, v)
		}
	}
	chosen = Pull(results, gradients, chosen, in)
	found := make([]value, len(in))
	for i := range in {
		if wanted[i] {
			found[i] = chosen[0]
			chosen = chosen[1:]
		}
	}
	return found
}

func (d *node) wants(input int) bool { return input < len(d.in) && d.wanted[input] }

// give finds the gradient of one input, if it is wanted.
func (d *node) give(input int, find func() value) {
	if d.wants(input) {
		d.found[input] = find()
	}
}

// giveBroadcast is give for an input that the operator broadcasts.
func (d *node) giveBroadcast(input int, find func() value) {
	d.give(input, func() value { return d.sumTo(find(), d.in[input]) })
}

// forbid fails if a gradient is wanted of an input that has none.
func (d *node) forbid(input int, what string) {
	if d.wants(input) {
		graph.Failf("%s has no gradient for %s", graph.OpName(d.op), what)
	}
}

// again returns the first output, for a rule that looks for it among the inputs.
// The one at hand may be from a plan that rounded those differently. Within one
// plan, the compiler merges the two.
func (d *node) again() value { return d.Node(d.op, d.in...)[0] }

// gradient returns that of an output.
func (d *node) gradient(output int) value { return d.orZeros(d.given[output], d.out[output]) }

// gradients returns those of all the outputs.
func (d *node) gradients() []value { return generic.Map(ops.Sequence(len(d.out)), d.gradient) }

func (d *node) orZeros(v, like value) value {
	if v == nil {
		return Zeros(d.Builder, like)
	}
	return v
}

// Zeros returns zeros of the type and the shape of a value.
func Zeros(b *ops.Builder, like value) value {
	return b.Op(ops.Expand{}, ops.Like(like, 0), b.Shape(like))
}
