package tokenizer

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// SplitOptions say how large chunks are.
type SplitOptions struct {
	// MaxLength is the most ids that [Tokenizer.Encode] may give for a chunk. The
	// special tokens that frame a text count, so it can be a model's limit.
	MaxLength int
	// Overlap is the most tokens from the end of a chunk that the next one repeats.
	Overlap int
}

// A Chunk is a slice of a document.
type Chunk struct {
	Span          // in the document
	Text   string // document[Start:End]
	Tokens int    // as [SplitOptions] count them
}

// Split cuts a document of any size into chunks. Each ends at the last break between paragraphs that
// fits, or failing that between sentences, lines, words or characters. Only the white space
// around chunks is left out, so a blank document has none.
func (t *Tokenizer) Split(document string, options SplitOptions) ([]Chunk, error) {
	special := t.single.specialCount()
	s := chunker{tokenizer: t, room: options.MaxLength - special, overlap: options.Overlap}
	if s.room < 1 {
		return nil, fmt.Errorf("MaxLength is %d: want more than the %d special tokens", options.MaxLength, special)
	}
	if s.overlap < 0 || s.overlap >= s.room {
		return nil, fmt.Errorf("an overlap of %d tokens: want 0 to %d", s.overlap, s.room-1)
	}
	document = trimEnd(document)
	var chunks []Chunk
	start, done := skipSpace(document, 0), 0
	for done < len(document) {
		repeated := max(done-start, 0)
		text, tokens, err := s.firstChunk(document[start:], repeated)
		if err != nil {
			return nil, fmt.Errorf("at byte %d: %w", start, err)
		}
		next := done // where there is no room for the overlap
		if text != "" {
			done = start + len(text)
			chunks = append(chunks, Chunk{Span{start, done}, text, len(tokens) + special})
			next = start + s.overlapStart(text, tokens)
		}
		start = skipSpace(document, next)
	}
	return chunks, nil
}

func trimEnd(text string) string { return strings.TrimRightFunc(text, unicode.IsSpace) }

func skipSpace(text string, at int) int { return at + runLength(text[at:], unicode.IsSpace) }

// A chunker counts tokens without the special ones.
type chunker struct {
	tokenizer     *Tokenizer
	room, overlap int
}

func (s chunker) tokens(text string) ([]Span, error) {
	encoding, err := s.tokenizer.Encode(text, EncodeOptions{NoSpecialTokens: true, Offsets: true})
	return encoding.Offsets, err
}

// firstChunk returns the chunk that starts a text, and its tokens. If the chunk before has the
// first few bytes too, it returns "" unless a natural break after those fits.
func (s chunker) firstChunk(text string, repeated int) (string, []Span, error) {
	ahead, tokens, err := s.lookAhead(text)
	if err != nil || len(tokens) <= s.room {
		return ahead, tokens, err
	}
	kinds := allBreaks
	if repeated > 0 {
		kinds = naturalBreaks
	}
	_, firstRune := utf8.DecodeRuneInString(text)
	limit := max(tokens[s.room].Start, firstRune)
	for {
		chunk := trimEnd(ahead[:lastBreak(kinds, ahead, repeated, limit)])
		if chunk == "" && repeated == 0 {
			return "", nil, fmt.Errorf("%q alone has too many tokens for a chunk", text[:firstRune])
		}
		// A slice may have other tokens at its end than it has within the text.
		tokens, err = s.tokens(chunk)
		if err != nil || len(tokens) <= s.room {
			return chunk, tokens, err
		}
		limit = len(chunk) - 1
	}
}

// lookAhead returns a start of a text that has too many tokens for a chunk, or else all of it.
func (s chunker) lookAhead(text string) (string, []Span, error) {
	const (
		usualTokenBytes = 6
		margin          = 16 // tokens, by which the cut word at the end stays clear of the chunk
	)
	guess := min(s.room, maxTextBytes/(2*usualTokenBytes)) + margin
	for size := usualTokenBytes * guess; ; size *= 2 {
		ahead := text[:runeBoundary(text, size)]
		tokens, err := s.tokens(ahead)
		if err != nil || len(tokens)-margin > s.room || len(ahead) == len(text) {
			return ahead, tokens, err
		}
	}
}

// overlapStart returns where in a chunk the next one starts.
func (s chunker) overlapStart(chunk string, tokens []Span) int {
	if s.overlap == 0 {
		return len(chunk)
	}
	earliest := 1
	if left := len(tokens) - s.overlap; left > 0 {
		earliest = max(tokens[left-1].End, 1)
	}
	return firstBreak(naturalBreaks, chunk, earliest)
}
