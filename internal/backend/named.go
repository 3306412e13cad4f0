package backend

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// NamedKernel is a kernel that a program added, for its own operator or for one of
// Paddle's. It fills out from in, whose tensors are listed by slot and are on place.
type NamedKernel func(
	ctx context.Context, place device.Place, in, out map[string][]*tensor.Tensor, attrs ops.Attrs,
) error

type namedKey struct {
	operator string
	kind     device.Kind
	dtype    tensor.DType
}

var namedKernels sync.Map // from namedKey to NamedKernel

// AddNamed adds a kernel for the life of the program. Its element type may be [AnyType].
func AddNamed(operator string, kind device.Kind, dtype tensor.DType, k NamedKernel) error {
	if _, taken := namedKernels.LoadOrStore(namedKey{operator, kind, dtype}, k); taken {
		return fmt.Errorf("it already has that kernel for %s", kind)
	}
	return nil
}

// Named returns the kernel that was added for an operator, or nil.
func Named(operator string, kind device.Kind, dtype tensor.DType) NamedKernel {
	for _, dtype := range [...]tensor.DType{dtype, AnyType} {
		if k, ok := namedKernels.Load(namedKey{operator, kind, dtype}); ok {
			return k.(NamedKernel)
		}
	}
	return nil
}

// CustomKernel returns how to run a user's operator: by the place's kernel, or
// else by the decomposition, for which it returns nil, or else on the CPU.
func (b *Backend) CustomKernel(n *graph.Node, op ops.Custom) *Kernel {
	dtype := slices.Concat(n.In, n.Out)[0].DType
	for _, place := range []device.Place{b.Place, device.CPU} {
		if run := Named(op.Name(), place.Kind, dtype); run != nil {
			runner := customRunner{op, run, place}
			return &Kernel{Name: "user's, on " + place.String(), New: func() Runner { return runner }}
		}
		if op.Definition.Expand != nil {
			return nil
		}
	}
	graph.Failf("%s has no kernel for %v on %v or on the CPU", op.Name(), dtype, b.Place)
	return nil
}

// customRunner takes its arrays in host memory, and copies them to its place and back.
type customRunner struct {
	op    ops.Custom
	run   NamedKernel
	place device.Place
}

func (customRunner) Bind(*ops.Call) {}

func (r customRunner) Run(c *ops.Call) {
	in := generic.Map(c.In, (*graph.Array).Tensor)
	out := generic.Map(c.Out, (*graph.Array).Tensor)
	for i, label := range r.op.Labels {
		var err error
		in[i], err = in[i].WithLayout(label.Layout).WithLoD(label.LoD)
		graph.Check(err)
	}
	if r.place.IsHost() {
		r.launch(c.Context, in, out)
		return
	}
	var remote []*tensor.Tensor
	for _, t := range slices.Concat(in, out) {
		twin, err := tensor.AllocOn(r.place, t.Meta())
		graph.CheckDevice(err)
		defer twin.Release()
		remote = append(remote, twin)
	}
	remoteIn := slices.Clip(remote[:len(in)])
	remoteOut := remote[len(in):]
	for i := range in {
		graph.CheckDevice(tensor.Copy(c.Context, remoteIn[i], in[i]))
	}
	r.launch(c.Context, remoteIn, remoteOut)
	for i := range out {
		graph.CheckDevice(tensor.Copy(c.Context, out[i], remoteOut[i]))
	}
}

func (r customRunner) launch(ctx context.Context, in, out []*tensor.Tensor) {
	inputs, outputs := r.op.Definition.BySlot(in, out)
	graph.CheckDevice(r.run(ctx, r.place, inputs, outputs, r.op.Attrs))
}
