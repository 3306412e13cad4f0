package checkpoint

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/safetensors"
	"github.com/skiff/skiff/internal/format/sniff"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Tensors are a checkpoint's weights by name. Large ones stay in their files until they are needed.
type Tensors struct {
	stored map[string]stored
	made   map[string]*graph.Value
	// compared saves reading two weights again for each of a model's graphs.
	compared map[[2]string]bool
}

type stored struct {
	*safetensors.Entry
	data *io.SectionReader
}

// oldNames are TensorFlow's for the scale and the bias of a norm.
var oldNames = strings.NewReplacer("LayerNorm.gamma", "LayerNorm.weight", "LayerNorm.beta", "LayerNorm.bias")

// OpenTensors reads the headers of the files that main, a file in folder, stands for.
// Names lose the prefix base, which a checkpoint may have been saved with or without.
func OpenTensors(folder *format.Folder, main, base string) *Tensors {
	return openFiles(folder, weightFiles(folder, main), base)
}

func openFiles(folder *format.Folder, files []string, base string) *Tensors {
	w := &Tensors{stored: map[string]stored{}, made: map[string]*graph.Value{}, compared: map[[2]string]bool{}}
	for _, name := range files {
		file, header, err := openHeader(folder, name)
		if err != nil {
			graph.Failf("%s: %w", name, err)
		}
		for _, e := range header.Entries {
			key := oldNames.Replace(strings.TrimPrefix(e.Name, base+"."))
			if twin, ok := w.stored[key]; ok {
				graph.Failf("%s: the weight %q is there already, as %q", name, e.Name, twin.Name)
			}
			w.stored[key] = stored{e, header.Data(file, e)}
		}
	}
	return w
}

func openHeader(folder *format.Folder, name string) (*format.File, *safetensors.Header, error) {
	file, err := folder.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fs.ErrNotExist
	} else if err != nil {
		return nil, nil, err
	}
	head := make([]byte, min(file.Size(), sniff.HeadSize))
	if _, err := file.ReadAt(head, 0); err != nil && len(head) > 0 {
		return nil, nil, err
	}
	if !safetensors.Is(head) {
		cause := cmp.Or(sniff.NotData(head), safetensors.CheckHeaderSize(head))
		return nil, nil, cmp.Or(cause, errors.New("not a safetensors file"))
	}
	header, err := safetensors.ReadHeader(file, file.Size())
	return file, header, err
}

// Has reports whether a weight is there.
func (w *Tensors) Has(name string) bool { return w.stored[name].Entry != nil }

// Equal reports whether two weights that are there are copies of one.
func (w *Tensors) Equal(first, second string) bool {
	pair := [2]string{first, second}
	if _, known := w.compared[pair]; !known {
		w.compared[pair] = first == second || sameContents(w.stored[first], w.stored[second])
	}
	return w.compared[pair]
}

func sameContents(a, b stored) bool {
	if a.DType != b.DType || !slices.Equal(a.Shape, b.Shape) {
		return false
	}
	const chunk = 64 << 10
	x, y := make([]byte, chunk), make([]byte, chunk)
	for offset := int64(0); offset < a.data.Size(); offset += chunk {
		n := min(chunk, a.data.Size()-offset)
		graph.Check(a.read(x[:n], offset))
		graph.Check(b.read(y[:n], offset))
		if !bytes.Equal(x[:n], y[:n]) {
			return false
		}
	}
	return true
}

// Get returns a weight in the type that it is stored in, and the same value each time.
func (w *Tensors) Get(name string, dims []int) *graph.Value {
	s, ok := w.stored[name]
	switch {
	case !ok:
		graph.Failf("the checkpoint has no weight %q", name)
	case !slices.Equal(s.Shape, dims):
		graph.Failf("the weight %q is %v, but %s implies %s", s.Name, s.Meta, Config, graph.FormatDims(dims))
	case s.Meta.DType != tensor.Float32 && !ops.IsHalf(s.Meta.DType):
		reason := fmt.Sprintf("the weight %q is %v, not float32, float16 or bfloat16", s.Name, s.Meta.DType)
		graph.Check(unsupported(reason))
	}
	if w.made[name] == nil {
		w.made[name] = s.constant()
		w.made[name].Name = s.Name
	}
	return w.made[name]
}

func (s stored) read(dst []byte, offset int64) error {
	if n, err := s.data.ReadAt(dst, offset); n < len(dst) {
		return fmt.Errorf("read the weight %q: %w", s.Name, err)
	}
	return nil
}

func (s stored) constant() *graph.Value {
	v := graph.Stored(s.Meta.DType, s.Shape, func(dst []byte, offset int) error {
		return s.read(dst, int64(offset))
	})
	if s.data.Size() <= format.SmallBytes {
		return graph.Const(v.Constant.Load(memory.DefaultBudget()))
	}
	return v
}

// ReadVector returns a weight of rank 1 and up to some length from the folder's [Weights].
func ReadVector(folder *format.Folder, name string, longest int) (_ []float32, err error) {
	defer folder.Rest()
	defer graph.Catch(&err)
	w := OpenTensors(folder, Weights, "")
	if !w.Has(name) || len(w.stored[name].Shape) != 1 || w.stored[name].Shape[0] > longest {
		return nil, fmt.Errorf("want a weight %q of rank 1, with up to %d elements", name, longest)
	}
	array := w.Get(name, w.stored[name].Shape).Constant.Load(memory.DefaultBudget())
	return generic.Map(graph.Values[float64](array), func(x float64) float32 { return float32(x) }), nil
}
