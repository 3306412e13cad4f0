package task

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/tokenizer"
)

// recipe is what a model's files say to do before and after its network.
type recipe struct {
	textSettings
	pooling     []pooling // whose results are joined
	skipsPrompt bool      // the pooling leaves out the prompt's tokens
	dense       []*dense
	normalize   bool // after the Dense modules
	kept        int  // how many of a vector's first elements; 0 is all
	// renormalize has them normalised again.
	renormalize bool
}

// readRecipe reads the files that sentence-transformers' SentenceTransformer does.
// It leaves the reader in the network's own folder.
func (s *settingsReader) readRecipe(saved savedModel) (r recipe) {
	switch saved.Kind {
	case "":
		r = s.plainRecipe()
	case "SentenceTransformer":
		r = s.savedRecipe(saved)
	case "SparseEncoder":
		s.refusef(`config_sentence_transformers.json has the model_type "SparseEncoder": %w`, ErrSparseModel)
	default:
		s.refusef("config_sentence_transformers.json: the model_type %.60q does not give one vector for a text",
			saved.Kind)
	}
	r.maxTokens = r.limit(s)
	return r
}

func (s *settingsReader) savedRecipe(saved savedModel) recipe {
	r := recipe{kept: limit(saved.Kept)}
	if len(saved.modules) == 0 || !saved.modules[0].is("Transformer") {
		s.checkTransformer(saved.modules)
		return r
	}
	for i, m := range saved.afterTransformer() {
		switch {
		case m.is("Pooling") && i == 0:
			r.pooling, r.skipsPrompt = s.pooling(path.Join(m.Path, "config.json"), true)
		case i > 0:
			s.addProjection(&r, m, "Transformer, Pooling")
		default:
			s.refusef("modules.json: the module %s is not supported: want Pooling after the Transformer", m.Type)
		}
	}
	*s = *s.within(saved.modules[0])
	saved.modules = []module{transformerAtRoot}
	r.textSettings = s.textSettings(saved, featureExtraction)
	return r
}

// addProjection takes a module that works on the pooled vector, which some first modules make.
func (s *settingsReader) addProjection(r *recipe, m module, first string) {
	switch {
	case m.is("Dense"):
		d := s.dense(m)
		d.normalizesInput = r.normalize
		r.normalize = false
		r.dense = append(r.dense, d)
	case m.is("Normalize"):
		s.checkNormalize(m)
		r.normalize = true
	default:
		s.refusef("modules.json: the module %s is not supported: want %s, and then any of Dense and Normalize",
			m.Type, first)
	}
}

// plainRecipe is for a model with no modules.json.
func (s *settingsReader) plainRecipe() (r recipe) {
	if isTextTower(s.modelType()) { // which pools for itself, and has no use for its tokenizer's chat template
		return r
	}
	s.refuseChatTemplate()
	// A folder may have been put together by hand. In a repository, Python would not ask for these files.
	if !strings.HasPrefix(s.site.String(), hub.Prefix) {
		r.textSettings = s.textSettings(savedModel{}, featureExtraction)
		r.pooling, r.skipsPrompt = s.pooling("1_Pooling/config.json", false)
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

// complete fills in what the files left unsaid and what the network rules out, and loads the Dense modules.
func (r *recipe) complete(t *tokenizer.Tokenizer, e *encoder, options []skiff.Option) error {
	r.fitLimits(t, e)
	if len(r.pooling) == 0 || e.pooled {
		r.pooling = []pooling{poolMean}
	}
	if e.pooled && len(r.dense) > 0 {
		return fmt.Errorf("a Dense module after a network that does its own pooling: %w", errors.ErrUnsupported)
	}
	width := e.width * len(r.pooling)
	for _, d := range r.dense {
		if err := d.load(width, options); err != nil {
			return fmt.Errorf("the Dense module in %.60q: %w", d.folder, err)
		}
		width = d.Outputs
	}
	if r.kept == 0 || r.kept > width {
		r.kept = width
	}
	return nil
}
