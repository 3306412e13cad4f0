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
	isForeign := func(v *Var) bool { return v.ex != nil && v.ex != s.ex }
	if slices.ContainsFunc(slices.Concat(s.to, s.targets), isForeign) {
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
	into, err := s.destinations()
	if err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	out, err := s.ex.execute(ctx, s.job, into)
	for i, v := range s.to {
		v.touch()
		if err == nil {
			v.data = into[i]
			v.input.shared = false
		}
	}
	if misfit, ok := errors.AsType[*exec.OutputError](err); ok {
		return nil, fmt.Errorf("cannot assign %v to %s", misfit.Want, s.to[misfit.Index].title())
	}
	if err != nil {
		return nil, err
	}
	var results []*tensor.Tensor
	for i, v := range s.targets[len(s.to):] {
		result := &Var{data: out[len(s.to)+i], layout: v.layout, lod: v.LoD()}
		t, err := result.read(ctx)
		if remote := result.data.Remote; remote != nil {
			remote.Owner.Release() // t is a copy
		}
		if err != nil {
			return nil, err
		}
		results = append(results, t)
	}
	return results, nil
}

// destinations returns the memory that each assignment writes to.
func (s *Step) destinations() ([]graph.Array, error) {
	into := make([]graph.Array, len(s.to))
	for i, v := range s.to {
		if !v.ready {
			return nil, v.failure()
		}
		if err := v.settle(); err != nil {
			return nil, err
		}
		err := graph.Try(func() { into[i] = v.destination() })
		if err != nil {
			return nil, err
		}
	}
	return into, nil
}

// destination returns memory for an input's next contents: its own, unless something else can see that.
func (v *Var) destination() graph.Array {
	switch {
	case !v.input.shared:
		return v.data
	case v.data.Remote != nil:
		fresh := graph.NewRemote(v.ex.config.Backend.Place, v.data.DType, v.data.Dims)
		v.ex.own(&fresh)
		return fresh
	}
	return graph.NewArray(v.data.DType, v.data.Dims, v.ex.config.Budget)
}

// plan computes what depends on no input, and makes a job of the rest.
func (s *Step) plan(ctx context.Context) error {
	refresh(s.targets)
	varies := func(v *Var) bool { return v.sources != 0 }
	j := &job{work: upstream(s.targets, varies), results: s.targets, programs: new([]*program)}
	read := slices.Clone(s.targets)
	for _, o := range j.work {
		read = append(read, o.in...)
	}
	fed := map[*Var]bool{}
	for _, v := range read {
		if v.from == nil && varies(v) && !fed[v] {
			fed[v] = true
			j.feeds = append(j.feeds, v)
		}
	}
	constants := slices.DeleteFunc(read, varies)
	if _, err := Eval(ctx, constants...); err != nil {
		return err
	}
	s.job = j
	s.planned = s.ex.clock
	return nil
}
