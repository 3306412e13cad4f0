package tokenizer

import "strings"

// A Stream decodes ids as they come, and never splits a character. It serves one
// goroutine at a time.
//
// Its pieces join to what [Tokenizer.Decode] gives, except that ids outside the
// vocabulary give no text (models pad theirs), and that a stray byte token does
// not spoil the characters already given.
type Stream struct {
	tokenizer   *Tokenizer
	keepSpecial bool
	// A token's text depends on the one before, so ids begins with some whose
	// text has been given.
	ids   []int64
	given int
	// uncleaned is text whose spaces the next tokens may remove.
	uncleaned string
}

// NewStream returns a stream for the ids that follow a prompt, which may be nil.
func (t *Tokenizer) NewStream(prompt []int64, options DecodeOptions) *Stream {
	s := &Stream{tokenizer: t, keepSpecial: options.KeepSpecialTokens}
	for _, id := range prompt {
		if s.shows(id) {
			s.ids = append(s.ids, id)
		}
	}
	s.given = len(s.ids)
	return s
}

func (s *Stream) shows(id int64) bool {
	_, known := s.tokenizer.tokenOf(int32(id))
	if !known || id != int64(int32(id)) {
		return false
	}
	return s.keepSpecial || !s.tokenizer.added.tokens[int32(id)].Special
}

// Add returns the text that an id completes, which may be none.
func (s *Stream) Add(id int64) (string, error) {
	if !s.shows(id) {
		return "", nil
	}
	s.ids = append(s.ids, id)
	text, err := s.held()
	if text == "" || strings.HasSuffix(text, "\uFFFD") {
		return "", err
	}
	s.advance()
	return s.cleanUp(text), nil
}

// Flush returns the text that is held back, with U+FFFD for an unfinished character.
func (s *Stream) Flush() (string, error) {
	var text string
	var err error
	if s.given < len(s.ids) {
		text, err = s.held()
		s.advance()
	}
	text, s.uncleaned = s.uncleaned+text, ""
	return s.tokenizer.cleanUp(text), err
}

func (s *Stream) held() (string, error) {
	before, err := s.tokenizer.spell(s.ids[:s.given], DecodeOptions{KeepSpecialTokens: true})
	if err != nil {
		return "", err
	}
	all, err := s.tokenizer.spell(s.ids, DecodeOptions{KeepSpecialTokens: true})
	if text, extends := strings.CutPrefix(all, before); extends || err != nil {
		return text, err
	}
	return s.tokenizer.spell(s.ids[s.given:], DecodeOptions{KeepSpecialTokens: true})
}

func (s *Stream) advance() {
	s.ids = append(s.ids[:0], s.ids[s.given:]...)
	s.given = len(s.ids)
}
