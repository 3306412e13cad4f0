package expr

import (
	"context"
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Var stands for a tensor: a constant, an input, or the result of an operator.
type Var struct {
	ex     *Executor // nil for a value that any goroutine may use
	name   string
	layout tensor.Layout
	lod    tensor.LoD

	// data holds the contents if ready is set. If not, typ is what is known of
	// them, and err may say why they cannot be had.
	data  graph.Array
	ready bool
	typ   *graph.Type
	err   error

	input *input     // nil unless it can be written
	from  *operation // nil unless it may have to be computed
	// tape is the eager work that made it, if that depends on a Param.
	tape *operation
	// snapshotOf is the input whose contents it had when a tape took it.
	snapshotOf *Var
	// sources has a bit for each input that the contents depend on.
	sources uint64
	// written and resized are when one of those last changed, in contents and in shape.
	written, resized tick
	programs         []*program // the latest first
	// static is the type that a compiled model would give it, as inferred at staticAt.
	static   *graph.Type
	staticAt tick
	// measured says that the executor knows of a read of its open dimensions.
	measured bool
}

// Const returns a value that belongs to no executor. It borrows t, which the
// caller must not write to afterwards.
func Const(t *tensor.Tensor) *Var {
	if t == nil {
		panic(misuse("Const", "the tensor is nil"))
	}
	v := &Var{layout: t.Layout(), lod: t.LoD()}
	contents, err := graph.HostTensor(t)
	if err != nil {
		typ := graph.TypeOf(t.Meta())
		v.typ = &typ
		v.err = fmt.Errorf("expr.Const: %w", err)
		return v
	}
	v.hold(graph.FromTensor(contents))
	return v
}

// Const is [Const] for a value that brings the executor's mode to the operators
// that take it.
func (ex *Executor) Const(t *tensor.Tensor) *Var {
	v := Const(t)
	v.ex = ex
	return v
}

// Named gives v a name, for errors and for the ports of a compiled model, and
// returns v.
func (v *Var) Named(name string) *Var {
	v.name = name
	return v
}

// Name returns the name that v was given, or "".
func (v *Var) Name() string { return v.name }

// DType returns the element type.
func (v *Var) DType() tensor.DType {
	if v.ready {
		return v.data.DType
	}
	return v.typ.DType
}

// Rank returns the number of dimensions, or -1 if that depends on data not yet
// computed.
func (v *Var) Rank() int {
	v.refresh()
	return v.rank()
}

// Layout returns how to read the dimensions of an image.
func (v *Var) Layout() tensor.Layout { return v.layout }

// LoD returns a copy of the offsets that cut the rows into sequences, or nil.
func (v *Var) LoD() tensor.LoD {
	v.refresh()
	lod := slices.Clone(v.lod)
	for i := range lod {
		lod[i] = slices.Clone(lod[i])
	}
	return lod
}

// String returns the contents if they are at hand, and otherwise the type. It
// computes nothing.
func (v *Var) String() string {
	v.refresh()
	switch {
	case v.ready:
		t, err := v.read(context.Background())
		if err != nil {
			return fmt.Sprintf("%v (%v)", v.data.Type(), err)
		}
		return t.String()
	case v.err != nil:
		return fmt.Sprintf("%v (%v)", v.typ, v.err)
	}
	return v.typ.String()
}

func (v *Var) hold(contents graph.Array) {
	v.data = contents
	v.ready = true
	v.err = nil
	if v.ex != nil {
		v.ex.own(&contents)
	}
}

func (v *Var) dropContents() {
	v.data = graph.Array{}
	v.ready = false
}

// isConstant reports whether the contents are at hand and will never change.
func (v *Var) isConstant() bool { return v.ready && v.sources == 0 }

// known returns the type, with the contents only if they cannot change.
func (v *Var) known() graph.Type {
	if !v.ready {
		return *v.typ
	}
	t := v.data.Type()
	if v.isConstant() && v.data.Remote == nil {
		t.Data = &v.data
	}
	return t
}

// failure returns why contents that are not ready cannot be computed, if that is known.
func (v *Var) failure() error {
	if v.input != nil && !v.ready {
		return fmt.Errorf("%s has not been written: call Set or Update first", v.title())
	}
	return v.err
}

func (v *Var) title() string {
	if v.name != "" {
		return fmt.Sprintf("the input %q", v.name)
	}
	return fmt.Sprintf("the input %v", v.known())
}

// onHost returns contents that are ready, or a copy of them if they are on a device.
func (v *Var) onHost(ctx context.Context) *graph.Array {
	return v.data.OnHost(ctx, memory.DefaultBudget())
}

// read is onHost, as a tensor.
func (v *Var) read(ctx context.Context) (t *tensor.Tensor, err error) {
	defer graph.Catch(&err)
	return v.tensorOf(v.onHost(ctx)), nil
}

// settle moves the contents to the executor's device, to stay until they are written.
func (v *Var) settle() error {
	if v.ex.config.Backend.Place.IsHost() || v.data.Remote != nil {
		return nil
	}
	return graph.Try(func() {
		v.data = v.ex.eager.Hold(&v.data)
		v.ex.own(&v.data)
	})
}

// tensorOf returns a tensor that aliases some contents, and has v's layout and LoD.
func (v *Var) tensorOf(contents *graph.Array) *tensor.Tensor {
	t := contents.Tensor().WithLayout(v.layout)
	if cut, err := t.WithLoD(v.lod); err == nil { // the rows of a result may depend on data
		return cut
	}
	return t
}
