package task

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/tokenizer"
)

// isStatic reports whether a model is a table of vectors with no network, whose rows are averaged.
func (s *settingsReader) isStatic(saved savedModel) bool {
	if saved.modules != nil {
		return len(saved.modules) > 0 && saved.modules[0].is("StaticEmbedding") && saved.Kind == "SentenceTransformer"
	}
	var config struct {
		Type string `json:"model_type"`
	}
	s.read(checkpoint.Config, &config, false)
	return config.Type == "model2vec"
}

// readStatic returns the table. Two libraries save these, and read texts a little differently. The model
// follows the one that saved it, which is model2vec if there is a config.json.
func (e *Embedder) readStatic(files *settingsReader, saved savedModel) (*engine.Source, error) {
	e.recipe = recipe{kept: limit(saved.Kept)}
	e.recipe.noSpecialTokens = true
	for _, m := range saved.afterTransformer() {
		files.addProjection(&e.recipe, m, "StaticEmbedding")
	}
	if saved.modules != nil {
		files = files.within(saved.modules[0])
	}
	var config members
	files.read(checkpoint.Config, &config, false)
	vocabulary := files.find("tokenizer.json", true)
	table := files.find(checkpoint.Weights, true)
	if files.err != nil {
		return nil, files.err
	}
	data, err := readTokenizerFile(*vocabulary)
	if err != nil {
		return nil, err
	}
	e.tokenizer, err = tokenizer.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", vocabulary, err)
	}
	e.recipe.maxTokens = cmp.Or(e.tokenizer.MaxLength(), noLimit)
	if config != nil {
		e.readModel2Vec(files, data)
	}
	if files.err != nil {
		return nil, files.err
	}
	return table.Source()
}

// model2vec is how that library reads a text.
type model2vec struct {
	unknown []int64 // the token that is left out, if there is one
	// medianLength, in characters, is that of the tokens. A text is first cut to so many for each token of the limit.
	medianLength int
}

func (e *Embedder) readModel2Vec(files *settingsReader, tokenizerFile []byte) {
	config := struct {
		Normalize bool     `json:"normalize"`
		Most      *float64 `json:"max_length"` // null is no limit
	}{Most: new(float64(usualMaxLength))}
	files.read(checkpoint.Config, &config, true)
	if config.Most != nil && *config.Most < 1 {
		files.failf("%s: max_length is %v, want at least 1", checkpoint.Config, *config.Most)
	}
	e.recipe.normalize = e.recipe.normalize || config.Normalize
	e.recipe.maxTokens = noLimit
	if config.Most != nil {
		e.recipe.maxTokens = cmp.Or(limit(*config.Most), noLimit)
	}
	e.model2vec = &model2vec{unknown: unknownToken(e.tokenizer, tokenizerFile), medianLength: medianLength(e.tokenizer)}
}

// unknownToken returns the id that stands for what a vocabulary lacks, or none.
func unknownToken(t *tokenizer.Tokenizer, file []byte) []int64 {
	var stated struct {
		Model struct {
			Token *string `json:"unk_token"`
			ID    *int64  `json:"unk_id"`
		}
	}
	_ = json.Unmarshal(file, &stated) // the tokenizer was made of it
	switch {
	case stated.Model.ID != nil:
		return []int64{*stated.Model.ID}
	case stated.Model.Token != nil:
		return idsOf(t, *stated.Model.Token)
	}
	return nil
}

func medianLength(t *tokenizer.Tokenizer) int {
	var lengths []int
	for id := int64(0); ; id++ {
		token, ok := t.Token(id)
		if !ok {
			break
		}
		lengths = append(lengths, utf8.RuneCountInString(token))
	}
	if len(lengths) == 0 {
		return 1
	}
	slices.Sort(lengths)
	return max((lengths[(len(lengths)-1)/2]+lengths[len(lengths)/2])/2, 1)
}

func (m *model2vec) encode(t *tokenizer.Tokenizer, p prompting, text string, most int) (tokenizer.Encoding, error) {
	text = p.text() + text
	kept := firstCharacters(text, int64(most)*int64(m.medianLength))
	if p.noTruncation && len(kept) < len(text) {
		return tokenizer.Encoding{}, fmt.Errorf("%w: the model reads only %d characters for each of its %d",
			tokenizer.ErrTooLong, m.medianLength, most)
	}
	options := tokenizer.EncodeOptions{MaxLength: most, NoTruncation: p.noTruncation, NoSpecialTokens: true}
	encoding, err := t.Encode(kept, options)
	if err != nil {
		return tokenizer.Encoding{}, err
	}
	ids := slices.DeleteFunc(encoding.IDs, func(id int64) bool { return slices.Contains(m.unknown, id) })
	return tokenizer.Encoding{IDs: ids, TypeIDs: encoding.TypeIDs[:len(ids)]}, nil
}

func firstCharacters(text string, count int64) string {
	for start := range text {
		if count == 0 {
			return text[:start]
		}
		count--
	}
	return text
}
