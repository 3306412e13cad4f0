package task

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format/gguf"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/models"
	"github.com/skiff/skiff/tokenizer"
)

// readGGUF fills a task's settings from a model's metadata, and returns all of that and the tokenizer.
func readGGUF(site *locate.Site, source *engine.Source, settings any) (gguf.Metadata, *tokenizer.Tokenizer, error) {
	header, err := source.GGUF()
	if err != nil {
		return nil, nil, err
	}
	if err := header.Metadata.Decode(settings); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", site, err)
	}
	t, err := tokenizer.FromGGUF(header.Metadata)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", site, err)
	}
	return header.Metadata, t, nil
}

// penaltyWindowKey holds how many of the last tokens are penalised: -1 for all, as Skiff does, and 0 for none.
const penaltyWindowKey = "general.sampling.penalty_last_n"

// ggufGeneration is what the metadata says of generating.
type ggufGeneration struct {
	Template      string   `gguf:"tokenizer.chat_template"`
	Ends          []int64  `gguf:"tokenizer.ggml.eos_token_ids"`
	Suppressed    []int64  `gguf:"tokenizer.ggml.suppress_tokens"`
	Temperature   *float64 `gguf:"general.sampling.temp"`
	TopK          *int     `gguf:"general.sampling.top_k"`
	TopP          *float64 `gguf:"general.sampling.top_p"`
	MinP          *float64 `gguf:"general.sampling.min_p"`
	Penalty       *float64 `gguf:"general.sampling.penalty_repeat"`
	PenaltyWindow *int     `gguf:"general.sampling.penalty_last_n"`
}

// usualEnds end a text in any vocabulary that has them. The converter keeps only one of a model's end tokens.
var usualEnds = []string{
	"<|endoftext|>", "<|end_of_text|>", "<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<|end|>", "<end_of_turn>",
}

func (g *Generator) readGGUF(site *locate.Site, source *engine.Source) error {
	var stated ggufGeneration
	metadata, t, err := readGGUF(site, source, &stated)
	if err != nil {
		return err
	}
	named := t.NamedTokens()
	g.tokenizer = t
	g.template = newChatTemplate(stated.Template, named, nil)
	g.config = stated.config(metadata)
	g.config.Start = idsOf(t, named["bos_token"])
	g.config.Ends = slices.Concat(stated.Ends, idsOf(t, usualEnds...),
		idsOf(t, named["eos_token"], named["eot_token"], named["eom_token"]))
	return nil
}

// idsOf returns the ids of those of some tokens that the vocabulary has.
func idsOf(t *tokenizer.Tokenizer, tokens ...string) (ids []int64) {
	for _, token := range tokens {
		if id, ok := t.ID(token); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

// config samples if the metadata has any setting for that, since GGUF has no do_sample.
func (stated ggufGeneration) config(metadata gguf.Metadata) generationConfig {
	c := generationConfig{
		Samples:     cmp.Or(stated.Temperature, stated.TopP, stated.MinP) != nil || stated.TopK != nil,
		Temperature: stated.Temperature, TopK: stated.TopK, TopP: stated.TopP, MinP: stated.MinP,
		RepetitionPenalty: stated.Penalty, Suppressed: stated.Suppressed,
		file: "the GGUF metadata", all: map[string]any{},
	}
	if c.TopK != nil && *c.TopK < 0 {
		c.TopK = new(0)
	}
	if stated.PenaltyWindow != nil && *stated.PenaltyWindow == 0 {
		c.RepetitionPenalty = nil
	}
	for key, value := range metadata {
		if n, isWhole := value.(int64); isWhole {
			value = float64(n) // as JSON has it
		}
		if strings.HasPrefix(key, "general.sampling.") {
			c.all[key] = value
		}
	}
	if c.RepetitionPenalty == nil || *c.RepetitionPenalty == 1 {
		delete(c.all, penaltyWindowKey)
	}
	return c
}

// ggufPoolings are by the numbers that the metadata has for them.
var ggufPoolings = map[int]pooling{1: poolMean, 2: poolFirst, 3: poolLast}

const (
	ggufNoPooling = 0
	ggufRanking   = 4
)

func (e *Embedder) readGGUF(site *locate.Site, source *engine.Source) (err error) {
	var stated struct {
		Pooling    int   `gguf:".pooling_type"`
		Normalizes *bool `gguf:".normalize_embeddings"`
		Context    int   `gguf:".context_length"`
	}
	_, e.tokenizer, err = readGGUF(site, source, &stated)
	if err != nil {
		return err
	}
	e.recipe.maxTokens = limit(float64(stated.Context))
	// llama.cpp's converter drops the Normalize module, and its tools normalise all that they pool.
	e.recipe.normalize = first(stated.Normalizes, new(stated.Pooling != ggufNoPooling))
	pool, known := ggufPoolings[stated.Pooling]
	switch {
	case known:
		e.recipe.pooling = []pooling{pool}
	case stated.Pooling == ggufNoPooling && generates(source):
		e.recipe.pooling = []pooling{poolLast} // the only token that has seen all of the text
	case stated.Pooling == ggufRanking:
		err = fmt.Errorf("%s: its pooling_type is that of a reranker, which gives no vectors", site)
	case stated.Pooling != ggufNoPooling:
		err = fmt.Errorf("%s: the pooling_type %d is not supported", site, stated.Pooling)
	}
	if err != nil {
		return engine.Classify(err, errors.ErrUnsupported)
	}
	return nil
}

// generates reports whether a GGUF file, whose header has been read, is a language model.
func generates(source *engine.Source) bool {
	header, err := source.GGUF()
	return err == nil && models.CheckGGUFDecoder(header) == nil
}

func (s *scorer) readGGUF(site *locate.Site, source *engine.Source) (err error) {
	var stated struct {
		Labels  []string `gguf:".classifier.output_labels"`
		Context int      `gguf:".context_length"`
		Types   int      `gguf:"tokenizer.ggml.token_type_count"`
	}
	_, s.tokenizer, err = readGGUF(site, source, &stated)
	s.Names = maps.Collect(slices.All(stated.Labels))
	s.cut.MaxLength = limit(float64(stated.Context))
	s.types = stated.Types
	return err
}
