package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/skiff/skiff/internal/base/generic"
)

const defaultEntityFinder = "hf:dslim/bert-base-NER"

// EntityFinder finds the names in texts, as transformers' token-classification
// pipeline does with the strategy "first". It is safe for any number of goroutines.
type EntityFinder struct{ scorer *scorer }

// Entity is one or more whole words that name something.
type Entity struct {
	// Label is the kind of thing, such as PER.
	Label string
	// Score is the mean of the probabilities of its words' labels.
	Score float64
	// Text is the bytes of the input from Start up to End.
	Text       string
	Start, End int
}

// NewEntityFinder loads a model that labels tokens, or for "" bert-base-NER from the hub, which
// finds people (PER), organisations (ORG), places (LOC) and other names (MISC) in English.
func NewEntityFinder(ctx context.Context, model string, options ...Option) (*EntityFinder, error) {
	model = cmp.Or(model, defaultEntityFinder)
	s := &scorer{findOutput: (*encoder).findTokenLogits}
	s, err := s.load(ctx, model, options, readPipeline)
	if err != nil {
		return nil, err
	}
	// A language model's export has logits for each token too, but no names for them.
	if len(s.Names) != s.encoder.width {
		err := fmt.Errorf("%s does not label tokens: it gives %d logits for each, and its config.json has %d labels",
			model, s.encoder.width, len(s.Names))
		return nil, errors.Join(err, s.encoder.model.Close())
	}
	return &EntityFinder{s}, nil
}

func (e *encoder) findTokenLogits() error {
	ports := e.model.Outputs()
	for _, p := range ports {
		if p.Name == "logits" && p.DType.IsFloat() && p.Shape.Rank() == 3 && p.Shape.At(2) > 0 {
			e.output = p.Name
			e.width = p.Shape.At(2)
			return nil
		}
	}
	return fmt.Errorf("it does not label tokens: want the output logits [batch, sequence, labels], got %v", ports)
}

// Find returns the entities of each text, in order. A text past the model's length limit is read
// through overlapping windows. It batches the texts itself, so give it many at once.
func (f *EntityFinder) Find(ctx context.Context, texts []string) ([][]Entity, error) {
	s := f.scorer
	passages, err := s.readPassages(ctx, len(texts), func(i int) (*passage, error) {
		input, err := s.tokenizer.Encode(texts[i], withOffsets)
		if err != nil {
			return nil, fmt.Errorf("text %d: %w", i, err)
		}
		return newPassage(input, 0, s.cut.MaxLength, s.overlap())
	})
	if err != nil {
		return nil, err
	}
	entities := make([][]Entity, len(texts))
	for i, p := range passages {
		starts := f.wordStarts(texts[i], p)
		for _, w := range p.windows {
			entities[i] = append(entities[i], groupWords(texts[i], p, f.labelWords(p, w, starts))...)
		}
		entities[i] = withoutOverlaps(entities[i])
	}
	return entities, nil
}

// wordStarts returns the first token of each word, and then the end of the passage.
func (f *EntityFinder) wordStarts(text string, p *passage) (starts []int) {
	t := f.scorer.tokenizer
	unknown, hasUnknown := t.ID(t.NamedTokens()["unk_token"])
	startsWord := func(token int) bool {
		switch at := p.Offsets[token].Start; {
		case t.MarksSubwords():
			return p.Words[token] != p.Words[token-1]
		case at < p.Offsets[token-1].End: // the two share a character
			return false
		default: // transformers then goes by spaces
			return touchesSpace(text, at) || hasUnknown && p.IDs[token] == unknown
		}
	}
	for token := p.first; token < p.end; token++ {
		if token == p.first || startsWord(token) {
			starts = append(starts, token)
		}
	}
	return append(starts, p.end)
}

func touchesSpace(text string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at:])
	return unicode.IsSpace(before) || unicode.IsSpace(after)
}

// A labelledWord has the best label of its first token.
type labelledWord struct {
	Label
	first, last int // tokens
}

// labelWords returns the words that start in a window. The last may go on past it.
func (f *EntityFinder) labelWords(p *passage, w window, starts []int) (words []labelledWord) {
	width := f.scorer.encoder.width
	for i, _ := slices.BinarySearch(starts, w.first); starts[i] < w.end; i++ {
		scores := softmax(w.outputs[p.position(w, starts[i])*width:][:width])
		best := slices.Index(scores, slices.Max(scores))
		label := Label{f.scorer.name(best), scores[best]}
		words = append(words, labelledWord{label, starts[i], starts[i+1] - 1})
	}
	return words
}

// outside is the label of a word that is in no entity.
const outside = "O"

// A tag is a label such as B-PER, taken apart.
type tag struct {
	kind          string
	opens, closes bool
}

// parseTag knows BIO's prefixes, and those that BIOES and BILOU add.
func parseTag(label string) tag {
	prefix, kind, _ := strings.Cut(label, "-")
	switch {
	case kind == "":
	case prefix == "B", prefix == "I":
		return tag{kind: kind, opens: prefix == "B"}
	case prefix == "E", prefix == "L":
		return tag{kind: kind, closes: true}
	case prefix == "S", prefix == "U":
		return tag{kind: kind, opens: true, closes: true}
	}
	return tag{kind: label}
}

// groupWords makes an entity of each run of words of one kind.
func groupWords(text string, p *passage, words []labelledWord) (entities []Entity) {
	tags := generic.Map(words, func(w labelledWord) tag { return parseTag(w.Name) })
	first, total := 0, 0.0
	for i, t := range tags {
		total += words[i].Score
		if i+1 < len(tags) && tags[i+1].kind == t.kind && !t.closes && !tags[i+1].opens {
			continue
		}
		span := p.span(text, words[first].first, words[i].last)
		if t.kind != outside && span.Start < span.End {
			score := total / float64(i+1-first)
			entities = append(entities, Entity{t.kind, score, text[span.Start:span.End], span.Start, span.End})
		}
		first, total = i+1, 0
	}
	return entities
}

// withoutOverlaps keeps the longest of the entities that windows find in one place, and of those the surest.
func withoutOverlaps(entities []Entity) (kept []Entity) {
	slices.SortStableFunc(entities, func(a, b Entity) int { return cmp.Compare(a.Start, b.Start) })
	for _, e := range entities {
		if len(kept) == 0 || e.Start >= kept[len(kept)-1].End {
			kept = append(kept, e)
			continue
		}
		rival := &kept[len(kept)-1]
		if cmp.Or(cmp.Compare(len(e.Text), len(rival.Text)), cmp.Compare(e.Score, rival.Score)) > 0 {
			*rival = e
		}
	}
	return kept
}

// Close releases the model.
func (f *EntityFinder) Close() error { return f.scorer.encoder.model.Close() }
