package task

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/skiff/skiff/internal/base/bounded"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/format/sniff"
	"github.com/skiff/skiff/internal/locate"
)

const maxSettingsBytes = 16 << 20

// settingsReader reads a model's JSON files, and keeps the first error.
//
// It should be asked for an optional file only where transformers or
// sentence-transformers would be. Of any other, a cache that they filled does not
// know whether it exists, which is an error offline.
type settingsReader struct {
	ctx  context.Context
	site *locate.Site
	err  error
}

// members are those of a JSON object.
type members = map[string]json.RawMessage

func (s *settingsReader) failf(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("%s: %w", s.site, fmt.Errorf(format, args...))
	}
}

// refusef is failf for a sound setting that is not supported.
func (s *settingsReader) refusef(format string, args ...any) {
	err := engine.Classify(fmt.Errorf(format, args...), errors.ErrUnsupported)
	s.failf("%w", err)
}

// find returns a file, or nil if there is none or reading has failed.
func (s *settingsReader) find(file string, required bool) *locate.File {
	if s.err != nil {
		return nil
	}
	local, err := s.site.Companion(s.ctx, file)
	if err == nil {
		return &local
	}
	if required || !errors.Is(err, fs.ErrNotExist) {
		s.err = err
	}
	return nil
}

func (s *settingsReader) read(file string, into any, required bool) {
	local := s.find(file, required)
	if local == nil {
		return
	}
	if err := readJSON(*local, into); err != nil {
		s.failf("%s: %w", file, err)
	}
}

// refuseAdapter is for a subfolder, where none is applied. It lets a model pass if the hub
// cannot be asked and the cache knows of no adapter: transformers looks for one only if PEFT
// is installed, so a whole cache may not know.
func (s *settingsReader) refuseAdapter() {
	if s.err != nil || s.site.HasAdapter() {
		return
	}
	if _, err := s.site.Companion(s.ctx, checkpoint.Adapter); err == nil {
		s.failf("%w", checkpoint.ErrAdapter)
	}
}

func readJSON(local locate.File, into any) error {
	file, err := local.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	text := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	data, err := bounded.ReadAll(text, maxSettingsBytes)
	if errors.Is(err, bounded.ErrTooLarge) {
		return fmt.Errorf("it is over the limit of %d MiB", maxSettingsBytes>>20)
	}
	if err != nil {
		return err
	}
	err = json.Unmarshal(data, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:syntax.Offset], []byte("\n"))
		head := data[:min(len(data), 1024)]
		return cmp.Or(sniff.NotData(head), fmt.Errorf("line %d: %w", line, err))
	}
	if misfit, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(misfit.Field, "it"), misfit.Value)
	}
	return err
}

// modelType returns that of config.json, or "".
func (s *settingsReader) modelType() string {
	var config struct {
		ModelType string `json:"model_type"`
	}
	s.read("config.json", &config, false)
	return config.ModelType
}
