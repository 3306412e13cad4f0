package grad

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	rule(branch)
	rule(loop)
	rule(func(d *node, op ops.Recurrent) { d.through(func(in []value) []value { return d.recur(op, in) }) })
	rule(custom)
}

func custom(d *node, op ops.Custom) {
	switch {
	case op.Definition.Gradient != nil:
		for i, gradient := range op.Gradient(d.in, d.out, d.gradients()) {
			d.give(i, func() value { return gradient })
		}
	case op.Definition.Expand != nil:
		d.through(func(in []value) []value { return op.Expand(d.Builder, in) })
	default:
		refuse(op)
	}
}

func (d *node) needTensors() {
	if slices.ContainsFunc(slices.Concat(d.in, d.out), func(v value) bool { return v.Kind != graph.Tensor }) {
		graph.Failf("%s has no gradient where it takes or gives anything but tensors", graph.OpName(d.op))
	}
}

// branch runs the branch that was taken again, with its gradient.
func branch(d *node, op ops.If) {
	d.needTensors()
	backward := func(body *graph.Graph) format.Branch {
		return func(c *format.Closure) (results []value) {
			in := generic.Map(d.in[1:], c.Capture)
			given := generic.Map(d.given, c.Capture)
			forward := func(in []value) []value { return graph.Inline(body, in) }
			for i, gradient := range Through(d.Builder, in, d.wanted[1:], given, forward) {
				if d.wanted[1+i] {
					results = append(results, d.orZeros(gradient, in[i]))
				}
			}
			return results
		}
	}
	found := format.Choose(d.Builder, d.in[0], backward(op.Then), backward(op.Else))
	for i, v := range d.in {
		if d.wants(i) {
			d.found[i] = d.shaped(found[0], v)
			found = found[1:]
		}
	}
}

// tripBuilder builds one trip of a loop. It gives the next carried values, and then those to stack.
type tripBuilder func(c *format.Closure, trip value, carried []value) []value

// repeat is a loop of a number of trips.
func (d *node) repeat(trips value, initial []value, build tripBuilder) []value {
	body := func(c *format.Closure, trip, going value, carried []value) []value {
		return append([]value{going}, build(c, trip, carried)...)
	}
	return format.Loop(d.Builder, trips, ops.Scalar(tensor.Bool, 1), initial, body)
}

// history runs a loop again, and stacks the number and the carried values of each trip.
func (d *node) history(op ops.Loop) (trips value, states []value) {
	in := op.Body.Inputs
	outputs := slices.Clone(op.Body.Outputs[:1+op.Carried])
	for _, v := range slices.Concat(in[:1], in[2:][:op.Carried]) {
		outputs = append(outputs, graph.Output{Value: v})
	}
	stacking := ops.Loop{Body: graph.New(in, outputs), Carried: op.Carried}
	stacks := d.Node(stacking, d.in...)[op.Carried:]
	return d.Squeeze(d.Dim(stacks[0], 0), 0), stacks[1:]
}

// loop goes through the trips backwards. It carries the gradients of the carried
// values, and the running sums for the values that stay the same.
func loop(d *node, op ops.Loop) {
	d.needTensors()
	trips, states := d.history(op)
	var carried, sliced []int // positions among the inputs
	var initial []value
	users := op.Body.Users()
	for i, v := range d.in {
		switch readers := users[op.Body.Inputs[i]]; {
		case i < 2 || !v.DType.IsFloat():
		case i < 2+op.Carried:
			carried = append(carried, i)
			initial = append(initial, d.gradient(i-2))
		case d.wanted[i] && len(readers) == 1 && takesOneSlice(readers[0]):
			sliced = append(sliced, i)
		case d.wanted[i]:
			carried = append(carried, i)
			initial = append(initial, Zeros(d.Builder, v))
		}
	}
	found := d.repeat(trips, initial, func(c *format.Closure, trip value, gradients []value) []value {
		trip = d.Sub(d.Sub(c.Capture(trips), trip), ops.Int(1))
		now := func(stack value) value {
			if stack == nil {
				return nil
			}
			return d.Op(ops.Gather{}, c.Capture(stack), trip)
		}
		in := []value{trip, ops.Scalar(tensor.Bool, 1)}
		in = append(in, generic.Map(states, now)...)
		in = append(in, generic.Map(d.in[2+op.Carried:], c.Capture)...)
		ofStacked := generic.Map(d.given[op.Carried:], now)
		return d.undoTrip(op, in, carried, sliced, gradients, ofStacked)
	})
	for at, i := range carried {
		d.give(i, func() value { return d.shaped(found[at], d.in[i]) })
	}
	for at, i := range sliced {
		x := d.in[i]
		positions := found[len(carried)+2*at]
		gradients := found[len(carried)+2*at+1]
		gradients = d.ReshapeTo(gradients, d.Dim(positions, 0), d.Dims(x, 1, rank(x)))
		d.found[i] = d.Op(ops.ScatterND{Scattering: adding}, Zeros(d.Builder, x), d.Unsqueeze(positions, 1), gradients)
	}
}

// takesOneSlice finds how a body reads a sequence. To sum its gradient whole on
// each trip would take quadratic time.
func takesOneSlice(n *graph.Node) bool {
	return n != nil && n.Op == (ops.Gather{}) && n.In[1].Rank() == 0
}

// undoTrip returns the gradients to carry to the trip before, and then the position
// and the gradient of each slice that this one read.
func (d *node) undoTrip(op ops.Loop, in []value, carried, sliced []int, gradients, ofStacked []value) []value {
	var inlined graph.Rewriter
	distinct := generic.Map(in, func(v value) value { return d.Op(ops.Identity{}, v) })
	out := inlined.Inline(op.Body, distinct)
	given := slices.Concat(make([]value, 1+op.Carried), ofStacked)
	var wanted, positions []value
	for at, i := range carried {
		wanted = append(wanted, inlined.Value(op.Body.Inputs[i]))
		if i < 2+op.Carried {
			given[i-1] = gradients[at]
		}
	}
	users := op.Body.Users()
	for _, i := range sliced {
		reader := users[op.Body.Inputs[i]][0]
		wanted = append(wanted, inlined.Value(reader.Out[0]))
		positions = append(positions, inlined.Value(reader.In[1]))
	}
	for i, gradient := range given {
		if gradient != nil {
			given[i] = d.shaped(gradient, out[i])
		}
	}
	var results []value
	for at, gradient := range Pull(out, given, wanted, in) {
		if at >= len(carried) {
			results = append(results, positions[at-len(carried)])
		} else if carried[at] >= 2+op.Carried {
			gradient = plus(d.Builder, gradients[at], gradient)
		}
		results = append(results, d.orZeros(gradient, wanted[at]))
	}
	return results
}
