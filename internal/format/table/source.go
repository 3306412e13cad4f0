package table

import (
	"bufio"
	"bytes"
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
	if len(p) == 0 {
		return 0, nil
	}
	piece, err := s.readPiece(len(p))
	return copy(p, piece), err
}

var lineFeed = []byte{'\n'}

// readPiece returns either the end of a line, or some of its text. That is valid until the next read.
func (s *source) readPiece(most int) ([]byte, error) {
	if s.room == 0 {
		return nil, errTooLong
	}
	first, err := s.text.Peek(1)
	if err != nil {
		return nil, err
	}
	if !s.midLine {
		s.line++
	}
	s.midLine = first[0] != '\r' && first[0] != '\n'
	if !s.midLine {
		s.room--
		return lineFeed, s.passLineEnd()
	}
	piece, _ := s.text.Peek(min(most, s.room, s.text.Buffered())) // which cannot fail
	if end := bytes.IndexAny(piece, "\r\n"); end >= 0 {
		piece = piece[:end]
	}
	s.room -= len(piece)
	_, err = s.text.Discard(len(piece))
	return piece, err
}

func (s *source) passLineEnd() error {
	c, err := s.text.ReadByte()
	if c != '\r' {
		return err
	}
	// Python's csv module ends rows with CR CR LF on Windows, unless it is told not to.
	next, _ := s.text.Peek(2) // a read that fails will fail again
	for _, rest := range []string{"\n", "\r\n"} {
		if strings.HasPrefix(string(next), rest) {
			_, err = s.text.Discard(len(rest))
			break
		}
	}
	return err
}

// readLine returns the next line without its end, or io.EOF.
func (s *source) readLine() (string, error) {
	var line strings.Builder
	s.room = lines.MaxBytes
	for {
		piece, err := s.readPiece(lines.MaxBytes)
		switch {
		case errors.Is(err, errTooLong):
			return "", fmt.Errorf("line %d %w", s.line, err)
		case bytes.Equal(piece, lineFeed) || errors.Is(err, io.EOF) && line.Len() > 0:
			return line.String(), lines.Check(line.String(), s.line)
		case err != nil:
			return "", err
		}
		line.Write(piece)
	}
}
