package expr

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Assignment gives an Input or a Param the contents of an expression.
type Assignment struct{ To, From *Var }

// Step is assignments that all see the contents from before any of them, as the
// update of a model in training does. With a lazy executor it is one plan, which
// is compiled on the first run and writes in place.
type Step struct {
	ex      *Executor
	to      []*Var
	targets []*Var // the new contents, and then the results
	job     *job
	planned tick
}

// NewStep returns the step that makes some assignments, and computes some results
// from the contents before them.
func NewStep(assignments []Assignment, results ...*Var) (*Step, error) {
	s := &Step{}
	for _, a := range assignments {
		if a.To == nil || a.From == nil {
			return nil, errors.New("a Var is nil")
		}
		if err := a.To.writable(); err != nil {
			return nil, err
		}
		if slices.Contains(s.to, a.To) {
			return nil, fmt.Errorf("%s is assigned to twice", a.To.title())
		}
		s.ex = a.To.ex
		s.to = append(s.to, a.To)
		s.targets = append(s.targets, a.From)
	}
	s.targets = append(s.targets, results...)
	if s.ex == nil || slices.Contains(results, nil) {
		return nil, errors.New("a step needs an assignment, and no Var may be nil")
	}
	if slices.ContainsFunc(slices.Concat(s.to, s.targets), func(v *Var) bool { return v.ex != nil && v.ex != s.ex }) {
		return nil, errors.New("the Vars belong to different executors")
	}
	return s, nil
}

// Run returns the results. A step that has begun is not cancelled, so that its
// assignments are not left half done; one that fails may have made some.
func (s *Step) Run(ctx context.Context) ([]*tensor.Tensor, error) {
	if s.ex.closed {
		return nil, errClosed
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if s.job == nil || s.planned < s.ex.recut {
		if err := s.plan(ctx); err != nil {
			return nil, err
		}
	}
	into := make([]graph.Array, len(s.to))
	for i, v := range s.to {
		if !v.ready {
			return nil, v.failure()
		}
		if err := v.settle(); err != nil {
			return nil, err
		}
		if err := graph.Try(func() { into[i] = v.destination() }); err != nil {
			return nil, err
		}
	}
	out, err := s.ex.execute(context.WithoutCancel(ctx), s.job, into)
	for i, v := range s.to {
		v.touch()
		if err == nil {
			v.data, v.input.shared = into[i], false
		}
	}
	if misfit, ok := errors.AsType[*exec.OutputError](err); ok {
		return nil, fmt.Errorf("cannot assign %v to %s", misfit.Want, s.to[misfit.Index].title())
	} else if err != nil {
		return nil, err
	}
	var results []*tensor.Tensor
	for i, v := range s.targets[len(s.to):] {
		t, err := (&Var{data: out[len(s.to)+i], layout: v.layout, lod: v.LoD()}).read(context.WithoutCancel(ctx))
		if err != nil {
			return nil, err
		}
		results = append(results, t)
	}
	return results, nil
}

// destination returns memory for an input's next contents: its own, unless something else can see that.
func (v *Var) destination() graph.Array {
	switch {
	case !v.input.shared:
		return v.data
	case v.data.Remote != nil:
		return graph.NewRemote(v.ex.config.Place, v.data.DType, v.data.Dims)
	}
	return graph.NewArray(v.data.DType, v.data.Dims, v.ex.config.Budget)
}

// plan computes what depends on no input, and makes a job of the rest.
func (s *Step) plan(ctx context.Context) error {
	refresh(s.targets)
	j := &job{work: upstream(s.targets, func(v *Var) bool { return v.sources != 0 }), results: s.targets, programs: new([]*program)}
	read := slices.Clone(s.targets)
	for _, o := range j.work {
		read = append(read, o.in...)
	}
	fed := map[*Var]bool{}
	for _, v := range read {
		if v.from == nil && v.sources != 0 && !fed[v] {
			fed[v], j.feeds = true, append(j.feeds, v)
		}
	}
	if _, err := Eval(ctx, slices.DeleteFunc(read, func(v *Var) bool { return v.sources != 0 })...); err != nil {
		return err
	}
	s.job, s.planned = j, s.ex.clock
	return nil
}
