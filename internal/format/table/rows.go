package table

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/skiff/skiff/internal/base/lines"
)

// row is the cells of a line, or of several if a quoted cell has line breaks.
type row struct {
	line  int
	text  string
	cells []string
	// strayQuote says that a cell opens with a quote which does not close it.
	// The row is then one line, and its quotes are taken as text.
	strayQuote bool
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

// filled returns the cells that are not blank, without the spaces round them.
func (r row) filled() (cells []string) {
	for _, cell := range r.cells {
		if !isBlank(cell) {
			cells = append(cells, strings.TrimSpace(cell))
		}
	}
	return cells
}

// width counts the cells up to the last that is not blank.
func (r row) width() int {
	width := len(r.cells)
	for width > 0 && isBlank(r.cells[width-1]) {
		width--
	}
	return width
}

// lineBelow returns the number of the line after the row's last.
func (r row) lineBelow() int { return r.line + strings.Count(r.text, "\n") + 1 }

// splitsProse reports whether a delimiter is followed by a space, as a sentence's comma is.
func (r row) splitsProse() bool {
	return slices.ContainsFunc(r.cells[1:], func(cell string) bool { return strings.HasPrefix(cell, " ") })
}

// rowReader cuts lines into rows.
type rowReader struct {
	delimiter byte
	// padded says that spaces after a delimiter are no part of a cell.
	padded bool
	// ahead has the lines that were looked at but not used, from the one numbered line.
	ahead []string
	line  int
	rest  *source // nil if there is nothing beyond them
}

// peek returns one of the lines ahead, or the one after them, or io.EOF.
func (r *rowReader) peek(i int) (string, error) {
	if i == len(r.ahead) {
		if r.rest == nil {
			return "", io.EOF
		}
		line, err := r.rest.readLine()
		if err != nil {
			return "", err
		}
		if i == cap(r.ahead) {
			r.ahead = slices.Grow(r.ahead, i) // append adds only a quarter, which is slow on millions of lines
		}
		r.ahead = append(r.ahead, line)
	}
	return r.ahead[i], nil
}

func (r *rowReader) read() (row, error) {
	count, strayQuote, err := r.measure()
	if err != nil {
		return row{}, err
	}
	next := row{line: r.line, text: strings.Join(r.ahead[:count], "\n"), strayQuote: strayQuote}
	r.ahead = r.ahead[count:]
	r.line += count
	if strayQuote || isBlank(next.text) {
		next.cells = strings.Split(next.text, string(r.delimiter))
		return next, nil
	}
	parser := csv.NewReader(strings.NewReader(next.text))
	parser.Comma = rune(r.delimiter)
	parser.TrimLeadingSpace = r.padded
	parser.LazyQuotes = true
	next.cells, err = parser.Read()
	if err != nil {
		return row{}, fmt.Errorf("line %d: %w", next.line, err)
	}
	return next, nil
}

// measure returns how many lines the next row has. Package csv cannot be left to find
// that: when strict it refuses a bare quote, as in 5" disk, and when lazy it lets a
// stray one swallow the rows that follow.
func (r *rowReader) measure() (count int, strayQuote bool, err error) {
	const lineCost = 16 // of a string's header, so that blank lines count too
	quoted, size := false, 0
	for count == 0 || quoted {
		line, err := r.peek(count)
		if quoted && errors.Is(err, io.EOF) {
			return 1, true, nil
		} else if err != nil {
			return 0, false, err
		}
		count++
		size += len(line) + lineCost
		if size > lines.MaxBytes {
			return 0, false, fmt.Errorf("the row from line %d %w: look for an unclosed quote", r.line, errTooLong)
		}
		quoted, strayQuote = r.followQuotes(line, quoted)
	}
	if strayQuote {
		return 1, true, nil
	}
	return count, false, nil
}

// followQuotes reports whether a line ends inside a quoted cell, given whether it starts in one.
func (r *rowReader) followQuotes(line string, quoted bool) (stillQuoted, strayQuote bool) {
	delimiter := string(r.delimiter)
	for found := true; found; {
		if quoted {
			_, line, found = strings.Cut(line, `"`)
			if !found {
				return true, false
			}
			line, quoted = strings.CutPrefix(line, `"`) // a doubled quote is text
			if !quoted && line != "" && !strings.HasPrefix(line, delimiter) {
				return false, true
			}
			continue
		}
		if r.padded {
			line = strings.TrimLeftFunc(line, unicode.IsSpace)
		}
		line, quoted = strings.CutPrefix(line, `"`)
		if !quoted {
			_, line, found = strings.Cut(line, delimiter)
		}
	}
	return false, false
}
