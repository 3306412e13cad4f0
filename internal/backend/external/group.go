package external

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// groupKernel runs the nodes of a group on the place. Their constants are sent there once.
func groupKernel(n *graph.Node, s *backend.Setup) *backend.Kernel {
	model := groupRunner{op: n.Op.(ops.Group), place: s.Place, constants: map[*graph.Value]*tensor.Tensor{}}
	var names []string
	for _, inner := range model.op.Body.Nodes {
		c, found := findCall(inner, s.Place.Kind)
		if !found {
			return nil
		}
		model.calls = append(model.calls, c)
		names = append(names, c.operator)
		for _, operand := range c.operands() {
			v := inner.In[operand]
			if i := slices.Index(model.op.Body.Inputs, v); i >= 0 && n.In[i].Constant != nil {
				model.constants[v] = s.LoadRemote(n.In[i]).Tensor()
			}
		}
	}
	newRunner := func() backend.Runner {
		r := model
		return &r
	}
	return &backend.Kernel{Name: fmt.Sprintf("%s (%s)", strings.Join(names, "+"), s.Place.Kind), New: newRunner}
}

// groupRunner takes its inputs and gives its outputs in host memory.
type groupRunner struct {
	op        ops.Group
	place     device.Place
	calls     []call // one for each node
	constants map[*graph.Value]*tensor.Tensor

	shapes   map[*graph.Value]tensor.Meta
	attrs    []ops.Attrs // one for each node
	lastRead map[*graph.Value]int
	// held are the tensors that the run under way has made on the place.
	held     map[*graph.Value]*tensor.Tensor
	declined bool
}

func (r *groupRunner) Declined() bool { return r.declined }

func (r *groupRunner) Bind(c *ops.Call) {
	r.shapes = map[*graph.Value]tensor.Meta{}
	for v, t := range r.op.Types(&c.Rule) {
		r.shapes[v] = t.Meta()
	}
	r.attrs = nil
	r.lastRead = map[*graph.Value]int{}
	for i, n := range r.op.Body.Nodes {
		r.attrs = append(r.attrs, r.calls[i].attrs(r.shapes[n.In[0]].Shape.Dims(), r.shapes[n.Out[0]].Shape.Dims()))
		for _, v := range n.In {
			r.lastRead[v] = i
		}
	}
	for _, v := range r.op.Body.Results() {
		delete(r.lastRead, v)
	}
}

func (r *groupRunner) Run(c *ops.Call) {
	r.held = map[*graph.Value]*tensor.Tensor{}
	defer r.releaseAll()
	for i, n := range r.op.Body.Nodes {
		err := r.launch(c, i, n)
		r.declined = errors.Is(err, errors.ErrUnsupported)
		if r.declined {
			return
		}
		graph.CheckDevice(err)
		r.releaseAfter(i, n)
	}
	for i, v := range r.op.Body.Results() {
		graph.CheckDevice(tensor.Copy(c.Context, c.Out[i].Tensor(), r.held[v]))
	}
}

func (r *groupRunner) launch(c *ops.Call, index int, n *graph.Node) error {
	call := r.calls[index]
	y := r.allocate(n.Out[0])
	if y.Shape().Size() == 0 {
		return nil
	}
	in := map[string][]*tensor.Tensor{}
	for _, input := range call.inputs {
		in[input.slot] = append(in[input.slot], r.operand(c, n.In[input.index]))
	}
	out := map[string][]*tensor.Tensor{call.output: {y}}
	return call.kernel(c.Context, r.place, in, out, r.attrs[index])
}

// operand returns a value on the place, and sends it there if it is an input that no node has read yet.
func (r *groupRunner) operand(c *ops.Call, v *graph.Value) *tensor.Tensor {
	if t := cmp.Or(r.constants[v], r.held[v]); t != nil {
		return t
	}
	t := r.allocate(v)
	graph.CheckDevice(tensor.Copy(c.Context, t, c.In[slices.Index(r.op.Body.Inputs, v)].Tensor()))
	return t
}

func (r *groupRunner) allocate(v *graph.Value) *tensor.Tensor {
	t, err := tensor.AllocOn(r.place, r.shapes[v])
	graph.CheckDevice(err)
	r.held[v] = t
	return t
}

// releaseAfter hands back the inputs that a node was the last to read.
func (r *groupRunner) releaseAfter(index int, n *graph.Node) {
	for _, v := range n.In {
		if last, ok := r.lastRead[v]; ok && last == index && r.held[v] != nil {
			r.held[v].Release()
			delete(r.held, v)
		}
	}
}

func (r *groupRunner) releaseAll() {
	for _, t := range r.held {
		t.Release()
	}
	r.held = nil
}
