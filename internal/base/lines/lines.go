// Package lines reads a text file a line at a time, however it was saved.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// MaxBytes is the longest line, and the longest text that a tokenizer takes.
const MaxBytes = 64 << 20

// Read yields the lines of r without their ends, which are LF, CRLF or CR. The
// text is UTF-8, or UTF-16 if a byte order mark says so. An error ends it.
func Read(r io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		text, err := Decode(r)
		if err != nil {
			yield("", err)
			return
		}
		scanner := bufio.NewScanner(text)
		scanner.Buffer(make([]byte, 64<<10), MaxBytes)
		scanner.Split(new(splitter).split)
		number := 1
		for ; scanner.Scan(); number++ {
			line := scanner.Text()
			if err := Check(line, number); err != nil {
				yield("", err)
				return
			}
			if !yield(line, nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield("", fmt.Errorf("line %d is past the limit of %d MiB", number, MaxBytes>>20))
		} else if err != nil {
			yield("", err)
		}
	}
}

// Check returns an error unless the line of some number is text.
func Check(line string, number int) error {
	if strings.Contains(line, "\x00") {
		return fmt.Errorf("line %d is not UTF-8 text, or has a stray NUL byte: save the file as UTF-8", number)
	}
	if !utf8.ValidString(line) {
		return fmt.Errorf("line %d is not UTF-8 text: save the file as UTF-8", number)
	}
	return nil
}

// Decode returns r as UTF-8 with no byte order mark. It refuses well-known binary
// files by name, and leaves the rest to [Check].
func Decode(r io.Reader) (io.Reader, error) {
	b := bufio.NewReader(r)
	head, err := b.Peek(longestMagic)
	if err != nil && err != io.EOF {
		return nil, err
	}
	if err := refuseBinary(head); err != nil {
		return nil, err
	}
	switch {
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		_, err = b.Discard(3)
		return b, err
	case bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(b), nil
	}
	return b, nil
}

// splitter remembers how far it has looked, or a long line that arrives in small
// pieces would take quadratic time.
type splitter struct{ searched int }

func (s *splitter) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := len(data)
	if at := bytes.IndexAny(data[s.searched:], "\r\n"); at >= 0 {
		end = s.searched + at
	}
	rest := string(data[end:min(end+2, len(data))])
	if len(data) == 0 || !atEOF && (rest == "" || rest == "\r") {
		s.searched = end
		return 0, nil, nil
	}
	s.searched = 0
	if rest == "\r\n" {
		return end + 2, data[:end], nil
	}
	return min(end+1, len(data)), data[:end], nil
}
