package task

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/tokenizer"
)

// judge is what a language model needs in order to rerank. It is the zero value for an encoder.
type judge struct {
	// prompt is nil for a model that reads the two texts as its tokenizer pairs them.
	prompt *pairPrompt
	// answers are the tokens for "no", if there is one, and "yes". They are nil for a model with a classifier.
	answers []int64
	// yesIsFirst says that a classifier's two logits are the other way round.
	yesIsFirst bool
}

// readJudge reads the files that sentence-transformers' CrossEncoder does for a language model.
func readJudge(files *settingsReader, t *tokenizer.Tokenizer, text textSettings) (j judge, err error) {
	var network struct {
		Type    string   `json:"model_type"`
		Classes []string `json:"architectures"`
	}
	files.read("config.json", &network, false)
	var template *chatTemplate
	if text.wrapsTexts {
		template = readChatTemplate(files, t.NamedTokens())
	}
	j.answers = text.answers
	predicts := len(network.Classes) > 0 && strings.HasSuffix(network.Classes[0], "ForCausalLM")
	if predicts && j.answers == nil {
		j.answers, err = yesAndNo(t)
	}
	if err == nil && template != nil {
		j.prompt, err = chatPairPrompt(files.ctx, t, template, text, network.Type)
	}
	if err != nil {
		files.failf("%w", err)
	}
	return j, files.err
}

// logitScore returns the answers that sentence-transformers' module of that name has.
func (s *settingsReader) logitScore(m module) []int64 {
	var config struct {
		Yes *int64 `json:"true_token_id"`
		No  *int64 `json:"false_token_id"`
	}
	file := path.Join(m.Path, "config.json")
	s.read(file, &config, true)
	switch {
	case config.Yes == nil:
		s.failf("%s has no true_token_id", file)
		return nil
	case config.No == nil:
		return []int64{*config.Yes}
	}
	return []int64{*config.No, *config.Yes}
}

func yesAndNo(t *tokenizer.Tokenizer) ([]int64, error) {
	answers := idsOf(t, "no", "yes")
	if len(answers) < 2 {
		err := errors.New(`a language model reranks by the tokens "yes" and "no", which its vocabulary lacks`)
		return nil, engine.Classify(err, errors.ErrUnsupported)
	}
	return answers, nil
}

// ggufJudge is [readJudge] for a GGUF file.
func ggufJudge(ctx context.Context, source *engine.Source, t *tokenizer.Tokenizer) (j judge, err error) {
	header, err := source.GGUF()
	if err != nil {
		return j, err
	}
	var stated struct {
		Form     string   `gguf:"tokenizer.chat_template.rerank"`
		Template string   `gguf:"tokenizer.chat_template"`
		Labels   []string `gguf:".classifier.output_labels"`
	}
	if err := header.Metadata.Decode(&stated); err != nil {
		return j, err
	}
	j.yesIsFirst = len(stated.Labels) == 2 && stated.Labels[0] == "yes"
	if generates(source) {
		j.answers, err = yesAndNo(t)
	}
	template := newChatTemplate(stated.Template, t.NamedTokens(), nil)
	switch {
	case err != nil:
	case stated.Form != "":
		j.prompt, err = plainPairPrompt(ctx, t, stated.Form)
	case template != nil && j.answers != nil:
		j.prompt, err = chatPairPrompt(ctx, t, template, textSettings{}, header.Metadata.Architecture())
	}
	return j, err
}

// open returns the model, set to give only the logits of the answers. Source is nil unless that is in GGUF,
// and so has the judge's settings inside it.
func (j *judge) open(
	ctx context.Context, site *locate.Site, source *engine.Source, t *tokenizer.Tokenizer,
) (_ *engine.Source, err error) {
	if source != nil {
		*j, err = ggufJudge(ctx, source, t)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", site, err)
		}
	}
	return sourceFor(ctx, site, source, format.Use{Tokens: j.answers})
}

// relevance returns the logit that a text is relevant, given the one or two that the network has.
func (j *judge) relevance(logits []float32) float64 {
	switch {
	case len(logits) == 1:
		return float64(logits[0])
	case j.yesIsFirst:
		return float64(logits[0]) - float64(logits[1])
	}
	return float64(logits[1]) - float64(logits[0])
}
