package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/skiff/skiff/tokenizer"
)

// usualOverlap is the tokens that neighbouring windows share, as in BERT's paper.
const usualOverlap = 128

var withOffsets = tokenizer.EncodeOptions{Offsets: true}

// A passage is a text that a network reads through overlapping windows. The special tokens
// and the other text of a pair are in each of them.
type passage struct {
	// Encoding is the whole input, with offsets. The text's own tokens are those from first up to end.
	tokenizer.Encoding
	first, end int
	windows    []window
}

// A window has the passage's tokens from first up to end, and once it has been read, the network's outputs.
type window struct {
	first, end int
	outputs    []float32
}

// newPassage lays windows of up to limit tokens over one of an input's texts, as the tokenizers library does.
func newPassage(input tokenizer.Encoding, text, limit, overlap int) (*passage, error) {
	first := max(slices.Index(input.Sequences, text), 0)
	length := tokensOf(input, text)
	p := &passage{Encoding: input, first: first, end: first + length}
	if len(input.IDs) <= limit {
		p.windows = []window{{first: p.first, end: p.end}}
		return p, nil
	}
	others := len(input.IDs) - length
	room := limit - others
	if least := max(limit/4, 1); room < least {
		return nil, fmt.Errorf("%w: it has %d with the special ones, and the limit is %d",
			tokenizer.ErrTooLong, others, limit-least)
	}
	step := room - min(overlap, room/2)
	for start, end := p.first, 0; end < p.end; start += step {
		end = min(start+room, p.end)
		p.windows = append(p.windows, window{first: start, end: end})
	}
	return p, nil
}

// tokensOf counts the tokens of one of an input's texts.
func tokensOf(input tokenizer.Encoding, text int) (n int) {
	for _, sequence := range input.Sequences {
		if sequence == text {
			n++
		}
	}
	return n
}

// input returns what the network is given for a window.
func (p *passage) input(w window) tokenizer.Encoding {
	cut := func(all []int64) []int64 { return slices.Concat(all[:p.first], all[w.first:w.end], all[p.end:]) }
	return tokenizer.Encoding{IDs: cut(p.IDs), TypeIDs: cut(p.TypeIDs)}
}

// position returns where one of the passage's tokens is in a window's input.
func (p *passage) position(w window, token int) int { return p.first + token - w.first }

// span returns the bytes of the text from one token through another, without white space at the ends.
func (p *passage) span(text string, first, last int) tokenizer.Span {
	start := p.Offsets[first].Start
	end := max(p.Offsets[last].End, start)
	trimmed := strings.TrimLeftFunc(text[start:end], unicode.IsSpace)
	start = end - len(trimmed)
	return tokenizer.Span{Start: start, End: start + len(strings.TrimSpace(trimmed))}
}

// overlap is for a job whose windows are as long as the network allows.
func (s *scorer) overlap() int { return min(usualOverlap, s.cut.MaxLength/4) }

// readPassages makes n passages, and runs all their windows in shared batches.
func (s *scorer) readPassages(ctx context.Context, n int, prepare func(i int) (*passage, error)) ([]*passage, error) {
	passages := make([]*passage, n)
	err := forEach(ctx, n, s.encoder.threads, func(_ context.Context, i int) (err error) {
		passages[i], err = prepare(i)
		return err
	})
	if err != nil {
		return nil, err
	}
	var owners []*passage
	var windows []*window
	for _, p := range passages {
		for i := range p.windows {
			owners = append(owners, p)
			windows = append(windows, &p.windows[i])
		}
	}
	encode := func(i int) (tokenizer.Encoding, error) { return owners[i].input(*windows[i]), nil }
	err = s.encoder.runAll(ctx, len(windows), encode, func(i int, outputs []float32) error {
		windows[i].outputs = outputs
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, w := range windows {
		if w.outputs == nil && s.encoder.pooled {
			return nil, errors.New("a text has no tokens")
		}
		if err := checkFinite(w.outputs); err != nil {
			return nil, err
		}
	}
	return passages, nil
}
