package expr

import (
	"cmp"
	"slices"
)

func (v *Var) isParam() bool { return v.input != nil && v.sources == paramSource }

// isRecorded reports whether an eager value depends on a Param.
func (v *Var) isRecorded() bool { return v.tape != nil || v.original().isParam() }

// original returns the input that v is a snapshot of, or else v.
func (v *Var) original() *Var { return cmp.Or(v.snapshotOf, v) }

// record has the results of eager work remember it, for as long as they live.
func (ex *Executor) record(o operation, out []*Var) {
	ex.operations++
	o.in = slices.Clone(o.in)
	o.out = slices.Clone(out)
	o.serial = ex.operations
	for i, v := range o.in {
		if v.input != nil { // it may be written before the gradient is taken
			v.share()
			o.in[i] = &Var{
				ex: ex, layout: v.layout, lod: v.lod,
				data: v.data, ready: v.ready, typ: v.typ, err: v.failure(),
				snapshotOf: v,
			}
		}
	}
	for _, v := range out {
		if v.DType().IsFloat() {
			v.tape = &o
		}
	}
}

// history returns the lazy or recorded operations that lead to y, producers first.
func history(y *Var) []*operation {
	return leadingTo([]*Var{y}, func(v *Var) *operation { return cmp.Or(v.from, v.tape) })
}
