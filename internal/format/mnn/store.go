package mnn

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

const blobFields = "dims dataFormat dataType=1 uint8s int8s int32s int64s float32s strings external"

// store finds a model's weights, in its own file or in the one beside it.
type store struct {
	file   *format.File
	folder *format.Folder
	budget memory.Budget
	// weightFile is the name of the file beside it, and extent how long the
	// operators say that is.
	weightFile string
	extent     int64
}

func newStore(file *format.File, name string, folder *format.Folder, budget memory.Budget) store {
	return store{file: file, folder: cmp.Or(folder, format.InFS(nil)), budget: budget, weightFile: name + ".weight"}
}

// piece is a run of bytes that has been checked to be within its file.
type piece struct {
	file           *format.File
	offset, length int64
}

func (p piece) readAt(dst []byte, offset int) error {
	if len(dst) == 0 {
		return nil
	}
	_, err := p.file.ReadAt(dst, p.offset+int64(offset))
	return err
}

// load reads a piece whole.
func (p piece) load(budget memory.Budget) []byte {
	length := int(min(p.length, math.MaxInt))
	data := memory.Raw(graph.ByteSize(tensor.Uint8, []int{length}, budget))
	graph.Check(p.readAt(data, 0))
	return data
}

// external returns the offset and then the lengths of what an operator keeps in
// another file, and where that ends.
func external(r record) (list []int64, end int64) {
	if _, may := r.schema["external"]; !may {
		return nil, 0
	}
	list = r.table.Longs(r.slot("external"))
	if len(list) < 2 {
		return nil, 0
	}
	for _, n := range list {
		end += n
		if n < 0 || end < 0 {
			refuse(errors.New("the offset of its weights is out of range: the file is damaged"))
		}
	}
	return list, end
}

// expect notes how much of the weight file an operator needs.
func (s *store) expect(o *operation) {
	if _, end := external(o.parameters); o.source.text("externalPath") == "" {
		s.extent = max(s.extent, end)
	}
}

// checkWeightFile holds the weight file to its length, since it has no header by
// which to tell whose it is.
func (s *store) checkWeightFile() {
	if s.extent == 0 {
		return
	}
	if size := s.open(s.weightFile, s.extent).Size(); size > s.extent {
		graph.Failf("%s has %d bytes, but the model's weights take %d: use the file that was converted with this model",
			s.weightFile, size, s.extent)
	}
}

func (s *store) open(name string, least int64) *format.File {
	file, err := s.folder.Open(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		refuse(fmt.Errorf("the model keeps its weights in %s: put that file beside it, under that name (%w)",
			name, fs.ErrNotExist))
	case err != nil:
		refuse(err)
	case file.Size() < least:
		refuse(fmt.Errorf("%s has %d bytes, but the model needs %d: "+
			"it is cut short or another model's, so download or convert it again", name, file.Size(), least))
	}
	return file
}

// piece finds a vector of r, or else the one at some position among the operator's
// external ones. It is empty if there is neither.
func (s *store) piece(o *operation, r record, name string, width, position int) piece {
	if span := r.table.Span(r.slot(name), width); span.Length > 0 {
		return piece{s.file, span.Offset, span.Length}
	}
	list, end := external(o.parameters)
	if position < 0 || position+1 >= len(list) {
		return piece{}
	}
	path := cmp.Or(o.source.text("externalPath"), s.weightFile)
	p := piece{file: s.open(path, end), length: list[position+1]}
	for _, n := range list[:position+1] {
		p.offset += n
	}
	return p
}

// constant returns a piece as a tensor, which it must fill exactly.
func (s *store) constant(p piece, dtype tensor.DType, dims ...int) value {
	if len(dims) > tensor.MaxRank || slices.ContainsFunc(dims, func(d int) bool { return d < 0 }) {
		shown := dims[:min(len(dims), tensor.MaxRank+1)]
		refuse(fmt.Errorf("its weights cannot have the shape %s", graph.FormatDims(shown)))
	}
	if size := graph.ByteSize(dtype, dims, s.budget); int64(size) != p.length {
		refuse(fmt.Errorf("its weights are %v%s, which take %d bytes, but the file holds %d: "+
			"it is damaged, or was saved without weights", dtype, graph.FormatDims(dims), size, p.length))
	}
	if p.length <= format.SmallBytes {
		return graph.Const(&graph.Array{DType: dtype, Dims: dims, Bytes: p.load(s.budget)})
	}
	return graph.Stored(dtype, dims, p.readAt)
}

// blob returns a tensor with the type that it is stored in.
func (s *store) blob(o *operation, r record) value {
	dtype := r.dtype("dataType")
	name := "uint8s"
	width := 1
	switch {
	case r.int("dataType") == typeInt64 && r.has("int64s"):
		dtype, name, width = tensor.Int64, "int64s", 8
	case dtype == tensor.Float32:
		name, width = "float32s", 4
	case dtype == tensor.Int32:
		name, width = "int32s", 4
	case dtype == tensor.Int8:
		name = "int8s"
	}
	return s.constant(s.piece(o, r, name, width, 0), dtype, r.ints("dims")...)
}

// vector returns a list of floats among the node's parameters, or nil if it is empty.
func (n *node) vector(name string, position int) value {
	p := n.scope.piece(n.op, n.record, name, 4, position)
	if p.length == 0 {
		return nil
	}
	return n.named(n.scope.constant(p, tensor.Float32, int(p.length/4)), name)
}

// named gives a weight the name that fine-tuning, and so its checkpoints, know it by.
func (n *node) named(weight value, field string) value {
	weight.Name = n.op.name + "." + field
	return weight
}

// needVector is vector for one that is required.
func (n *node) needVector(name string, position int) value {
	v := n.vector(name, position)
	if v == nil {
		refuse(fmt.Errorf("its %s is missing: the file is damaged, or was saved without weights", name))
	}
	return v
}

// bias returns a vector to add, or nil if it is all zeros. MNN stores one for
// every layer, whether or not the layer had one.
func (n *node) bias(name string, position int) value {
	v := n.vector(name, position)
	if v == nil {
		return nil
	}
	numbers := v.Constant.Load(n.scope.budget).Floats()
	if !slices.ContainsFunc(numbers, func(x float32) bool { return x != 0 }) {
		return nil
	}
	return v
}

// floatList returns a constant of rank 1.
func floatList(numbers ...float64) value { return ops.Filled(tensor.Float32, numbers, len(numbers)) }
