package onnx

import (
	"fmt"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// weights makes constants of a model's tensors, one for each however often a
// function or a body that holds it is converted.
type weights struct {
	file   *format.File
	folder *format.Folder
	budget memory.Budget
	made   map[any]value
}

func newWeights(file *format.File, folder *format.Folder, budget memory.Budget) weights {
	if folder == nil {
		folder = format.InFS(nil)
	}
	return weights{file: file, folder: folder, budget: budget, made: map[any]value{}}
}

// initializers returns a way to get each of a graph's constants, so that one
// that is never used may be of any type.
func (w *weights) initializers(g *onnxpb.Graph) map[string]func() value {
	byName := make(map[string]func() value, len(g.Initializers))
	for _, t := range g.Initializers {
		byName[t.Name] = func() value {
			v := w.dense(t)
			v.Name = t.Name
			return v
		}
	}
	for _, t := range g.SparseInitializers {
		byName[t.Values.Name] = func() value { return w.sparse(t) }
	}
	return byName
}

func (w *weights) dense(t *onnxpb.Tensor) value {
	if w.made[t] == nil {
		meta, err := t.Meta()
		format.RefuseOn(err)
		file := w.fileOf(t)
		if meta.DType == tensor.String || t.Length <= format.SmallBytes {
			w.made[t] = constantOf(t.Load(file))
		} else {
			read := func(dst []byte, offset int) error { return t.ReadPart(dst, offset, file) }
			w.made[t] = graph.Stored(meta.DType, meta.Shape.Dims(), read)
		}
	}
	return w.made[t]
}

func (w *weights) sparse(t *onnxpb.SparseTensor) value {
	if w.made[t] != nil {
		return w.made[t]
	}
	meta, err := t.Meta()
	format.RefuseOn(err)
	size := graph.ByteSize(meta.DType, meta.Shape.Dims(), w.budget)
	files := map[*onnxpb.Tensor]*format.File{t.Values: w.fileOf(t.Values), t.Indices: w.fileOf(t.Indices)}
	load := func(part *onnxpb.Tensor) (*tensor.Tensor, error) { return part.Load(files[part]) }
	if meta.DType == tensor.String || size <= format.SmallBytes {
		w.budget -= memory.Budget(size) // a few bytes of the file can ask for any number of strings
		w.made[t] = constantOf(t.Dense(load))
		return w.made[t]
	}
	w.made[t] = graph.Deferred(meta.DType, meta.Shape.Dims(), 1, func(dst []byte) error {
		whole, err := t.Dense(load)
		if err == nil {
			copy(dst, whole.Bytes())
		}
		return err
	})
	return w.made[t]
}

// fileOf returns the file that a tensor's elements are in, having checked that
// all of them are.
func (w *weights) fileOf(t *onnxpb.Tensor) *format.File {
	if t.Storage != onnxpb.External {
		return w.file
	}
	file, err := w.folder.Open(t.Location)
	if err == nil && t.Offset > file.Size()-t.Length {
		err = fmt.Errorf("%w: want %d bytes at offset %d, but it has %d",
			onnxpb.ErrTruncated, t.Length, t.Offset, file.Size())
	}
	if err != nil {
		format.RefuseOn(fmt.Errorf("tensor %q: external data %q: %w", t.Name, t.Location, err))
	}
	return file
}

func constantOf(t *tensor.Tensor, err error) value {
	format.RefuseOn(err)
	a := graph.FromTensor(t)
	return graph.Const(&a)
}
