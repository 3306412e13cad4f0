package table

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/skiff/skiff/internal/base/lines"
)

var errTooLong = fmt.Errorf("is past the limit of %d MiB", lines.MaxBytes>>20)

// source is a file's text with each line ended by LF. A read never passes the end
// of a line, so that line is where a parser has got to.
type source struct {
	text *bufio.Reader
	// line is the number of the line that the last byte was on.
	line    int
	midLine bool
	// room is how many more bytes may be read. Each record renews it.
	room int
}

func newSource(text io.Reader) *source {
	return &source{text: bufio.NewReader(text), room: lines.MaxBytes}
}

var jsonStart = regexp.MustCompile(`^\s*(\{\s*["}]|\[\s*[{"\]])`)

func (s *source) startsAsJSON() bool {
	head, _ := s.text.Peek(s.text.Size()) // a read that fails will fail again
	return jsonStart.Match(head)
}

func (s *source) Read(p []byte) (int, error) {
	for i := range p {
		c, err := s.readByte()
		if err != nil {
			return i, err
		}
		p[i] = c
		if c == '\n' {
			return i + 1, nil
		}
	}
	return len(p), nil
}

func (s *source) readByte() (byte, error) {
	if s.room == 0 {
		return 0, errTooLong
	}
	c, err := s.text.ReadByte()
	if err != nil {
		return 0, err
	}
	s.room--
	if !s.midLine {
		s.line++
	}
	s.midLine = c != '\r' && c != '\n'
	if c != '\r' {
		return c, nil
	}
	// Python's csv module ends rows with CR CR LF on Windows, unless it is told not to.
	next, _ := s.text.Peek(2) // a read that fails will fail again
	for _, rest := range []string{"\n", "\r\n"} {
		if strings.HasPrefix(string(next), rest) {
			_, err = s.text.Discard(len(rest))
			break
		}
	}
	return '\n', err
}

// readLine returns the next line without its end, or io.EOF.
func (s *source) readLine() (string, error) {
	var line strings.Builder
	s.room = lines.MaxBytes
	for {
		c, err := s.readByte()
		switch {
		case errors.Is(err, errTooLong):
			return "", fmt.Errorf("line %d %w", s.line, err)
		case c == '\n' || errors.Is(err, io.EOF) && line.Len() > 0:
			return line.String(), lines.Check(line.String(), s.line)
		case err != nil:
			return "", err
		}
		line.WriteByte(c)
	}
}
