package tokenizer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"
)

// These are the files of a model that was saved before there was a tokenizer.json.
const (
	wordsFile  = "vocab.txt"
	tokensFile = "vocab.json"
	mergesFile = "merges.txt"
)

// ParseWordPiece reads the contents of a vocab.txt, which has a token on each line. The other steps are
// those of the settings' class, which is BERT's unless they name one. With no settings at all,
// text is lower-cased unless the vocabulary has capitals.
func (s Settings) ParseWordPiece(vocab []byte) (*Tokenizer, error) {
	tokens, err := linesOf(wordsFile, vocab)
	if err != nil {
		return nil, err
	}
	v := make(vocabulary, len(tokens))
	for id, token := range tokens {
		v[token] = int32(id)
	}
	if s.isEmpty() && v.id("A") != noID {
		s.Config = []byte(`{"do_lower_case": false}`)
	}
	model := &modelSpec{Type: "WordPiece"}
	model.Vocab, _ = json.Marshal(v) // strings and integers cannot fail
	return s.buildBare(wordsFile, model, v, "Bert")
}

// ParseBPE reads the contents of a byte-level BPE's vocab.json and merges.txt. The other steps are those of the
// settings' class. With no settings at all, that is RoBERTa's if the vocabulary has <s>, and otherwise GPT-2's.
func (s Settings) ParseBPE(vocab, merges []byte) (*Tokenizer, error) {
	vocab, err := textOf(tokensFile, vocab)
	if err != nil {
		return nil, err
	}
	v, err := readVocabulary(vocab)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", tokensFile, err)
	}
	if v.id(string(byteRunes[' '])) == noID {
		return nil, fmt.Errorf("%s is not a byte-level BPE's, so the model needs a tokenizer.json", tokensFile)
	}
	pairs, err := linesOf(mergesFile, merges)
	if err != nil {
		return nil, err
	}
	var usualClass string
	switch {
	case s.isEmpty() && v.id(robertaTokens["cls_token"]) != noID:
		usualClass = "Roberta"
	case s.isEmpty():
		usualClass = "GPT2"
	}
	model := &modelSpec{Type: "BPE", Vocab: vocab}
	model.Merges, _ = json.Marshal(pairs) // strings cannot fail
	return s.buildBare(tokensFile, model, v, usualClass)
}

func (s Settings) isEmpty() bool { return len(s.Config) == 0 && s.ModelType == "" }

// buildBare builds a tokenizer around a model that comes with no steps, so that a class must supply them all.
func (s Settings) buildBare(name string, model *modelSpec, v vocabulary, usualClass string) (*Tokenizer, error) {
	c, err := s.config()
	if err != nil {
		return nil, err
	}
	if c.Class == "" && impliedClasses[s.ModelType] == "" {
		c.Class = usualClass
	}
	file := &fileSpec{Model: model}
	class := chooseClass(c.Class, s.ModelType, file)
	if class.rebuild == nil || class.sentencePiece {
		kind := cmp.Or(c.Class, s.ModelType, "model of no stated type")
		return nil, fmt.Errorf("a %.60s needs a tokenizer.json", kind)
	}
	if class.frame == nil && (c.AddsStart || c.AddsEnd) {
		return nil, fmt.Errorf("%w without a tokenizer.json", refuseSetting("add_bos_token or add_eos_token"))
	}
	t, err := s.build(file, c, class)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	// Such a token would get an id that the network does not have. Any file at all is a list of lines.
	for _, role := range []string{"pad_token", "unk_token", "cls_token", "sep_token"} {
		if token := t.named[role]; model.Type == "WordPiece" && token != "" && v.id(token) == noID {
			return nil, fmt.Errorf("%s has no %.40s, so the model needs a tokenizer.json", name, token)
		}
	}
	return t, nil
}

// textOf returns the contents of a text file in UTF-8.
func textOf(name string, data []byte) ([]byte, error) {
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", name, maxFileBytes>>20)
	}
	data, err := withoutBOM(data)
	switch {
	case err != nil || !utf8.Valid(data):
		return nil, fmt.Errorf("%s is not UTF-8 text", name)
	case bytes.HasPrefix(data, []byte(lfsPointer)):
		return nil, fmt.Errorf("%s is a Git LFS pointer (run git lfs pull)", name)
	}
	return data, nil
}

// linesOf trims only the ends of lines, since spaces of several kinds may be tokens.
func linesOf(name string, data []byte) ([]string, error) {
	data, err := textOf(name, data)
	if err != nil {
		return nil, err
	}
	if len(data) == 0 {
		return nil, errors.New(name + " is empty")
	}
	var lines []string
	for line := range strings.Lines(string(data)) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines, nil
}

// parserFor goes by a file's name, since nothing in a vocabulary says what it is.
func (s Settings) parserFor(path string, otherwise parser) parser {
	start, isBPE := strings.CutSuffix(path, tokensFile)
	switch {
	case strings.HasSuffix(path, wordsFile):
		return s.ParseWordPiece
	case !isBPE:
		return otherwise
	}
	return func(vocab []byte) (*Tokenizer, error) {
		file, err := os.Open(start + mergesFile)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		merges, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
		if err != nil {
			return nil, err
		}
		return s.ParseBPE(vocab, merges)
	}
}
