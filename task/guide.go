package task

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/skiff/skiff/internal/generate/grammar"
	"github.com/skiff/skiff/tokenizer"
)

// spellings are the bytes of each token, and the same as a grammar reads them.
type spellings struct {
	bytes      [][]byte
	vocabulary *grammar.Vocabulary
	// prefixSpace is " " if a text's first token has one that is no part of the text, as with SentencePiece.
	prefixSpace string
}

// newSpellings counts as text some markers, even if they are special tokens.
func newSpellings(t *tokenizer.Tokenizer, markers []string) (*spellings, error) {
	all, err := t.TokenBytes()
	if err != nil {
		return nil, fmt.Errorf("the model's tokens cannot be told apart as bytes: %w", err)
	}
	for _, marker := range markers {
		if id, ok := t.ID(marker); ok {
			all[id] = []byte(marker)
		}
	}
	return &spellings{all, grammar.NewVocabulary(all), prefixSpaceOf(t, all)}, nil
}

// prefixSpaceOf finds it by decoding a token that begins with a space.
func prefixSpaceOf(t *tokenizer.Tokenizer, all [][]byte) string {
	id := slices.IndexFunc(all, func(token []byte) bool { return len(token) > 1 && token[0] == ' ' && token[1] != ' ' })
	if id < 0 {
		return ""
	}
	text, err := t.Decode([]int64{int64(id)}, tokenizer.DecodeOptions{})
	if err != nil || strings.HasPrefix(text, " ") {
		return ""
	}
	return " "
}

func (s *spellings) of(id int64) []byte {
	if id >= int64(len(s.bytes)) { // models pad their vocabularies
		return nil
	}
	return s.bytes[id]
}

// guide holds a text to a grammar.
type guide struct {
	*spellings
	matcher *grammar.Matcher
	// unfinished is the start of a character, and last the bytes of the last token.
	unfinished, last []byte
	// padding has the characters that are dropped until the text has begun.
	padding string
}

// newGuide allows some characters before the text, as many times as padding is long. It leaves
// out those that the text itself may begin with, since dropping one of them could break its form.
func newGuide(form *grammar.Grammar, s *spellings, padding string) *guide {
	g := &guide{spellings: s}
	var pads []*grammar.Grammar
	for pad := range strings.SplitSeq(padding, "") {
		if !form.Start(s.vocabulary).Accept([]byte(pad)) {
			g.padding += pad
			pads = append(pads, grammar.Literal(pad))
		}
	}
	padded := grammar.Sequence(grammar.Repeat(grammar.OneOf(pads...), 0, len(padding)), form)
	g.matcher = padded.Start(s.vocabulary)
	return g
}

var errNoToken = errors.New("the model has no token with which the answer could go on")

// restrict rules out all tokens but those that may come next, some others, and those that end a text if it is whole.
func (g *guide) restrict(logits []float32, ends, others []int64) error {
	allowed, err := g.matcher.Mask()
	if err != nil {
		return err
	}
	kept := map[int64]float32{}
	for _, id := range slices.Concat(ends, others) {
		if 0 <= id && id < int64(len(logits)) {
			kept[id] = logits[id]
		}
	}
	applyMask(logits, allowed)
	for id, logit := range kept {
		logits[id] = ruledOut
		if g.matcher.CanEnd() || slices.Contains(others, id) {
			logits[id] = logit
		}
	}
	if !slices.ContainsFunc(logits, func(logit float32) bool { return logit != ruledOut }) {
		return errNoToken
	}
	return nil
}

var (
	ruledOut    = float32(math.Inf(-1))
	allRuledOut = slices.Repeat([]float32{ruledOut}, 64)
)

func applyMask(logits []float32, allowed []uint64) {
	for first := 0; first < len(logits); first += 64 {
		some, word := logits[first:min(first+64, len(logits))], uint64(0)
		if first/64 < len(allowed) {
			word = allowed[first/64]
		}
		if word == 0 {
			copy(some, allRuledOut)
			continue
		}
		for others := ^word; others != 0 && bits.TrailingZeros64(others) < len(some); others &= others - 1 {
			some[bits.TrailingZeros64(others)] = ruledOut
		}
	}
}

// add takes in a token that was allowed, and returns the whole characters that it completes.
func (g *guide) add(id int64) (string, error) {
	g.last = g.of(id)
	if !g.matcher.Accept(g.last) {
		return "", errNoToken
	}
	text := append(g.unfinished, bytes.TrimLeft(g.last, g.padding)...)
	if len(text) > 0 {
		g.padding = ""
	}
	whole := len(text)
	for whole > 0 && !utf8.Valid(text[:whole]) {
		whole--
	}
	g.unfinished = slices.Clone(text[whole:])
	return string(text[:whole]), nil
}

// maxForcedBytes bounds the tokens that one choice adds.
const maxForcedBytes = 256

// forced returns the tokens that must come next, as the tokenizer would cut them. It leaves the
// last to the model, since that one may run on into what is not forced.
func (g *guide) forced(t *tokenizer.Tokenizer) []int64 {
	forced := g.matcher.Forced()
	forced = forced[:min(len(forced), maxForcedBytes)]
	if len(forced) < 2 {
		return nil
	}
	// After the last token, the tokenizer takes them for the middle of a text.
	encoding, err := t.Encode(string(g.last)+string(forced), tokenizer.EncodeOptions{NoSpecialTokens: true})
	if err != nil {
		return nil
	}
	ids := encoding.IDs
	for first := len(ids) - 1; first >= 0; first-- {
		var fits bool
		forced, fits = bytes.CutSuffix(forced, g.of(ids[first]))
		if !fits || len(g.of(ids[first])) == 0 {
			return nil
		}
		if len(forced) == 0 {
			return ids[first : len(ids)-1]
		}
	}
	return nil
}
