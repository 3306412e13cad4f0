// Package checkpoint turns what transformers saves, a config.json and
// safetensors, into a graph.
//
// A checkpoint holds no program, so each architecture is written out here, one
// file for each. They build the graph that an ONNX export would give, and leave
// optimising to the compiler's passes.
package checkpoint

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/safetensors"
	"github.com/skiff/skiff/internal/graph"
)

type value = *graph.Value

// Config is the file that a checkpoint is known by.
const Config = "config.json"

// architecture is one of transformers' families of models.
type architecture struct {
	// base is the prefix of the weights that are not the head's. A checkpoint
	// may have been saved with it or without.
	base string
	// heads are the ends of the names of the classes that build knows. The first
	// is that of a config that names no class.
	heads []string
	build func(n net, head string)
}

// architectures are keyed by model_type.
var architectures = map[string]architecture{
	"bert":        {"bert", textHeads, bert},
	"distilbert":  {"distilbert", textHeads, distilBERT},
	"roberta":     {"roberta", textHeads, roberta},
	"xlm-roberta": {"roberta", textHeads, roberta},
	"vit":         {"vit", imageHeads, vit},
	"resnet":      {"resnet", imageHeads, resNet},
}

// Is reports whether a file is a checkpoint's config, or its weights beside one.
func Is(name string, head []byte, folder *format.Folder) bool {
	if name != Config && name != Index && name != Weights && !safetensors.Is(head) {
		return false
	}
	// A config that is there and cannot be opened is Import's to report.
	_, err := folder.Open(Config)
	return !errors.Is(err, fs.ErrNotExist)
}

// Import reads the checkpoint in folder, given a file of which Is holds. Large
// weights stay in their files until they are needed.
func Import(_ *format.File, name string, folder *format.Folder, _ memory.Budget) (_ *format.Model, err error) {
	defer graph.Catch(&err)
	refuseAdapter(folder)
	c := parseConfig(readSmall(folder, Config))
	a, head := c.architecture()
	return newNet(c, openWeights(folder, name, a.base)).build(a, head), nil
}

// Check returns the error that Import would for a config, whatever the weights.
func Check(config []byte) (err error) {
	defer graph.Catch(&err)
	c := parseConfig(config)
	a, head := c.architecture()
	newNet(c, &weights{imagined: true}).build(a, head)
	return nil
}

func (c config) architecture() (a architecture, head string) {
	modelType := c.text("model_type", "")
	if modelType == "" {
		c.refusef("it names no model_type, so it is not a checkpoint of transformers")
	}
	a, ok := architectures[modelType]
	if !ok {
		known := slices.Sorted(maps.Keys(architectures))
		c.refusef("the architecture %.60q is not one of %s", modelType, strings.Join(known, ", "))
	}
	if key := c.foreignSetting(); key != "" {
		c.refusef("the setting %s is not supported", key)
	}
	if len(setting[map[string]any](c, "pruned_heads", nil)) > 0 {
		c.refuse("pruned_heads")
	}
	classes := setting[[]string](c, "architectures", nil)
	if len(classes) == 0 {
		return a, a.heads[0]
	}
	for _, known := range a.heads {
		if len(known) > len(head) && strings.HasSuffix(classes[0], known) {
			head = known
		}
	}
	if head == "" {
		c.refusef("the class %.60q is not supported", classes[0])
	}
	return a, head
}

// foreignSetting returns a setting with which a model shares a model_type with
// others, but not their arithmetic or the place of their weights, or else "".
func (c config) foreignSetting() string {
	for _, key := range []string{"quantization_config", "auto_map", "per_layer_config"} {
		if c.has(key) {
			return key
		}
	}
	if file := c.text("transformers_weights", Weights); file != Weights && file != Index {
		return "transformers_weights"
	}
	return ""
}
