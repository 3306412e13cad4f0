// Package checkpoint turns what transformers saves, a config.json and
// safetensors, into a graph.
//
// A checkpoint holds no program, so each architecture is written out here, one
// file for each. They build the graph that an ONNX export would give, and leave
// optimising to the compiler's passes.
package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/safetensors"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/memory"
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
		refuse("it names no model_type, so it is not a checkpoint of transformers")
	}
	a, ok := architectures[modelType]
	if !ok {
		refuse("the architecture %.60q is not one of %s", modelType, strings.Join(slices.Sorted(maps.Keys(architectures)), ", "))
	}
	// Such a model shares a model_type with one of ours, but not its arithmetic.
	for _, key := range []string{"quantization_config", "auto_map"} {
		if c.has(key) {
			refuse("the setting %s is not supported", key)
		}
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
		refuse("the class %.60q is not supported", classes[0])
	}
	return a, head
}

// refusal is a sound checkpoint that cannot be built here.
type refusal string

func (r refusal) Error() string   { return string(r) }
func (refusal) Is(err error) bool { return err == errors.ErrUnsupported }

func refuse(message string, args ...any) { graph.Check(refusal(fmt.Sprintf(message, args...))) }

// Advise adds to a refusal the command that exports a folder or a repository
// to ONNX. It leaves other errors as they are.
func Advise(err error, model string) error {
	if _, ok := errors.AsType[refusal](err); !ok {
		return err
	}
	return fmt.Errorf("%w: export it with `optimum-cli export onnx --model %s OUT`, and load OUT", err, model)
}
