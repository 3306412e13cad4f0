package expr

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Eval returns the contents in host memory, computing them if need be. They never
// change afterwards, and the caller must not write to them.
func (v *Var) Eval(ctx context.Context) (*tensor.Tensor, error) {
	results, err := Eval(ctx, v)
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

// Eval is [Var.Eval] for several Vars of one executor, which share their work.
func Eval(ctx context.Context, vars ...*Var) ([]*tensor.Tensor, error) {
	missing, err := unfinished(vars)
	if err == nil && missing != nil {
		err = missing[0].ex.compute(ctx, missing, nil)
	}
	if err != nil {
		return nil, err
	}
	results := make([]*tensor.Tensor, len(vars))
	for i, v := range vars {
		v.share()
		results[i], err = v.read(ctx)
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

// EvalInto writes the contents to dst, which must have their type and shape. A
// lazy expression is computed straight into it. dst may be exactly the memory of
// a value that the expression reads, but must not partly overlap one.
func (v *Var) EvalInto(ctx context.Context, dst *tensor.Tensor) error {
	missing, err := unfinished([]*Var{v})
	switch {
	case err != nil:
		return err
	case dst == nil || dst.Released():
		return errors.New("the destination is nil or was released")
	case !dst.Place().IsHost():
		result, err := v.Eval(ctx)
		if err != nil {
			return err
		}
		return tensor.Copy(ctx, dst, result)
	}
	into := graph.FromTensor(dst)
	overwritten, err := v.overlapped(&into)
	if err != nil {
		return err
	}
	switch {
	case missing != nil:
		err = v.ex.compute(ctx, missing, &into)
	case into.DType != v.data.DType || !slices.Equal(into.Dims, v.data.Dims):
		err = &exec.OutputError{Want: v.known(), Got: into.Type()}
	default:
		err = tensor.Copy(ctx, dst, v.data.Tensor())
	}
	for _, source := range overwritten {
		source.ex.overwrite(source)
	}
	if misfit, ok := errors.AsType[*exec.OutputError](err); ok {
		return fmt.Errorf("the destination: %w", misfit)
	}
	return err
}

// unfinished returns those of vars that must be computed.
func unfinished(vars []*Var) (missing []*Var, err error) {
	if slices.Contains(vars, nil) {
		return nil, errors.New("a Var is nil")
	}
	for _, v := range vars {
		v.refresh()
		switch {
		case v.ex != nil && v.ex.closed:
			return nil, errClosed
		case v.ready || slices.Contains(missing, v):
		case v.from == nil:
			return nil, v.failure()
		case missing != nil && missing[0].ex != v.ex:
			return nil, errors.New("the Vars belong to different executors")
		default:
			missing = append(missing, v)
		}
	}
	return missing, nil
}

// overlapped returns the lazy values that v reads and dst would overwrite.
func (v *Var) overlapped(dst *graph.Array) (overwritten []*Var, err error) {
	read := []*Var{v}
	for _, o := range upstream(read, func(*Var) bool { return true }) {
		read = append(read, o.in...)
	}
	for i, source := range read {
		if !memory.Overlap(dst.Bytes, source.data.Bytes) {
			continue
		}
		if err := engine.CheckOverlap(dst, []graph.Array{source.data}); err != nil {
			return nil, fmt.Errorf("the destination: %w", err)
		}
		if i > 0 && source.ex != nil {
			overwritten = append(overwritten, source)
		}
	}
	return overwritten, nil
}

// overwrite outdates what was made from a value's old contents. That takes in
// the programs, which may hold it packed.
func (ex *Executor) overwrite(v *Var) {
	v.touch()
	if v.from != nil {
		v.dropContents()
	} else if v.sources == 0 {
		v.sources = paramSource
		v.resized = v.written
		ex.recut = v.written
	}
}

// compute gives contents to the targets, or writes the one target to into.
func (ex *Executor) compute(ctx context.Context, targets []*Var, into *graph.Array) error {
	work := upstream(targets, func(v *Var) bool { return !v.ready })
	for _, o := range work {
		for _, v := range slices.Concat(o.in, o.out) {
			if err := v.failure(); err != nil {
				return err
			}
		}
	}
	j := newJob(work, targets, into)
	var given []graph.Array
	if into != nil {
		given = append(given, *into)
	}
	out, err := ex.execute(ctx, j, given)
	for i := len(given); i < len(out); i++ {
		j.results[i].keep(out[i])
	}
	return err
}

// execute returns the results of a job, of which the first are written to given memory.
func (ex *Executor) execute(ctx context.Context, j *job, given []graph.Array) ([]graph.Array, error) {
	for _, v := range j.feeds {
		if !v.ready {
			return nil, v.failure()
		}
		if v.isParam() {
			if err := v.settle(); err != nil {
				return nil, err
			}
		}
	}
	p, err := ex.programFor(j)
	if err != nil {
		return nil, err
	}
	for i, v := range j.feeds {
		p.frame.In[i] = v.data
	}
	defer clear(p.frame.In)
	defer clear(p.frame.Out)
	copy(p.frame.Out, given)
	if err := p.frame.Run(ctx); err != nil {
		return nil, err
	}
	return slices.Clone(p.frame.Out), nil
}

// keep gives a result its contents. If they can never change, how they were made
// is let go, so that a loop which reads each result holds no history.
func (v *Var) keep(contents graph.Array) {
	v.hold(contents)
	if v.sources == 0 {
		v.from = nil
		v.programs = nil
	}
}
