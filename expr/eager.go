package expr

import (
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
)

// computeNow returns results that hold their contents or a failure, and nothing
// of their operands.
func (ex *Executor) computeNow(o *operation) []*Var {
	var room [5]*graph.Array
	in := room[:0]
	var err error
	for _, v := range o.in {
		in = append(in, &v.data)
		if !v.ready && err == nil {
			err = v.failure()
		} else if v.isParam() && err == nil && !ex.closed {
			err = v.settle()
		}
	}
	if ex.closed {
		err = errClosed
	}
	var arrays []graph.Array
	if err == nil {
		arrays, err = ex.run(o, in)
		if err != nil {
			err = o.blame(err)
		}
	}
	if err != nil {
		return unready(o.mustSketch((*Var).present), err)
	}
	out := make([]*Var, len(arrays))
	for i, a := range arrays {
		out[i] = &Var{data: a, ready: true}
		ex.own(&a)
		for _, v := range o.in {
			if v.input != nil && (a.Strings != nil || memory.Overlap(a.Bytes, v.data.Bytes)) {
				v.share()
			}
		}
	}
	return out
}

func (ex *Executor) run(o *operation, in []*graph.Array) ([]graph.Array, error) {
	if o.op != nil {
		if _, err := ex.eager.Infer(o.op, in); err != nil {
			return nil, err
		}
		return ex.eager.Run(ex.ctx, o.op)
	}
	g := o.mustSketch((*Var).present)
	results, err := ex.eager.Evaluate(ex.ctx, g, in)
	arrays := make([]graph.Array, len(results))
	for i, a := range results {
		arrays[i] = *a
	}
	return arrays, err
}

// present returns the type, with whatever contents there are now.
func (v *Var) present() graph.Type {
	t := v.known()
	if v.ready && v.data.Remote == nil {
		t.Data = &v.data
	}
	return t
}
