package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Request is one run, on inputs of some type V.
type Request[V any] struct {
	Inputs map[string]V
	// Convert points an array at an input, whose declared type is given.
	Convert func(dst *graph.Array, input V, declared *graph.Type) error
	// Into holds the outputs that the caller has memory for.
	Into map[string]*tensor.Tensor
	// Deliver, if set, is given each output.
	Deliver func(port *format.Port, result *graph.Array) error
	// Observe, if set, is told of each step.
	Observe func(exec.Event)
}

// FromTensor is the Convert of inputs that are tensors.
func FromTensor(dst *graph.Array, t *tensor.Tensor, _ *graph.Type) error {
	t, err := graph.HostTensor(t)
	if err == nil {
		dst.Alias(t)
	}
	return err
}

// Run runs a model. With no Deliver, and shapes that the last run had, it
// allocates nothing.
func Run[V any](ctx context.Context, m *Model, r Request[V]) error {
	c := m.open.Load()
	if c == nil {
		return ErrModelClosed
	}
	overrides, err := checkNames(m.inputs, r.Inputs)
	if err != nil {
		return BadInput(err)
	}
	var disagreement string
	if !overrides {
		disagreement, err = run(ctx, m, c, c.usual, r)
		if disagreement == "" {
			return err
		}
	}
	// Exporters often give one name to dimensions that need not be equal.
	var p *program
	if err == nil {
		p, err = c.general.acquire()
	}
	if err == nil {
		_, err = run(ctx, m, c, p, r)
		c.general.release(err == nil)
	}
	if err != nil && disagreement != "" && ctx.Err() == nil {
		return fmt.Errorf("%w (hint: %s)", err, disagreement)
	}
	return err
}

// checkNames reports whether any input replaces a default.
func checkNames[V any](ports []format.Port, inputs map[string]V) (overrides bool, err error) {
	known, missing := 0, []string(nil)
	for i := range ports {
		if _, given := inputs[ports[i].Name]; given {
			known, overrides = known+1, overrides || ports[i].Default != nil
		} else if !ports[i].Optional() {
			missing = append(missing, fmt.Sprintf("%q (%v)", ports[i].Name, ports[i].Type))
		}
	}
	if known < len(inputs) {
		return false, unknownName("input", ports, inputs)
	}
	if missing != nil {
		return false, fmt.Errorf("missing input %s", strings.Join(missing, ", "))
	}
	return overrides, nil
}

func unknownName[V any](what string, ports []format.Port, given map[string]V) error {
	var names []string
	for _, port := range ports {
		if _, ok := given[port.Name]; ok || port.Default == nil {
			names = append(names, port.Name)
		}
	}
	isKnown := func(name string) bool { return slices.Contains(names, name) }
	unknown := slices.DeleteFunc(slices.Sorted(maps.Keys(given)), isKnown)
	return fmt.Errorf("the model has no %s %q: its %ss are %q", what, unknown[0], what, names)
}

// run stops short if the usual program is given dimensions that share a name and
// differ. It then says which, and fails if no program could take them.
func run[V any](ctx context.Context, m *Model, c *compiled, p *program, r Request[V]) (disagreement string, err error) {
	defer graph.Catch(&err)
	f := p.plan.Acquire()
	defer p.plan.Release(f)
	for i, at := range p.ports {
		port := &m.inputs[at]
		input, given := r.Inputs[port.Name]
		switch {
		case given:
			err = r.Convert(&f.In[i], input, &port.Type)
		case port.Default != nil:
			f.In[i] = *p.defaults[at]
			continue
		case port.Fill != nil:
			c.fillers[at].fill(&f.In[i], port.Fill.Data, port.FilledDims(f.In[0].Dims), m.config.Budget)
		default:
			f.In[i] = graph.Array{Kind: graph.Optional}
		}
		if err == nil {
			err = conform(&f.In[i], &port.Type)
		}
		if err != nil {
			return "", BadInput(fmt.Errorf("input %q: %w", port.Name, err))
		}
	}
	if err := m.takeOutputs(f, r.Into); err != nil {
		return "", BadInput(err)
	}
	if p == c.usual {
		disagreement = checkSymbols(p.graph.Inputs, f.In)
		if disagreement != "" {
			return disagreement, c.checkShapes(p, f.In)
		}
	}
	f.Observe = r.Observe
	if err := f.Run(ctx); err != nil {
		if misfit, ok := errors.AsType[*exec.OutputError](err); ok {
			return "", BadInput(fmt.Errorf("output %q: %w", m.outputs[misfit.Index].Name, misfit))
		}
		return "", BlameInputs(ctx, err, m.open.Load() == nil)
	}
	for i := 0; r.Deliver != nil && i < len(f.Out) && err == nil; i++ {
		err = r.Deliver(&m.outputs[i], &f.Out[i])
	}
	return "", err
}

func (m *Model) takeOutputs(f *exec.Frame, into map[string]*tensor.Tensor) error {
	known := 0
	for i := range m.outputs {
		name := m.outputs[i].Name
		t, given := into[name]
		if !given || slices.ContainsFunc(m.outputs[:i], func(p format.Port) bool { return p.Name == name }) {
			f.Out[i] = graph.Array{}
			continue
		}
		known++
		if t == nil || t.Released() || !t.Place().IsHost() {
			return fmt.Errorf("output %q: want a tensor in host memory", name)
		}
		f.Out[i].Alias(t)
		if err := CheckOverlap(&f.Out[i], f.In); err != nil {
			return fmt.Errorf("output %q: %w", name, err)
		}
		for j := range i {
			if memory.Overlap(f.Out[i].Bytes, f.Out[j].Bytes) {
				return fmt.Errorf("outputs %q and %q share memory", m.outputs[j].Name, name)
			}
		}
	}
	if known < len(into) {
		return unknownName("output", m.outputs, into)
	}
	return nil
}

// CheckOverlap refuses an output that shares some, but not all, of an input's memory.
func CheckOverlap(out *graph.Array, inputs []graph.Array) error {
	for i := range inputs {
		in := inputs[i].Bytes
		isExactly := len(in) == len(out.Bytes) && memory.Address(in) == memory.Address(out.Bytes)
		if memory.Overlap(out.Bytes, in) && !isExactly {
			return errors.New("it partly overlaps an input; it may be exactly an input, or apart from all")
		}
	}
	return nil
}
