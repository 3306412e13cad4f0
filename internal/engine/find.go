package engine

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/format/gguf"
	"github.com/skiff/skiff/internal/models"
)

// patterns are in order of preference. A Paddle program in JSON with a name of
// its own is found by its weights, since other JSON files lie beside models.
//
// A checkpoint is the original, of which the files in onnx/ are exports, so it
// comes before them if it can be built. If not, its config is the last resort,
// and importing that says why.
var patterns = []string{
	"model.onnx", checkpoint.Weights, checkpoint.Index, "onnx/model.onnx", "*.onnx", "onnx/*.onnx",
	"inference.json", "inference.pdmodel", "*.pdmodel", "*.pdiparams", "__model__", "*.mnn", GGUFPattern,
	"model.json", checkpoint.Config,
}

// GGUFPattern is the one that finds GGUF files.
const GGUFPattern = "*" + gguf.Extension

// Candidates returns the files that a folder or a repository may be known by:
// those of the first pattern, in order of preference, that match finds any for.
// It may read a file that match has found.
func Candidates(
	match func(pattern string) ([]string, error), read func(file string) ([]byte, error),
) ([]string, error) {
	buildable := sync.OnceValues(func() (bool, error) {
		if found, err := match(checkpoint.Config); err != nil || len(found) == 0 {
			return false, err
		}
		config, err := read(checkpoint.Config)
		return err == nil && models.Check(config) == nil, nil
	})
	for _, pattern := range patterns {
		if pattern == checkpoint.Weights || pattern == checkpoint.Index {
			if ok, err := buildable(); err != nil {
				return nil, err
			} else if !ok {
				continue
			}
		}
		found, err := match(pattern)
		if pattern == GGUFPattern {
			found = gguf.Models(found)
		}
		if err != nil || len(found) > 0 {
			return found, err
		}
	}
	return nil, nil
}

// HasUsualName reports whether a candidate is a repository's model whatever other
// files there are, unlike one that a wildcard found.
func HasUsualName(file string) bool {
	return file != checkpoint.Config && slices.Contains(patterns, file)
}

// CandidatesIn is Candidates for a folder.
func CandidatesIn(dir fs.FS) ([]string, error) {
	return Candidates(
		func(pattern string) ([]string, error) { return fs.Glob(dir, pattern) },
		func(file string) ([]byte, error) { return checkpoint.ReadJSON(format.InFS(dir), file) })
}

// findModel returns the file that a folder is known by.
func findModel(dir fs.FS, name string) (string, error) {
	found, err := CandidatesIn(dir)
	switch {
	case err != nil:
		return "", plainPathError(name, err)
	case len(found) == 0:
		if checkpoints, _ := fs.Glob(dir, "*.pdparams"); len(checkpoints) > 0 {
			return checkpoints[0], nil // importing it says what to do
		}
		if _, err := fs.Stat(dir, checkpoint.Adapter); err == nil {
			return "", fmt.Errorf("%s: %w", name, checkpoint.ErrAdapter)
		}
		return "", fmt.Errorf("%s holds no .onnx, .pdmodel, .pdiparams, .mnn or .gguf file, and no config.json", name)
	}
	return found[0], CheckOne(name, found)
}

// CheckOne returns an error if a folder has several candidates.
func CheckOne(folder string, found []string) error {
	if len(found) > 1 {
		return fmt.Errorf("%s holds several models (%s): name one", folder, strings.Join(found, ", "))
	}
	return nil
}
