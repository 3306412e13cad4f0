package task

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/tokenizer"
)

// Every model has these two prompts, which are empty unless its files state them.
const (
	queryPrompt    = "query"
	documentPrompt = "document"
)

// EmbedOptions adjust an [Embedder] or a [SparseEmbedder]. A field that is zero changes nothing.
type EmbedOptions struct {
	// Prompt names the prompt that goes before each text, in place of the model's default.
	// Every model has "query" and "document", which are empty unless its files state them.
	Prompt string
	// Prompts adds prompts by name, or replaces the model's. E5, for one, was trained with
	// "query: " and "passage: ", which its files do not say.
	Prompts map[string]string
	// Dimensions keeps that many of a vector's first elements, and normalises them again if the model
	// normalises. That suits models with Matryoshka training. Of a sparse vector it keeps the largest.
	Dimensions int
	// NoTruncation makes a text past the length limit an error that matches [tokenizer.ErrTooLong].
	NoTruncation bool
}

// prompting is a model's prompts, and which of them is in use.
type prompting struct {
	prompts     map[string]string // never changed, since embedders share it
	defaultName string
	// chosenName is the one that was asked for, if any. It may also choose a length limit or a route.
	chosenName   string
	noTruncation bool
}

func (s *settingsReader) prompting(saved savedModel) prompting {
	s.defaultPrompt(saved)
	return prompting{prompts: saved.Prompts, defaultName: saved.PromptName}
}

// all returns a copy of the prompts.
func (p prompting) all() map[string]string {
	all := map[string]string{queryPrompt: "", documentPrompt: ""}
	maps.Copy(all, p.prompts)
	return all
}

func (p prompting) with(options EmbedOptions) (prompting, error) {
	p.prompts = p.all()
	maps.Copy(p.prompts, options.Prompts)
	if _, known := p.prompts[options.Prompt]; !known && options.Prompt != "" {
		names := slices.Sorted(maps.Keys(p.prompts))
		return p, engine.BadInput(fmt.Errorf("the model has no prompt %.60q: it has %q", options.Prompt, names))
	}
	p.chosenName = cmp.Or(options.Prompt, p.chosenName)
	p.noTruncation = p.noTruncation || options.NoTruncation
	return p, nil
}

func (p prompting) text() string { return p.prompts[cmp.Or(p.chosenName, p.defaultName)] }

func checkDimensions(wanted, most int) error {
	if wanted < 0 || wanted > most {
		return engine.BadInput(fmt.Errorf("the model gives %d dimensions, so want 1 to %d, got %d", most, most, wanted))
	}
	return nil
}

// limitFor returns the most tokens of a text with a prompt, which may have a limit of its own.
func (t textSettings) limitFor(p prompting) int {
	switch p.chosenName {
	case queryPrompt:
		return cmp.Or(t.queryTokens, t.maxTokens)
	case documentPrompt:
		return cmp.Or(t.documentTokens, t.maxTokens)
	}
	return t.maxTokens
}

// fitLimits fills in the length limit if the files state none, and lowers all to what the network takes.
func (t *textSettings) fitLimits(vocabulary *tokenizer.Tokenizer, e *encoder) {
	t.maxTokens = e.fit(cmp.Or(t.maxTokens, vocabulary.MaxLength(), usualMaxLength))
	t.queryTokens = e.fit(t.queryTokens)
	t.documentTokens = e.fit(t.documentTokens)
}

// encodeWith returns the tokens of a prompt and a text.
func (t textSettings) encodeWith(
	p prompting, vocabulary *tokenizer.Tokenizer, text string,
) (tokenizer.Encoding, error) {
	if t.expandsQueries && p.chosenName == queryPrompt {
		return tokenizer.Encoding{}, fmt.Errorf("the setting query_expansion: %w", errors.ErrUnsupported)
	}
	options := tokenizer.EncodeOptions{
		MaxLength: t.limitFor(p), NoTruncation: p.noTruncation, NoSpecialTokens: t.noSpecialTokens,
	}
	return vocabulary.Encode(p.text()+text, options)
}

// unpooledTokens returns how many of each text's first tokens the pooling leaves out. Like sentence-transformers,
// it counts those of the prompt alone, but for a special token at its end.
func (e *Embedder) unpooledTokens() (int, error) {
	prompt := e.prompting.text()
	if !e.recipe.skipsPrompt || prompt == "" {
		return 0, nil
	}
	if e.encoder.pooled {
		return 0, fmt.Errorf("include_prompt is false, but the network does its own pooling: %w", errors.ErrUnsupported)
	}
	encoding, err := e.tokenizer.Encode(prompt, tokenizer.EncodeOptions{MaxLength: e.recipe.maxTokens})
	count := len(encoding.IDs)
	if count > 0 && slices.Contains(idsOf(e.tokenizer, e.tokenizer.SpecialTokens()...), encoding.IDs[count-1]) {
		count--
	}
	return count, err
}
