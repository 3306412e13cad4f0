package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/safetensors"
	"github.com/skiff/skiff/internal/format/sniff"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// The weights are in one file, or in those that an index lists.
const (
	Weights = "model.safetensors"
	Index   = "model.safetensors.index.json"
)

// Adapter is the config of a PEFT adapter, such as LoRA, whose weights change those beside it.
const Adapter = "adapter_config.json"

const maxJSON = 64 << 20

// weights are a checkpoint's tensors, by their names without the base's prefix.
type weights struct {
	stored map[string]stored
	made   map[string]value
	// imagined weights are whatever is asked for, and cannot be read.
	imagined bool
}

type stored struct {
	*safetensors.Entry
	data *io.SectionReader
}

// oldNames are TensorFlow's for the scale and the bias of a norm.
var oldNames = strings.NewReplacer("LayerNorm.gamma", "LayerNorm.weight", "LayerNorm.beta", "LayerNorm.bias")

// openWeights reads the headers of the files that main, a file in folder, stands for.
func openWeights(folder *format.Folder, main, base string) *weights {
	w := &weights{stored: map[string]stored{}, made: map[string]value{}}
	for _, name := range weightFiles(folder, main) {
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
		return nil, nil, cmp.Or(sniff.NotData(head), errors.New("not a safetensors file"))
	}
	header, err := safetensors.ReadHeader(file, file.Size())
	return file, header, err
}

func weightFiles(folder *format.Folder, main string) []string {
	exists := func(name string) bool {
		_, err := folder.Open(name)
		return !errors.Is(err, fs.ErrNotExist)
	}
	switch {
	case main == Config && exists(Weights):
		return []string{Weights}
	case main != Config && main != Index && (main == Weights || !exists(Index)):
		return []string{main}
	case !exists(Index):
		graph.Check(ErrNoWeights)
	}
	shards, err := Shards(readSmall(folder, Index))
	graph.Check(err)
	if main != Config && main != Index && !slices.Contains(shards, main) {
		return []string{main}
	}
	return shards
}

// ErrNoWeights is the error for a config with no safetensors beside it.
var ErrNoWeights = errors.New("found no " + Weights + " or " + Index + ". Weights in pytorch_model.bin are a pickle, " +
	"which only Python reads: load the model with transformers, and save_pretrained writes safetensors")

// ErrAdapter is the error for a checkpoint with an adapter.
var ErrAdapter error = refusal{reason: "the adapter in " + Adapter + " is not supported: " +
	"merge it into the weights with PEFT's merge_and_unload, and save the result to a new folder"}

func refuseAdapter(folder *format.Folder) {
	if _, err := folder.Open(Adapter); !errors.Is(err, fs.ErrNotExist) {
		graph.Check(ErrAdapter)
	}
}

// Shards returns the files that an index lists.
func Shards(index []byte) ([]string, error) {
	var parsed struct {
		Files map[string]string `json:"weight_map"`
	}
	if err := json.Unmarshal(index, &parsed); err != nil {
		return nil, fmt.Errorf("%s: %w", Index, err)
	}
	if len(parsed.Files) == 0 {
		return nil, fmt.Errorf("%s has no weight_map", Index)
	}
	shards := slices.Compact(slices.Sorted(maps.Values(parsed.Files)))
	for _, name := range shards {
		if !fs.ValidPath(name) {
			return nil, fmt.Errorf("%s: the path %q leaves the model's folder", Index, name)
		}
	}
	return shards, nil
}

// ReadJSON returns the whole of a config or an index, without a byte order mark.
func ReadJSON(folder *format.Folder, name string) ([]byte, error) {
	defer folder.Rest()
	file, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	if file.Size() > maxJSON {
		return nil, fmt.Errorf("%s has %d bytes, but the limit is %d", name, file.Size(), maxJSON)
	}
	contents := io.NewSectionReader(file, 0, file.Size())
	return io.ReadAll(transform.NewReader(contents, unicode.BOMOverride(transform.Nop)))
}

func readSmall(folder *format.Folder, name string) []byte {
	data, err := ReadJSON(folder, name)
	graph.Check(err)
	return data
}

func (w *weights) has(name string) bool { return w.imagined || w.stored[name].Entry != nil }

// equal reports whether two weights that are there are copies of one.
func (w *weights) equal(first, second string) bool {
	if w.imagined {
		return true
	}
	a, b := w.stored[first], w.stored[second]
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

// get returns a weight in the type that it is stored in, and the same value each time.
func (w *weights) get(name string, dims []int) value {
	if w.imagined {
		return graph.Deferred(tensor.Float32, dims, 1, func([]byte) error { return ErrNoWeights })
	}
	s, ok := w.stored[name]
	switch {
	case !ok:
		graph.Failf("the checkpoint has no weight %q", name)
	case !slices.Equal(s.Shape, dims):
		graph.Failf("the weight %q is %v, but %s implies %s", s.Name, s.Meta, Config, graph.FormatDims(dims))
	case s.Meta.DType != tensor.Float32 && !ops.IsHalf(s.Meta.DType):
		reason := fmt.Sprintf("the weight %q is %v, not float32, float16 or bfloat16", s.Name, s.Meta.DType)
		graph.Check(refusal{reason: reason})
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

func (s stored) constant() value {
	v := graph.Stored(s.Meta.DType, s.Shape, func(dst []byte, offset int) error {
		return s.read(dst, int64(offset))
	})
	if s.data.Size() <= format.SmallBytes {
		return graph.Const(v.Constant.Load(memory.DefaultBudget()))
	}
	return v
}
