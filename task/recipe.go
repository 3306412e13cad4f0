package task

import (
	"cmp"
	"context"
	"path"
	"strings"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/tokenizer"
)

// recipe is what a model's files say to do before and after its network.
type recipe struct {
	textSettings
	pooling   []pooling // whose results are joined
	normalize bool
	kept      int // how many of a vector's first elements; 0 is all
}

// readRecipe reads the files that sentence-transformers' SentenceTransformer does.
func readRecipe(ctx context.Context, site *locate.Site) (recipe, error) {
	files := &settingsReader{ctx: ctx, site: site}
	var r recipe
	saved := files.savedModel()
	switch saved.Kind {
	case "":
		r = files.plainRecipe()
	case "SentenceTransformer":
		r = files.savedRecipe(saved)
	default:
		files.refusef("config_sentence_transformers.json: the model_type %.60q does not give one vector for a text",
			saved.Kind)
	}
	files.refuseAdapter()
	r.maxTokens = r.limit(files)
	return r, files.err
}

func (s *settingsReader) savedRecipe(saved savedModel) recipe {
	r := recipe{textSettings: s.textSettings(saved, featureExtraction), kept: limit(saved.Kept)}
	for i, m := range saved.afterTransformer() {
		switch {
		case m.is("Pooling") && i == 0:
			r.pooling = s.pooling(path.Join(m.Path, "config.json"), r.prompt != "", true)
		case m.is("Normalize") && i > 0:
			s.checkNormalize(m)
			r.normalize = true
		default:
			s.refusef("modules.json: the module %s is not supported: want Transformer, Pooling and perhaps Normalize",
				m.Type)
		}
	}
	return r
}

// plainRecipe is for a model with no modules.json.
func (s *settingsReader) plainRecipe() (r recipe) {
	s.refuseChatTemplate()
	// A folder may have been put together by hand. In a repository, Python would not ask for these files.
	if !strings.HasPrefix(s.site.String(), hub.Prefix) {
		r.textSettings = s.textSettings(savedModel{}, featureExtraction)
		r.pooling = s.pooling("1_Pooling/config.json", false, false)
	}
	var network struct {
		Classes []string `json:"architectures"`
		Causal  *bool    `json:"is_causal"`
	}
	s.read("config.json", &network, false)
	generates := len(network.Classes) > 0 && strings.HasSuffix(network.Classes[0], "ForCausalLM")
	if r.pooling == nil && generates && (network.Causal == nil || *network.Causal) {
		r.pooling = []pooling{poolLast} // the only token that has seen all of the text
	}
	return r
}

// complete fills in what the files left unsaid, and what the network rules out.
func (r *recipe) complete(t *tokenizer.Tokenizer, e *encoder) {
	r.maxTokens = e.fit(cmp.Or(r.maxTokens, t.MaxLength(), usualMaxTokens))
	if len(r.pooling) == 0 || e.pooled {
		r.pooling = []pooling{poolMean}
	}
	if whole := e.width * len(r.pooling); r.kept == 0 || r.kept > whole {
		r.kept = whole
	}
}
