package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// These are the four kinds of tokenizer in GGUF files, each with the steps that its tokenizer.json has.

func buildByteLevelBPE(g *ggufSpec, v vocabulary, steps *fileSpec) (model, error) {
	how, err := g.splitting()
	if err != nil {
		return nil, err
	}
	how.setSteps(steps, orFalse(g.AddsSpace))
	g.AddsStart = cmp.Or(g.AddsStart, new(how.addsStart))
	g.AddsEnd = cmp.Or(g.AddsEnd, new(how.addsEnd))

	m := newUnmergedBPE(&modelSpec{IgnoreMerges: how.wholeWords}, v, len(g.Merges))
	for rank, pair := range g.Merges {
		left, right, isPair := strings.Cut(pair, " ")
		if !isPair || !m.addMerge(rank, left, right) {
			return nil, fmt.Errorf("tokenizer.ggml.merges: %.40q is not two tokens that join into a third", pair)
		}
	}
	return m, nil
}

// buildSentencePieceBPE puts a space before the text and after each added token, as Llama 2's tokenizer does.
func buildSentencePieceBPE(g *ggufSpec, v vocabulary, steps *fileSpec) (model, error) {
	g.AddsStart = cmp.Or(g.AddsStart, new(true))
	steps.Normalizer = replace(" ", spaceMark)
	steps.Decoder = sequence(replace(spaceMark, " "), &stepSpec{Type: "ByteFallback"}, &stepSpec{Type: "Fuse"})
	if orTrue(g.AddsSpace) {
		steps.Normalizer = sequence(&stepSpec{Type: "Prepend", Prepend: spaceMark}, steps.Normalizer)
		steps.Decoder = sequence(steps.Decoder, &stepSpec{Type: "Strip", Content: " ", Start: 1})
	}

	options := &modelSpec{UnknownToken: g.unknownToken(), FuseUnknown: true, ByteFallback: true}
	m := newUnmergedBPE(options, v, 2*len(v))
	return m, g.mergeByScore(m)
}

// These bound the merges that are tried, at many times those of any published vocabulary.
const (
	maxPieceBytes = 512
	maxPiecesSize = 16 << 20
)

// mergeByScore stands in for a list of merges: any two tokens join if that makes a third, the best score first.
func (g *ggufSpec) mergeByScore(m *bpe) error {
	var ids []int
	size := 0
	for id, token := range g.Tokens {
		if !g.isText(id) {
			continue
		}
		ids = append(ids, id)
		size += len(token)
		if len(token) > maxPieceBytes || size > maxPiecesSize {
			return fmt.Errorf("tokenizer.ggml.tokens is over the limit for SentencePiece: "+
				"%d bytes for a token, and %d MiB in all", maxPieceBytes, maxPiecesSize>>20)
		}
	}
	compare := g.byScore()
	slices.SortStableFunc(ids, compare)
	rank := 0
	for i, id := range ids {
		if i > 0 && compare(ids[i-1], id) != 0 {
			rank++
		}
		token := g.Tokens[id]
		for cut := range token {
			m.addMerge(rank, token[:cut], token[cut:])
		}
	}
	return nil
}

// byScore returns the order in which tokens are made.
func (g *ggufSpec) byScore() func(a, b int) int {
	if g.Scores != nil && slices.Min(g.Scores) != slices.Max(g.Scores) {
		return func(a, b int) int { return cmp.Compare(g.Scores[b], g.Scores[a]) }
	}
	// A file made from a tokenizer.json alone has lost its scores. SentencePiece numbers tokens by
	// theirs, except that it gives runs of spaces the worst.
	place := func(id int) int {
		if token := g.Tokens[id]; token != spaceMark && strings.Trim(token, spaceMark) == "" {
			return len(g.Tokens)
		}
		return id
	}
	return func(a, b int) int { return place(a) - place(b) }
}

func (g *ggufSpec) unknownToken() *string {
	if id, ok := g.named["unk_token"]; ok {
		return &g.Tokens[id]
	}
	return nil
}

// respellWordPiece undoes the converter's work: it marks the tokens that start a word, and not those that go on.
func respellWordPiece(token string, kind int64) string {
	if word, starts := strings.CutPrefix(token, spaceMark); starts && word != "" {
		return word
	}
	isBracketed := len(token) > 2 && token[0] == '[' && token[len(token)-1] == ']'
	if isBracketed || kind == controlType || kind == unknownType || kind == userDefinedType {
		return token
	}
	return "##" + token
}

func buildWordPiece(g *ggufSpec, v vocabulary, steps *fileSpec) (model, error) {
	g.AddsStart, g.AddsEnd = new(true), new(true)
	// Older files do not say, but a vocabulary for lower-cased text has no capitals.
	lowercase := cmp.Or(g.Lowercase, new(v.id("A") == noID))
	steps.Normalizer = &stepSpec{Type: "BertNormalizer", Lowercase: lowercase, StripAccents: g.StripAccents}
	steps.PreTokenizer = &stepSpec{Type: "BertPreTokenizer"}
	steps.Decoder = &stepSpec{Type: "WordPiece", Prefix: "##"}
	return wordPieceOf(&modelSpec{UnknownToken: g.unknownToken()}, v), nil
}

func buildUnigram(g *ggufSpec, v vocabulary, steps *fileSpec) (model, error) {
	if g.Scores == nil {
		return nil, errors.New("the file has no tokenizer.ggml.scores")
	}
	isXLMRoberta := g.Architecture == "bert"
	g.AddsStart = cmp.Or(g.AddsStart, &isXLMRoberta)
	g.AddsEnd = cmp.Or(g.AddsEnd, new(true))
	g.AddsSeparator = new(true) // the converter misses it in XLM-R's template, which is the one with a start and an end
	mark := metaspace(config{AddPrefixSpace: g.AddsSpace})
	steps.Normalizer = &stepSpec{Type: "Precompiled", Charsmap: g.Charsmap}
	steps.PreTokenizer, steps.Decoder = mark, mark
	// XLM-R's class always trims, and for it the converter may have taken this setting from an unrelated one.
	if g.TrimsSpaces || isXLMRoberta {
		steps.PreTokenizer = sequence(&stepSpec{Type: "WhitespaceSplit"}, mark)
	}
	return unigramOf(v, g.Scores, v.unknown(g.unknownToken()), false), nil
}
