package models

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/tensor"
)

// Import reads the checkpoint in folder, given a file of which [checkpoint.Is] holds.
func Import(name string, folder *format.Folder, use format.Use) (_ *format.Model, err error) {
	defer graph.Catch(&err)
	config, err := readConfig(folder, use.Adapter)
	graph.Check(err)
	return build(parseSettings(config), use, func(base string) layers.Weights {
		return checkpoint.OpenTensors(folder, name, base)
	}), nil
}

// readConfig prefers one beside the adapter, where a classifier has its labels.
func readConfig(folder, adapter *format.Folder) ([]byte, error) {
	if adapter == nil {
		return checkpoint.ReadConfig(folder)
	}
	config, err := checkpoint.ReadJSON(adapter, checkpoint.Config)
	if errors.Is(err, fs.ErrNotExist) {
		return checkpoint.ReadJSON(folder, checkpoint.Config)
	}
	return config, err
}

// Check returns the error that Import would for a config, whatever the weights.
func Check(config []byte) error {
	_, err := Imagine(config, format.Use{})
	return err
}

// CheckDecoder is [Check] for a model that is to generate text.
func CheckDecoder(config []byte) (err error) {
	defer graph.Catch(&err)
	modelType := parseSettings(config).modelType()
	if Listens(modelType) {
		return fmt.Errorf("%w: this %s transcribes speech, and takes no prompt of text",
			errors.ErrUnsupported, modelType)
	}
	if modelType != "" && !architectures[modelType].generates {
		decoders := slices.DeleteFunc(modelTypes(), func(name string) bool { return !architectures[name].generates })
		return fmt.Errorf("%w: the architecture %.60q is not one of those that generate text here: %s",
			errors.ErrUnsupported, modelType, strings.Join(decoders, ", "))
	}
	s := parseSettings(config)
	model := build(s, format.Use{}, func(string) layers.Weights { return imagined{} })
	if model.Variants[format.Decoder] == nil && model.Variants[format.BeamDecoder] == nil {
		s.refusef("this %.60s embeds or scores texts, and does not generate them", cmp.Or(s.class(), "model"))
	}
	return nil
}

// Listens reports whether a model_type is that of a model that writes down speech.
func Listens(modelType string) bool { return architectures[modelType].listens }

// CheckListener is [Check] for a model that is to write down speech.
func CheckListener(config []byte) (err error) {
	defer graph.Catch(&err)
	if modelType := parseSettings(config).modelType(); modelType != "" && !Listens(modelType) {
		return fmt.Errorf("%w: the architecture %.60q does not transcribe speech here: want whisper",
			errors.ErrUnsupported, modelType)
	}
	return Check(config)
}

func modelTypes() []string { return slices.Sorted(maps.Keys(architectures)) }

func build(s settings, use format.Use, open func(base string) layers.Weights) *format.Model {
	a := s.architecture()
	h := s.head(a.heads).usedFor(use, a)
	blueprint := layers.Blueprint{Name: "checkpoint, " + s.modelType(), Weights: open(a.base)}
	return assembly{a, s, h, blueprint}.assemble(use)
}

func (s settings) modelType() string {
	if !s.has("model_type") && s.has("architecture") {
		return timmType
	}
	return lookUp(s, "model_type", "")
}

func (s settings) architecture() architecture {
	if s.modelType() == "" {
		s.refusef("it names no model_type, so it is not a checkpoint of transformers")
	}
	a, known := architectures[s.modelType()]
	if !known {
		s.refusef("the architecture %.60q is not one of %s", s.modelType(), strings.Join(modelTypes(), ", "))
	}
	if key := s.foreignSetting(); key != "" {
		s.refusef("the setting %s is not supported", key)
	}
	if len(lookUp[map[string]any](s, "pruned_heads", nil)) > 0 {
		s.refuse("pruned_heads")
	}
	return a
}

// foreignSetting returns a setting with which a model shares a model_type with
// others, but not their arithmetic or where their weights are, or else "".
func (s settings) foreignSetting() string {
	for _, key := range []string{"quantization_config", "auto_map", "per_layer_config"} {
		// The code of Phi-3 and of Nomic became transformers' own, and their configs still point to the first copy.
		isAdopted := key == "auto_map" && (s.modelType() == "phi3" || s.hasNomicCode())
		if s.has(key) && !isAdopted {
			return key
		}
	}
	file := lookUp(s, "transformers_weights", checkpoint.Weights)
	if file != checkpoint.Weights && file != checkpoint.Index {
		return "transformers_weights"
	}
	return ""
}

// imagined weights are whatever is asked for, and cannot be read.
type imagined struct{}

func (imagined) Has(string) bool        { return true }
func (imagined) Equal(_, _ string) bool { return true }

func (imagined) Get(_ string, dims []int) value {
	return graph.Deferred(tensor.Float32, dims, 1, func([]byte) error { return checkpoint.ErrNoWeights })
}
