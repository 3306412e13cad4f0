package task

import (
	"cmp"
	"path"
	"strings"
)

// savedModel is what sentence-transformers writes of a whole model.
type savedModel struct {
	modules []module // nil if there is no modules.json

	Kind       string            `json:"model_type"`
	Prompts    map[string]string `json:"prompts"`
	PromptName string            `json:"default_prompt_name"`
	Kept       float64           `json:"truncate_dim"`
	MostActive float64           `json:"max_active_dims"`
	Activation string            `json:"activation_fn"`
}

// module is one step of a saved model, whose files are in a folder.
type module struct{ Path, Type string }

// is reports whether the module is one of sentence-transformers' own, which its versions keep in different packages.
func (m module) is(name string) bool {
	return strings.HasPrefix(m.Type, "sentence_transformers.") && lastName(m.Type) == name
}

// lastName returns the end of a dotted Python name.
func lastName(name string) string { return name[strings.LastIndex(name, ".")+1:] }

func (s *settingsReader) savedModel() (saved savedModel) {
	s.read("modules.json", &saved.modules, false)
	if saved.modules != nil {
		s.read("config_sentence_transformers.json", &saved, false)
		saved.Kind = cmp.Or(saved.Kind, "SentenceTransformer")
	}
	return saved
}

func (m savedModel) afterTransformer() []module { return m.modules[min(1, len(m.modules)):] }

// transformerAtRoot is a Transformer module, as a reader [settingsReader.within] its folder sees it.
var transformerAtRoot = module{Type: "sentence_transformers.models.Transformer"}

// within returns a reader of a module's own folder. It starts with this one's error.
func (s *settingsReader) within(m module) *settingsReader {
	inner := *s
	if s.err == nil {
		inner.site, inner.err = s.site.Within(m.Path)
	}
	return &inner
}

// checkTransformer makes sure that the first module is the network beside modules.json.
func (s *settingsReader) checkTransformer(modules []module) {
	switch {
	case len(modules) == 0:
		s.failf("modules.json lists no modules")
	case !modules[0].is("Transformer"):
		s.refusef("modules.json: the module %s is not supported: want a Transformer first", modules[0].Type)
	case path.Clean(modules[0].Path) != ".":
		s.refusef(`modules.json: a Transformer in the folder %.60q is not supported: `+
			`move its files beside modules.json, and set its path to ""`, modules[0].Path)
	}
}

func (s *settingsReader) defaultPrompt(saved savedModel) string {
	name := saved.PromptName
	prompt, ok := saved.Prompts[name]
	// Every model has the prompts query and document, which are empty unless stated.
	if !ok && name != "" && name != "query" && name != "document" {
		s.failf("config_sentence_transformers.json: the default_prompt_name %.60q is not among its prompts", name)
	}
	return prompt
}

// checkNormalize makes sure that a Normalize module works on the pooled vector.
func (s *settingsReader) checkNormalize(m module) {
	if m.Type == "sentence_transformers.models.Normalize" { // the versions that wrote this name gave it no settings
		return
	}
	s.checkFeatures(m)
}

// checkFeatures makes sure that a module reads and writes the pooled vector.
func (s *settingsReader) checkFeatures(m module) {
	var config map[string]any
	file := path.Join(m.Path, "config.json")
	s.read(file, &config, false)
	for _, key := range []string{"module_input_name", "module_output_name"} {
		if name := config[key]; name != nil && name != "sentence_embedding" {
			s.refusef("%s: the setting %s = %.60v is not supported", file, key, name)
		}
	}
}

// refuseChatTemplate is for a model with no saved modules, whose texts
// sentence-transformers wraps as messages if it can.
func (s *settingsReader) refuseChatTemplate() {
	var config struct {
		Template any `json:"chat_template"`
	}
	s.read("tokenizer_config.json", &config, false)
	if config.Template != nil || s.find("chat_template.jinja", false) != nil {
		s.refusef("a chat_template is not supported in a model that embeds and has no modules.json")
	}
}
