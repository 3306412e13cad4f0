// Package verify runs cases in ONNX's test layout: a folder with a model, and
// with folders test_data_set_N of files input_N.pb and output_N.pb.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
)

const setPrefix = "test_data_set_"

// Find returns the cases in and under the folders, each once. It follows links.
// A folder with no case is an error.
func Find(dirs ...string) ([]string, error) {
	s := search{holdsCase: map[string]bool{}}
	for _, dir := range dirs {
		found, err := s.visit(dir)
		if err != nil {
			return nil, err
		}
		if !found {
			return nil, fmt.Errorf("%s holds no case: want a folder with model.onnx and %s0", dir, setPrefix)
		}
	}
	return s.cases, nil
}

type search struct {
	cases     []string
	holdsCase map[string]bool // by real path
}

// visit reports whether there is a case in or under dir.
func (s *search) visit(dir string) (bool, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return false, err
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return false, err
	}
	if found, seen := s.holdsCase[resolved]; seen {
		return found, nil
	}
	s.holdsCase[resolved] = slices.ContainsFunc(entries, marksCase)
	if s.holdsCase[resolved] {
		s.cases = append(s.cases, dir)
	}
	for _, entry := range entries {
		child := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(child); err != nil || !info.IsDir() || marksCase(entry) {
			continue
		}
		found, err := s.visit(child)
		if err != nil {
			return false, err
		}
		if found {
			s.holdsCase[resolved] = true
		}
	}
	return s.holdsCase[resolved], nil
}

// marksCase takes either half of a case for one, so that one with the other
// half missing fails and is not passed over.
func marksCase(entry os.DirEntry) bool {
	return entry.Name() == "model.onnx" || strings.HasPrefix(entry.Name(), setPrefix)
}

// Case runs all the data sets in dir on one loaded model, and returns the first
// fault.
func Case(ctx context.Context, dir string, tolerance Tolerance, options ...skiff.Option) error {
	sets, err := numbered(dir, setPrefix, "")
	if err != nil {
		return err
	}
	if len(sets) == 0 {
		return fmt.Errorf("there is no %s0", setPrefix)
	}
	model, err := skiff.Load(dir, options...)
	if err != nil {
		// The caller names the folder.
		prefix := filepath.Join(dir, "model.onnx") + ": "
		return errors.New(strings.TrimPrefix(err.Error(), prefix))
	}
	defer model.Close()
	declared, err := engine.Of(model).Imported()
	if err != nil {
		return err
	}
	for _, set := range sets {
		if err := dataSet(ctx, model, declared, set, tolerance); err != nil {
			return fmt.Errorf("%s: %w", filepath.Base(set), err)
		}
	}
	return nil
}

func dataSet(ctx context.Context, model *skiff.Model, declared *format.Model, dir string, tolerance Tolerance) error {
	inputs, err := readValues(dir, "input", declared.Inputs)
	if err != nil {
		return err
	}
	want, err := readValues(dir, "output", declared.Outputs)
	if err != nil {
		return err
	}
	if len(want) == 0 {
		return errors.New("there is no output_0.pb")
	}
	got, err := model.RunValues(ctx, inputs)
	if err != nil {
		return err
	}
	for _, port := range declared.Outputs {
		if expected, ok := want[port.Name]; ok {
			if err := tolerance.Compare(got[port.Name], expected); err != nil {
				return fmt.Errorf("output %q: %w", port.Name, err)
			}
		}
	}
	return nil
}

// numbered returns the paths in dir with a prefix and a suffix, in the order of
// the numbers between them.
func numbered(dir, prefix, suffix string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) && strings.HasSuffix(entry.Name(), suffix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(numberOf(a), numberOf(b)) })
	return paths, err
}

// numberOf returns the N of a path that ends in _N or _N.pb, or else -1.
func numberOf(path string) int {
	ending := path[strings.LastIndex(path, "_")+1:]
	n, err := strconv.Atoi(strings.TrimSuffix(ending, ".pb"))
	if err != nil {
		return -1
	}
	return n
}
