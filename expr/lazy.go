package expr

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/internal/graph"
)

// postpone returns results that know their types, and how to be computed.
func (ex *Executor) postpone(o operation) []*Var {
	o.in = slices.Clone(o.in)
	if ex.mode == LazyContent {
		for i := len(o.in) - o.shaping; i < len(o.in); i++ {
			o.in[i] = ex.freeze(o.in[i])
		}
	}
	refresh(o.in)
	o.out = unready(o.mustSketch((*Var).known), nil)
	ex.operations++
	o.serial = ex.operations
	o.checked = ex.clock
	for _, result := range o.out {
		result.from = &o
	}
	for _, v := range o.in {
		if v.input != nil {
			v.input.read = true
		}
	}
	o.inherit()
	return slices.Clone(o.out)
}

// freeze returns a constant with the contents that v has now, or else v.
func (ex *Executor) freeze(v *Var) *Var {
	t, err := v.Eval(ex.ctx)
	if err != nil {
		return v
	}
	if v.mayBeOpen() && !v.isStatic() {
		v.measure("LazyContent fixed an open dimension")
	}
	return Const(t)
}

// inherit gives the results the history of the operands.
func (o *operation) inherit() {
	for _, result := range o.out {
		for _, v := range o.in {
			result.sources |= v.sources
			result.written = max(result.written, v.written)
			result.resized = max(result.resized, v.resized)
		}
	}
}

// upstream returns the operations that lead to some Vars, producers first. It
// goes no further than the Vars that follow refuses.
func upstream(targets []*Var, follow func(*Var) bool) []*operation {
	return leadingTo(targets, func(v *Var) *operation {
		if v.from == nil || !follow(v) {
			return nil
		}
		return v.from
	})
}

func leadingTo(targets []*Var, producer func(*Var) *operation) []*operation {
	var found []*operation
	var seen map[*operation]bool
	reach := func(vars []*Var) {
		for _, v := range vars {
			if o := producer(v); o != nil && !seen[o] {
				if seen == nil {
					seen = map[*operation]bool{}
				}
				seen[o] = true
				found = append(found, o)
			}
		}
	}
	reach(targets)
	for i := 0; i < len(found); i++ {
		reach(found[i].in)
	}
	slices.SortFunc(found, func(a, b *operation) int { return cmp.Compare(a.serial, b.serial) })
	return found
}

func (v *Var) refresh() {
	if v.from != nil {
		refresh([]*Var{v})
	}
}

// refresh carries writes to inputs down to some Vars: it drops the contents that
// they outdate, and infers again the shapes.
func refresh(targets []*Var) {
	for _, o := range upstream(targets, func(v *Var) bool { return v.from.checked != v.ex.clock }) {
		o.inherit()
		first := o.out[0]
		if first.written > o.checked {
			for _, v := range o.out {
				v.dropContents()
			}
		}
		if first.resized > o.checked {
			o.reshape()
		}
		o.checked = first.ex.clock
	}
}

// reshape infers the results' types again. Operands that no longer match are no
// mistake yet, since another may be about to be resized.
func (o *operation) reshape() {
	var g *graph.Graph
	err := graph.Try(func() { g = o.sketch((*Var).known) })
	for i := 0; i < len(o.out) && err == nil; i++ {
		v := o.out[i]
		v.typ = typeOnly(g.Outputs[i].Value)
		v.err = nil
		err = o.describe(i, v)
	}
	if err == nil {
		return
	}
	for _, v := range o.out {
		v.typ = &graph.Type{DType: v.typ.DType, Ranked: v.typ.Ranked, Dims: graph.Unknowns(len(v.typ.Dims))}
		v.err = o.blame(err)
	}
}
