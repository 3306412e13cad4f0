package models

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/graph"
)

// refusal is a sound checkpoint that cannot be built here.
type refusal struct {
	reason string
	// exportTask is the exporter's name for what the model does, or "" if an export would not serve.
	exportTask string
}

func (r refusal) Error() string   { return r.reason }
func (refusal) Is(err error) bool { return err == errors.ErrUnsupported }

func (s settings) refusef(reason string, args ...any) {
	graph.Check(refusal{fmt.Sprintf(reason, args...), s.exportTask()})
}

func (s settings) refuse(key string) {
	s.refusef("the setting %s = %.60s is not supported", key, s[key])
}

// These are the architectures whose exports are known to load, and to give what transformers does.
var (
	exportedText = []string{
		"albert", "bert", "camembert", "convbert", "distilbert", "electra", "mobilebert",
		"mpnet", "roberta", "squeezebert", "xlm-roberta",
	}
	exportedImages = []string{
		"beit", "convnext", "convnextv2", "mobilenet_v1", "mobilenet_v2", "regnet", "resnet", "swin", "vit",
	}
)

// unexported are the settings that an export loses or fails on.
var unexported = []string{"is_decoder", "is_causal", "add_cross_attention"}

func (s settings) exportTask() string {
	isSet := func(key string) bool { return lookUp(s, key, false) }
	if s.foreignSetting() != "" || slices.ContainsFunc(unexported, isSet) {
		return ""
	}
	class := cmp.Or(s.class(), "Model")
	hasHead := func(head string) bool { return strings.HasSuffix(class, head) }
	switch modelType := s.modelType(); {
	case slices.Contains(exportedImages, modelType) && hasHead(imageClassifier):
		return "image-classification"
	case !slices.Contains(exportedText, modelType):
		return ""
	case hasHead(sequenceClassifier):
		return "text-classification"
	case hasHead("Model") && !hasHead("LMHeadModel"), hasHead("ForMaskedLM"), hasHead("ForPreTraining"):
		return "feature-extraction"
	}
	return ""
}

// Advise adds to a refusal the commands that export a repository to ONNX, if that
// would serve. It leaves other errors as they are. The exporter drops or rewrites
// the files of settings, so the originals are fetched over its own.
func Advise(err error, repository string) error {
	export := exportCommand(err, repository, "OUT")
	if export == "" {
		return err
	}
	fetch := fmt.Sprintf("hf download %s --include '*.json' --local-dir OUT", shellWord(repository))
	return fmt.Errorf("%w: export it with `%s && %s`, and load OUT", err, export, fetch)
}

// AdviseInFolder is [Advise] for a folder. The export goes inside it, where its settings still apply.
func AdviseInFolder(err error, folder string) error {
	export := exportCommand(err, folder, filepath.Join(folder, "onnx"))
	if export == "" {
		return err
	}
	return fmt.Errorf("%w: export it with `%s`, and load %s", err, export, folder)
}

func exportCommand(err error, model, output string) string {
	r, _ := errors.AsType[refusal](err)
	if r.exportTask == "" {
		return ""
	}
	// Left to guess the library, the exporter builds pooling into the network of some models.
	return fmt.Sprintf("optimum-cli export onnx --model %s --library-name transformers --task %s %s",
		shellWord(model), r.exportTask, shellWord(output))
}

var plainWord = regexp.MustCompile(`^[\w./:@-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
