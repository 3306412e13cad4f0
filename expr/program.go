package expr

import (
	"context"
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/compile"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// job is the operations that one read needs, as a function of the Vars that are ready.
type job struct {
	work []*operation
	// feeds are the inputs of the function. Other operands that are ready are its constants.
	feeds []*Var
	// results begin with the Vars that were asked for.
	results []*Var
	// programs is where its compiled forms are kept.
	programs *[]*program
}

func newJob(work []*operation, targets []*Var, into *graph.Array) *job {
	j := &job{work: work, results: worthKeeping(work, targets), programs: &targets[0].programs}
	fed := map[*Var]bool{}
	for _, o := range work {
		for _, v := range o.in {
			if v.ready && !fed[v] && (!o.canEmbed(v) || into != nil && memory.Overlap(into.Bytes, v.data.Bytes)) {
				fed[v] = true
				j.feeds = append(j.feeds, v)
			}
		}
	}
	return j
}

// canEmbed reports whether an operand should be a constant of the graph. That
// lets shapes fold and weights be packed, but the compiler would also fold work
// on constants alone, with kernels that are slow.
func (o *operation) canEmbed(v *Var) bool {
	size := v.data.Size()
	return v.isConstant() && (o.out[0].sources != 0 || size <= 1 || size <= graph.MaxElems && !v.data.DType.IsFloat())
}

// worthKeeping adds to the targets the costly values that would otherwise be
// computed again when an input changes that they do not depend on. Cheap values
// stay inside the plan, where they can be fused.
func worthKeeping(work []*operation, targets []*Var) []*Var {
	results, wanted := slices.Clone(targets), map[*Var]bool{}
	for _, v := range targets {
		wanted[v] = !v.from.isCheap() // for the sake of its siblings
	}
	for _, o := range slices.Backward(work) {
		isWanted := slices.ContainsFunc(o.out, func(v *Var) bool { return wanted[v] })
		for _, v := range o.in {
			wanted[v] = wanted[v] || v.sources != o.out[0].sources || isWanted && o.isCheap()
		}
		for _, v := range o.out {
			if isWanted && !o.isCheap() && !v.ready && !slices.Contains(targets, v) {
				results = append(results, v)
			}
		}
	}
	return results
}

func (o *operation) isCheap() bool {
	switch o.op.(type) {
	case ops.Elementwise, ops.Viewer, ops.Measuring:
		return true
	}
	return false
}

// graph lowers the job, with lower, for feeds of the given types.
func (j *job) graph(types []graph.Type, lower func(*operation, []value) []value) *graph.Graph {
	var scope graph.Scope
	values, inputs := map[*Var]value{}, make([]value, len(j.feeds))
	for i, v := range j.feeds {
		inputs[i] = scope.Input(v.name, types[i])
		values[v] = inputs[i]
	}
	valuesOf := func(vars []*Var) []value {
		list := make([]value, len(vars))
		for i, v := range vars {
			if values[v] == nil {
				contents := *v.onHost(context.Background())
				values[v] = graph.Const(&contents)
			}
			list[i] = values[v]
		}
		return list
	}
	var current *operation
	defer graph.Blame(func() string { return "expr." + current.name })
	for _, current = range j.work {
		for i, result := range lower(current, valuesOf(current.in)) {
			if values[current.out[i]] == nil {
				values[current.out[i]] = result
			}
		}
	}
	var outputs []graph.Output
	for i, v := range valuesOf(j.results) {
		outputs = append(outputs, graph.Output{Name: j.results[i].name, Value: v})
	}
	return graph.New(inputs, outputs)
}

// program is a compiled job.
type program struct {
	feeds, results []*Var
	types          []graph.Type // of the feeds
	made           tick
	plan           *exec.Plan
	frame          *exec.Frame
}

// close hands back device memory, and leaves a program that fits no job.
func (p *program) close() {
	if p.plan != nil {
		p.frame.Close()
		p.plan.Close()
	}
	*p = program{}
}

// maxPrograms is how many a Var keeps: one for each set of inputs that is written in turn.
const maxPrograms = 4

func (ex *Executor) programFor(j *job) (*program, error) {
	var outgrown *program
	for i, p := range *j.programs {
		if p.made >= ex.recut && slices.Equal(p.feeds, j.feeds) && slices.Equal(p.results, j.results) {
			if p.fits() {
				return p, nil
			}
			outgrown = p
			*j.programs = slices.Delete(*j.programs, i, i+1)
			defer p.close()
			break
		}
	}
	refresh(j.results)
	p := &program{feeds: j.feeds, results: j.results, made: ex.clock, types: widen(j.feeds, outgrown)}
	err := ex.build(p, j)
	if fixed := generic.Map(j.feeds, (*Var).fixedType); err != nil && !slices.EqualFunc(p.types, fixed, sameDims) {
		p.types = fixed // some recipes need numbers
		err = ex.build(p, j)
	}
	if err != nil {
		return nil, err
	}
	*j.programs = slices.Insert(*j.programs, 0, p)
	if len(*j.programs) > maxPrograms {
		(*j.programs)[maxPrograms].close()
		*j.programs = (*j.programs)[:maxPrograms]
	}
	ex.remember(p)
	return p, nil
}

func (ex *Executor) build(p *program, j *job) error {
	return graph.Try(func() {
		g := compile.Optimize(j.graph(p.types, (*operation).lower), ex.config)
		plan, err := exec.NewPlan(g, ex.config)
		graph.Check(err)
		p.plan, p.frame = plan, ex.eager.Frame(plan)
	})
}

// fits reports whether the feeds have shapes that the program was compiled for.
func (p *program) fits() bool {
	lengths := map[string]int{}
	for i, v := range p.feeds {
		fits := slices.EqualFunc(p.types[i].Dims, v.data.Dims, func(d graph.Dim, n int) bool {
			if d.IsConst() {
				return d.Int() == n
			}
			if _, seen := lengths[d.String()]; !seen && d != graph.Unknown {
				lengths[d.String()] = n
			}
			return d == graph.Unknown || lengths[d.String()] == n
		})
		if !fits {
			return false
		}
	}
	return true
}

// widen returns the types to compile for. A dimension that has changed is left
// open, so that the next resize compiles nothing. Those that have always been
// equal share a name, which fusions can rely on.
func widen(feeds []*Var, old *program) []graph.Type {
	types := make([]graph.Type, len(feeds))
	names := map[string]graph.Dim{}
	for i, v := range feeds {
		types[i] = v.fixedType()
		var before []graph.Dim
		if old != nil {
			before = old.types[i].Dims
		} else if v.input != nil {
			before = v.input.formerly
		}
		for axis := 0; len(before) == types[i].Rank() && axis < len(before); axis++ {
			was, is := before[axis], types[i].Dims[axis]
			if history := fmt.Sprint(was, " ", is); was != is && was != graph.Unknown {
				if _, ok := names[history]; !ok {
					names[history] = graph.Named(fmt.Sprint("n", len(names)))
				}
				types[i].Dims[axis] = names[history]
			}
		}
	}
	return types
}

func (v *Var) fixedType() graph.Type {
	return graph.TypeOf(tensor.Meta{DType: v.data.DType, Shape: tensor.ShapeOf(v.data.Dims...)})
}

func sameDims(a, b graph.Type) bool { return slices.Equal(a.Dims, b.Dims) }
