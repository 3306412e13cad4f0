package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/tokenizer"
)

// wordPieceClasses are the tokenizers that a vocab.txt describes in full. Others,
// such as those for Japanese, split words in ways of their own.
var wordPieceClasses = []string{"", "BertTokenizer", "BertTokenizerFast", "DistilBertTokenizer", "DistilBertTokenizerFast"}

func loadTokenizer(ctx context.Context, site *locate.Site) (*tokenizer.Tokenizer, error) {
	path, missing := site.Companion(ctx, "tokenizer.json")
	if missing == nil {
		return tokenizer.Load(path)
	} else if !errors.Is(missing, fs.ErrNotExist) {
		return nil, missing
	}
	path, err := site.Companion(ctx, "vocab.txt")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s needs a tokenizer.json with it: %w", site, missing)
	} else if err != nil {
		return nil, err
	}
	words, err := readLines(path)
	if err != nil {
		return nil, err
	}
	files := &settingsReader{ctx: ctx, site: site}
	description := files.wordPiece(words)
	if files.err != nil {
		return nil, files.err
	}
	t, err := tokenizer.Parse(description)
	if err != nil {
		return nil, fmt.Errorf("%s: vocab.txt: %w", site, err)
	}
	return t, nil
}

// wordPiece returns the tokenizer.json that transformers would make for a BERT
// that was saved before there was such a file.
func (s *settingsReader) wordPiece(words []string) []byte {
	type object = map[string]any
	config := struct {
		Class        string `json:"tokenizer_class"`
		LowerCase    bool   `json:"do_lower_case"`
		Chinese      bool   `json:"tokenize_chinese_chars"`
		StripAccents *bool  `json:"strip_accents"`
	}{LowerCase: true, Chinese: true}
	var added map[string]int
	s.read("config.json", &config, false) // which may name the class
	s.read("tokenizer_config.json", &config, false)
	s.read("added_tokens.json", &added, false)
	if !slices.Contains(wordPieceClasses, config.Class) {
		s.failf("a %.60s needs a tokenizer.json", config.Class)
	}
	ids, tokens := map[string]int{}, []object{}
	for id, word := range words {
		ids[word] = id
	}
	specials := []string{"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"}
	for _, special := range specials {
		if _, ok := ids[special]; !ok {
			s.failf("vocab.txt has no %s, so the model needs a tokenizer.json", special)
		}
		tokens = append(tokens, object{"id": ids[special], "content": special, "special": true, "normalized": false})
	}
	for _, word := range slices.SortedFunc(maps.Keys(added), func(a, b string) int { return added[a] - added[b] }) {
		if !slices.Contains(specials, word) {
			tokens = append(tokens, object{"id": added[word], "content": word, "normalized": true})
		}
	}
	description, _ := json.Marshal(object{ // strings and integers cannot fail
		"added_tokens": tokens,
		"normalizer": object{
			"type": "BertNormalizer", "clean_text": true,
			"lowercase": config.LowerCase, "handle_chinese_chars": config.Chinese, "strip_accents": config.StripAccents,
		},
		"pre_tokenizer":  object{"type": "BertPreTokenizer"},
		"model":          object{"type": "WordPiece", "unk_token": "[UNK]", "vocab": ids},
		"post_processor": object{"type": "BertProcessing", "cls": []any{"[CLS]", ids["[CLS]"]}, "sep": []any{"[SEP]", ids["[SEP]"]}},
	})
	return description
}
