// Package checkpoint reads the files that transformers saves: a config.json, and weights in
// safetensors. They hold no program, so package models makes the graph.
package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/safetensors"
	"github.com/skiff/skiff/internal/graph"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A checkpoint is known by its config. Its weights are in one file, or in those that an index lists.
const (
	Config  = "config.json"
	Weights = "model.safetensors"
	Index   = "model.safetensors.index.json"
)

// Adapter is the config of a PEFT adapter, such as LoRA, whose weights change those beside it.
const Adapter = "adapter_config.json"

const maxJSON = 64 << 20

// Is reports whether a file is a checkpoint's config, or its weights beside one.
func Is(name string, head []byte, folder *format.Folder) bool {
	if name != Config && name != Index && name != Weights && !safetensors.Is(head) {
		return false
	}
	return exists(folder, Config)
}

// exists holds of a file that cannot be opened too, which reading it will report.
func exists(folder *format.Folder, name string) bool {
	_, err := folder.Open(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// ReadConfig returns the config in a folder, unless an adapter would change the model.
func ReadConfig(folder *format.Folder) ([]byte, error) {
	if exists(folder, Adapter) {
		return nil, ErrAdapter
	}
	return ReadJSON(folder, Config)
}

// unsupported is a sound checkpoint that cannot be used here.
type unsupported string

func (u unsupported) Error() string   { return string(u) }
func (unsupported) Is(err error) bool { return err == errors.ErrUnsupported }

// ErrNoWeights is the error for a config with no safetensors beside it.
var ErrNoWeights = errors.New("found no " + Weights + " or " + Index + ". " +
	"Weights in pytorch_model.bin are a pickle, which only Python reads: " +
	"load the model with transformers, and save_pretrained writes safetensors")

// ErrAdapter is the error for an adapter that is loaded as a model.
var ErrAdapter error = unsupported("the adapter in " + Adapter + " is applied only by the tasks, " +
	"which can fetch its model: `skiff merge` makes one checkpoint of the two")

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

// weightFiles returns the files that main, a file in folder, stands for.
func weightFiles(folder *format.Folder, main string) []string {
	switch {
	case main == Config && exists(folder, Weights):
		return []string{Weights}
	case main != Config && main != Index && (main == Weights || !exists(folder, Index)):
		return []string{main}
	case !exists(folder, Index):
		graph.Check(ErrNoWeights)
	}
	index, err := ReadJSON(folder, Index)
	graph.Check(err)
	shards, err := Shards(index)
	graph.Check(err)
	if main != Config && main != Index && !slices.Contains(shards, main) {
		return []string{main}
	}
	return shards
}
