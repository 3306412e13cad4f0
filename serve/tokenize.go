package serve

import (
	"cmp"
	"encoding/json"
	"math"
	"unicode/utf8"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/tokenizer"
)

const (
	// maxIDs is about as many as the longest text has.
	maxIDs = maxTextBytes
	// decodedIDCost is the bytes that an id takes while it is decoded, beside its text.
	decodedIDCost = 96
)

// tokenize takes llama.cpp's spelling, whose text is "content", and vLLM's, whose text is "prompt".
// Each has its own default for the special tokens that frame a text.
func (x *exchange) tokenize() error {
	var model string
	var content, prompt *string
	var addsSpecial *bool
	var withPieces, withNames bool
	parsesSpecial := true
	err := x.decode(fields{
		"model": &model,

		"content": &content, "add_special": &addsSpecial, "parse_special": &parsesSpecial, "with_pieces": &withPieces,
		"prompt": &prompt, "add_special_tokens": &addsSpecial, "return_token_strs": &withNames,
	})
	if err != nil {
		return err
	}
	m, err := x.model(model, tokenizes)
	if err != nil {
		return err
	}
	if (content == nil) == (prompt == nil) {
		return badRequest("want one text, as either content or prompt")
	}
	text := *cmp.Or(content, prompt)
	if err := checkDocuments(generic.Pick(content != nil, "content", "prompt"), []string{text}); err != nil {
		return err
	}
	options := tokenizer.EncodeOptions{NoSpecialTokens: content != nil}
	if addsSpecial != nil {
		options.NoSpecialTokens = !*addsSpecial
	}
	if !parsesSpecial {
		options.Literal = []tokenizer.Span{{Start: 0, End: len(text)}}
	}
	ids, err := x.encode(m, text, options)
	if err != nil {
		return err
	}
	others := object{"count": len(ids)}
	if m.Generator != nil {
		others["max_model_len"] = m.Generator.ContextLength()
	}
	if withNames {
		others["token_strs"], err = x.tokenNames(m, ids)
	}
	if err != nil {
		return err
	}
	item := func(i int) any {
		if withPieces {
			return object{"id": ids[i], "piece": m.piece(ids[i])}
		}
		return ids[i]
	}
	return x.replyWithList("tokens", len(ids), item, others)
}

func (x *exchange) encode(m *served, text string, options tokenizer.EncodeOptions) (ids []int64, err error) {
	if err := x.account.Take(promptCost * len(text)); err != nil {
		return nil, err
	}
	err = x.run(m, func() error {
		encoding, err := m.tokenizer().Encode(text, options)
		if err != nil {
			return badRequest("%w", err)
		}
		ids = encoding.IDs
		return nil
	})
	return ids, err
}

// tokenNames returns tokens as the tokenizer's file spells them.
func (x *exchange) tokenNames(m *served, ids []int64) ([]string, error) {
	if err := x.account.Take(decodingCostOf(m.tokenizer(), ids)); err != nil {
		return nil, err
	}
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i], _ = m.tokenizer().Token(id)
	}
	return names, nil
}

// piece returns a token's text, or its bytes if they are only part of a character.
// A token that has no bytes of its own, such as a special one, goes by its name.
func (m *served) piece(id int64) any {
	all, _ := m.tokenBytes() // of some tokenizers, no token has
	if id >= int64(len(all)) || all[id] == nil {
		name, _ := m.tokenizer().Token(id)
		return name
	}
	if !utf8.Valid(all[id]) {
		return byteNumbers(all[id])
	}
	return string(all[id])
}

// detokenize gives the text under both llama.cpp's name and vLLM's, since their requests are alike.
func (x *exchange) detokenize() error {
	var model string
	var ids []int64
	readID := func(path string, value json.RawMessage) error {
		var id *int64
		if err := fill(&id, path, value); err != nil {
			return err
		}
		if id == nil {
			return badRequest("%s: want a whole number, got null", path)
		}
		ids = append(ids, *id)
		return nil
	}
	if err := x.decode(fields{"model": &model, "tokens": list(maxIDs, "ids", readID)}); err != nil {
		return err
	}
	m, err := x.model(model, tokenizes)
	if err != nil {
		return err
	}
	if err := x.account.Take(decodingCostOf(m.tokenizer(), ids)); err != nil {
		return err
	}
	var text string
	err = x.run(m, func() (err error) {
		text, err = m.tokenizer().Decode(ids, tokenizer.DecodeOptions{KeepSpecialTokens: true})
		if err != nil {
			return badRequest("tokens: %w", err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return x.reply(object{"content": text, "prompt": text})
}

// decodingCostOf returns the bytes that it takes to write ids out, of which each may stand for a long text.
func decodingCostOf(t *tokenizer.Tokenizer, ids []int64) int {
	var cost int64
	for _, id := range ids {
		name, _ := t.Token(id)
		cost += decodedIDCost + keptByteCost*int64(len(name))
	}
	return int(min(cost, math.MaxInt/2))
}
