package expr

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/grad"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Grad returns the gradient of y, which is one float, with respect to each of
// some Vars. They are expressions too, so they have gradients of their own.
//
// A lazy executor can differentiate by a Param, an Input or anything made from
// them. An eager one records only the work that depends on a Param.
//
// It is an error if y does not depend on one of the Vars, or does so through an
// operator that has no gradient.
func Grad(y *Var, by ...*Var) (gradients []*Var, err error) {
	if err := checkGrad(y, by); err != nil {
		return nil, fmt.Errorf("expr.Grad: %w", err)
	}
	var totals map[*Var]*Var
	err = Try(func() { totals = pullBack(y, by) })
	if err != nil {
		return nil, err
	}
	for i, v := range by {
		total, reached := totals[v]
		if !reached {
			return nil, fmt.Errorf("expr.Grad: the result does not depend on %s, "+
				"or does so only through integers or StopGradient", v.ordinal(i))
		}
		if total == nil {
			total = FullLike(v, 0)
		}
		gradients = append(gradients, total)
	}
	return gradients, nil
}

// StopGradient returns x, as a value that [Grad] takes to be constant.
func StopGradient(x *Var) *Var { return applyToElements("StopGradient", ops.Detach{}, x) }

func checkGrad(y *Var, by []*Var) error {
	if y == nil || slices.Contains(by, nil) {
		return errors.New("a Var is nil")
	}
	if size := y.shape().Size(); !y.DType().IsFloat() || size >= 0 && size != 1 {
		return fmt.Errorf("the result is %v, want one float: take its Sum or its Mean", y.known())
	}
	for i, v := range by {
		switch {
		case !v.DType().IsFloat():
			return fmt.Errorf("%s is %v, want floats", v.ordinal(i), v.DType())
		case v.ex != nil && v.ex.mode == Eager && !v.isRecorded():
			return fmt.Errorf("%s does not depend on a Param, so an eager executor has no record of its uses",
				v.ordinal(i))
		case v.ex == nil || v.ex.mode != Eager && v.sources == 0:
			return fmt.Errorf("%s is a constant: make it a Param", v.ordinal(i))
		}
	}
	return nil
}

func (v *Var) ordinal(i int) string {
	if v.name != "" {
		return fmt.Sprintf("%q", v.name)
	}
	return fmt.Sprint("Var ", i)
}

// pullBack returns the gradient of each Var between some and y, where nil is zero.
func pullBack(y *Var, by []*Var) map[*Var]*Var {
	work := history(y)
	varies := varying(work, by)
	totals := map[*Var]*Var{y: FullLike(y, 1)}
	for _, o := range slices.Backward(work) {
		given := make([]*Var, len(o.out))
		wanted := make([]bool, len(o.in))
		reached := false
		for i, v := range o.out {
			total, ok := totals[v]
			given[i] = total
			reached = reached || ok
		}
		if !reached || !o.passesGradients() {
			continue
		}
		for i, v := range o.in {
			wanted[i] = varies[v.original()]
		}
		for i, part := range o.gradients(wanted, given) {
			v := o.in[i].original()
			if part != nil && totals[v] != nil {
				totals[v] = Add(totals[v], part)
			} else if wanted[i] {
				totals[v] = cmp.Or(totals[v], part)
			}
		}
	}
	return totals
}

// varying returns the Vars that some work makes vary smoothly with those of by.
func varying(work []*operation, by []*Var) map[*Var]bool {
	varies := map[*Var]bool{}
	for _, v := range by {
		varies[v] = true
	}
	isVarying := func(v *Var) bool { return varies[v.original()] }
	for _, o := range work {
		if o.passesGradients() && slices.ContainsFunc(o.in, isVarying) {
			for _, v := range o.out {
				varies[v] = v.DType().IsFloat()
			}
		}
	}
	return varies
}

func (o *operation) passesGradients() bool {
	_, stops := o.op.(ops.Detach)
	return !stops
}

// gradients returns those of the wanted operands, from those of the results.
func (o *operation) gradients(wanted []bool, given []*Var) []*Var {
	found := make([]*Var, len(o.in))
	operands := slices.Concat(o.in, o.out)
	var seeded, flowing []int // the results and the operands that have gradients
	for i, v := range given {
		if v != nil {
			seeded = append(seeded, i)
			operands = append(operands, v)
		}
	}
	if seeded == nil || !slices.Contains(wanted, true) {
		return found
	}
	back := operation{name: "Grad(" + o.name + ")", in: operands, readsLoD: o.readsLoD}
	back.build = func(b *ops.Builder, all []value) (results []value) {
		in := all[:len(o.in)]
		out := all[len(o.in):][:len(o.out)]
		seeds := make([]value, len(o.out))
		for at, i := range seeded {
			seeds[i] = all[len(in)+len(out)+at]
		}
		parts := o.differentiate(b, in, out, seeds, wanted, flowing)
		if flowing == nil {
			flowing = present(parts)
		}
		for _, i := range flowing {
			if parts[i] == nil {
				parts[i] = grad.Zeros(b, in[i])
			}
			results = append(results, parts[i])
		}
		return results
	}
	back.label = func(at int, result *Var) {
		result.layout = o.in[flowing[at]].layout
		result.lod = o.in[flowing[at]].lod
	}
	refresh(operands)
	back.mustSketch((*Var).certain) // this sets flowing
	if flowing != nil {
		for at, v := range back.results() {
			found[flowing[at]] = v
		}
	}
	return found
}

// differentiate takes the shortest way that it can to the operands' gradients.
// flowing lists those that the first sketch found, and is nil in that sketch.
func (o *operation) differentiate(b *ops.Builder, in, out, seeds []value, wanted []bool, flowing []int) []value {
	if o.pull != nil {
		if parts := o.pull(b, in, out, seeds, wanted); parts != nil {
			return parts
		}
	}
	if flowing != nil && o.isLoweredTo(in, out) {
		// These nodes may reach a value by a way that the first sketch did not.
		parts := grad.Of(out, seeds, in, wanted)
		if slices.Equal(present(parts), flowing) {
			return parts
		}
	}
	return o.differentiateAfresh(b, in, out, seeds, wanted)
}

// certain returns the type, with the contents if no later write can change the result.
func (v *Var) certain() graph.Type {
	if v.ex == nil || v.ex.mode == Eager {
		return v.present()
	}
	return v.known()
}

// present lists the positions of the values that are not nil.
func present(values []value) (positions []int) {
	for i, v := range values {
		if v != nil {
			positions = append(positions, i)
		}
	}
	return positions
}

// differentiateAfresh makes the operation's nodes again, for a graph that lacks
// them, and keeps only those that out cannot stand for.
func (o *operation) differentiateAfresh(b *ops.Builder, in, out, seeds []value, wanted []bool) []value {
	var kept graph.Rewriter
	parts := grad.Through(b, in, wanted, seeds, func(in []value) []value {
		again := o.inline(in)
		for i, v := range again {
			if v.Node != nil && !slices.Contains(in, v) {
				kept.Replace(v, out[i])
			}
		}
		return again
	})
	nodes := graph.Between(slices.Concat(in, out, seeds), ops.Permute(parts, present(parts)))
	isReplaced := func(n *graph.Node) bool { return len(n.Out) == 1 && kept.Value(n.Out[0]) != n.Out[0] }
	nodes = slices.DeleteFunc(nodes, isReplaced)
	kept.Walk(&graph.Graph{Nodes: nodes}, func(*graph.Node) []value { return nil })
	return kept.Values(parts)
}

// isLoweredTo reports whether out was made from in, with a value for each operand.
func (o *operation) isLoweredTo(in, out []value) bool {
	for i, v := range in {
		if o.in[slices.Index(in, v)] != o.in[i] {
			return false
		}
	}
	isLeaf := func(v value) bool { return v.Node == nil }
	if o.callsModel() || slices.ContainsFunc(out, isLeaf) {
		return false
	}
	isOther := func(v value) bool { return isLeaf(v) && v.Constant == nil && !slices.Contains(in, v) }
	readsOther := func(n *graph.Node) bool { return slices.ContainsFunc(n.In, isOther) }
	return !slices.ContainsFunc(graph.Between(in, out), readsOther)
}
