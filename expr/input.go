package expr

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// input is the state of a Var that can be written.
type input struct {
	declared []int
	// shared says that something else can see the memory, so a write must not reuse it.
	shared bool
	// read says that a lazy operator was built on the shape and the layout.
	read bool
	// formerly has each axis's length before it last changed, and is unknown for one that has not.
	formerly []graph.Dim
}

// noteChanges remembers the lengths that are about to change.
func (in *input) noteChanges(from, to []graph.Dim) {
	if len(in.formerly) != len(to) {
		in.formerly = slices.Repeat([]graph.Dim{graph.Unknown}, len(to))
	}
	for axis := range min(len(from), len(to)) {
		if from[axis].Differs(to[axis]) {
			in.formerly[axis] = from[axis]
		}
	}
}

// paramSource is the bit in sources of all parameters, since they change
// together. Inputs take the other bits in turn.
const paramSource = 1 << 63

// Input returns a value to be written with [Var.Set] or [Var.Update]. A dimension
// of -1 is left open.
func (ex *Executor) Input(dtype tensor.DType, dims ...int) *Var {
	return ex.InputOf(tensor.Meta{DType: dtype, Shape: tensor.ShapeOf(dims...)})
}

// InputOf is [Executor.Input] with a layout and a LoD.
func (ex *Executor) InputOf(meta tensor.Meta) *Var {
	if _, err := smallest(meta).ByteSize(); err != nil {
		panic(misuse("Input", "%w", err))
	}
	typ := graph.TypeOf(meta)
	ex.inputs++
	v := &Var{
		ex:      ex,
		layout:  meta.Layout,
		lod:     meta.LoD,
		typ:     &typ,
		input:   &input{declared: meta.Shape.Dims()},
		sources: 1 << (ex.inputs % 63),
	}
	v.lod = v.LoD()
	if slices.Contains(v.input.declared, -1) {
		ex.openSources |= v.sources
	}
	return v
}

// smallest gives each open dimension the least length that it can have.
func smallest(meta tensor.Meta) tensor.Meta {
	least := meta
	for axis, d := range meta.Shape.Dims() {
		if d == -1 {
			least.Shape = least.Shape.With(axis, 0)
		}
	}
	hasOpenRows := meta.Shape.Rank() > 0 && meta.Shape.At(0) == -1
	if levels := len(meta.LoD); hasOpenRows && levels > 0 && len(meta.LoD[levels-1]) > 0 {
		rows := slices.Max(meta.LoD[levels-1])
		least.Shape = least.Shape.With(0, max(rows, 0))
	}
	return least
}

// Param returns an input that holds a copy of t. It is what training changes, and
// a weight in a compiled model.
func (ex *Executor) Param(t *tensor.Tensor) *Var {
	if t == nil {
		panic(misuse("Param", "the tensor is nil"))
	}
	v := ex.InputOf(t.Meta())
	v.sources = paramSource
	if err := v.Set(t); err != nil {
		panic(misuse("Param", "%w", err))
	}
	return v
}

// Set copies t, with its LoD, into an input. Another shape resizes the input.
// An input that no operator has read yet takes on an NHWC layout.
func (v *Var) Set(t *tensor.Tensor) error {
	t, err := graph.HostTensor(t)
	if err == nil {
		err = v.writable()
	}
	if err != nil {
		return err
	}
	if t.DType() != v.DType() {
		return fmt.Errorf("%s: want %v, got %v", v.title(), v.DType(), t.DType())
	}
	if t.Layout() != v.layout && (v.input.read || v.layout == tensor.NHWC) {
		return fmt.Errorf("%s is %v, but the tensor is %v: convert it, or label it with WithLayout",
			v.title(), v.layout, t.Layout())
	}
	source := graph.FromTensor(t)
	if err := v.fit(source.Dims, t.LoD()); err != nil {
		return err
	}
	if !v.isOwn() {
		if err := v.allocate(); err != nil {
			return err
		}
	}
	copy(v.data.Bytes, source.Bytes)
	copy(v.data.Strings, source.Strings)
	v.layout = t.Layout()
	return nil
}

// Update lends an input's own memory to write, for the length of the call. It
// holds the last contents, or zeros if there were none. If anything else can
// see that memory, it is copied first.
func (v *Var) Update(write func(*tensor.Tensor)) error {
	if err := v.writable(); err != nil {
		return err
	}
	if !v.isOwn() {
		if err := v.copyToOwn(); err != nil {
			return err
		}
	}
	defer v.touch()
	write(v.tensorOf(&v.data))
	return nil
}

// copyToOwn moves an input's contents, or else zeros, to host memory that nothing else can see.
func (v *Var) copyToOwn() error {
	if !v.typ.Static() {
		return fmt.Errorf("%s has open dimensions: call Resize or Set first", v.title())
	}
	var old graph.Array
	err := graph.Try(func() { old = *v.onHost(v.ex.ctx) })
	if err != nil {
		return err
	}
	if err := v.allocate(); err != nil {
		return err
	}
	copied := copy(v.data.Bytes, old.Bytes)
	clear(v.data.Bytes[copied:])
	copy(v.data.Strings, old.Strings)
	return nil
}

// Resize gives an input other dimensions. If they differ from what it has, its
// contents and its LoD are dropped.
func (v *Var) Resize(dims ...int) error {
	if err := v.writable(); err != nil {
		return err
	}
	if len(dims) > tensor.MaxRank || tensor.ShapeOf(dims...).Size() < 0 {
		return fmt.Errorf("%s cannot have the shape %s", v.title(), graph.FormatDims(dims))
	}
	if v.shape() == tensor.ShapeOf(dims...) {
		return nil
	}
	return v.fit(dims, nil)
}

func (v *Var) writable() error {
	switch {
	case v.input == nil:
		return errors.New("only an Input or a Param can be written")
	case v.ex.closed:
		return errClosed
	}
	return nil
}

// fit readies an input for a write of some shape.
func (v *Var) fit(dims []int, lod tensor.LoD) error {
	typ := graph.TensorType(v.DType(), graph.Dims(dims)...)
	resized := !graph.EqualDims(typ.Dims, v.typ.Dims)
	recut := !reflect.DeepEqual(lod, v.lod)
	if v.ex.mode == LazyContent && v.input.read {
		if dimsDiffer(typ.Dims, v.typ.Dims) {
			return fmt.Errorf("%s cannot be resized to %s: LazyContent fixed its shape when an operator took it",
				v.title(), graph.FormatDims(dims))
		}
		if recut && v.lod != nil {
			return fmt.Errorf("%s cannot have another LoD: LazyContent fixed it when an operator took it", v.title())
		}
	}
	v.touch()
	if resized {
		v.input.noteChanges(v.typ.Dims, typ.Dims)
		v.typ = &typ
		v.dropContents()
		v.resized = v.written
	}
	if recut {
		v.lod = lod
		v.resized = v.written
		v.ex.recut = v.written
	}
	return nil
}

// isOwn reports whether an input has host memory that nothing else can see.
func (v *Var) isOwn() bool { return v.ready && !v.input.shared && v.data.Remote == nil }

func (v *Var) allocate() error {
	return graph.Try(func() {
		dims, _ := graph.Numbers(v.typ.Dims)
		v.hold(graph.NewArray(v.typ.DType, dims, v.ex.config.Budget))
		v.input.shared = false
	})
}

// touch records a write.
func (v *Var) touch() {
	v.ex.clock++
	v.written = v.ex.clock
}

// share records that the contents can be seen from elsewhere.
func (v *Var) share() {
	if v.input != nil {
		v.input.shared = true
	}
}
