package table

import (
	"fmt"
	"slices"
	"strings"
)

// noDelimiter is that of a table of one column, in which commas are text.
const noDelimiter = '\x1f'

// reading is the start of a file, cut at one of the delimiters that it may have.
type reading struct {
	delimiter byte
	rows      []row // without the empty ones
}

func newReading(sample []string, firstLine int, delimiter byte) reading {
	reader := rowReader{delimiter: delimiter, padded: delimiter != '\t', ahead: sample, line: firstLine}
	r := reading{delimiter: delimiter}
	for {
		next, err := reader.read()
		if err != nil { // any but the sample's end comes again when the rows are read
			return r
		}
		if next.width() > 0 {
			r.rows = append(r.rows, next)
		}
	}
}

// commonWidth returns the number of cells that the most rows have, of those with several, and how many have it.
func (r reading) commonWidth() (width, rows int) {
	counts := map[int]int{}
	for _, row := range r.rows {
		cells := len(row.cells)
		counts[cells]++
		if cells > 1 && !row.strayQuote && counts[cells] > rows {
			width, rows = cells, counts[cells]
		}
	}
	return width, rows
}

// isSplit reports whether the delimiter cuts the rows into columns, and is not just in some texts.
func (r reading) isSplit() bool {
	width, rows := r.commonWidth()
	if rows == 0 {
		return false
	}
	// A title or two can outnumber the rows of a short table.
	last := r.rows[max(len(r.rows)-2, 0):]
	endsAsTable := !slices.ContainsFunc(last, func(row row) bool {
		return len(row.cells) != width || strings.Contains(row.text, string(r.delimiter)+" ")
	})
	return 2*rows > len(r.rows) || endsAsTable || len(r.rows[0].cells) > 1
}

// likeliest returns the reading that cuts the most rows into equal numbers of cells,
// and whether that makes the file a table of those columns.
func likeliest(readings []reading) (best reading, split bool) {
	best = readings[0]
	most := 0
	for _, r := range readings {
		if _, rows := r.commonWidth(); r.isSplit() && rows > most {
			best, most = r, rows
		}
	}
	return best, most > 0
}

// header returns the row most likely to be one: the first that has as many cells as most do.
func (r reading) header() row {
	width, _ := r.commonWidth()
	for _, row := range r.rows {
		if len(row.cells) == width && 2*len(row.filled()) > width {
			return row
		}
	}
	return r.rows[0]
}

// findHeader returns the header and the delimiter of a file that has some rows.
func findHeader(readings []reading, column string) (row, byte, error) {
	best, split := likeliest(readings)
	if column == "" {
		return onlyColumn(best, split)
	}
	named, at := firstToName(readings, column)
	usual := best.rows[0]
	if split {
		usual = best.header()
	}
	if at < 0 {
		return row{}, 0, noSuchColumn(column, usual.filled())
	}
	header := named.rows[at]
	switch {
	case !areTitles(named.rows[:at], header):
		const hint = "%w; if line %d is the header, delete the lines above it"
		return row{}, 0, fmt.Errorf(hint, noSuchColumn(column, named.rows[0].filled()), header.line)
	case len(header.filled()) == 1 && usual.line > header.line && usual.has(column):
		const advice = "line %d or line %d could be the header: delete the lines above the one that is"
		return row{}, 0, fmt.Errorf(advice, header.line, usual.line)
	case len(header.cells) > 1 || len(readings) == 1:
		return header, named.delimiter, nil
	case split && !strings.Contains(usual.text, string(best.delimiter)+" "):
		return header, best.delimiter, nil // so that rows wider than the header are refused
	}
	return header, noDelimiter, nil
}

// firstToName returns the reading in which a column's name comes soonest, and the
// index of that row, which is -1 if none has it.
func firstToName(readings []reading, column string) (named reading, at int) {
	at = -1
	for _, r := range readings {
		i := slices.IndexFunc(r.rows, func(row row) bool { return row.has(column) })
		if i >= 0 && (at < 0 || r.rows[i].isBefore(named.rows[at])) {
			named, at = r, i
		}
	}
	return named, at
}

func (r row) has(column string) bool { return len(matches(r.cells, column)) > 0 }

// isBefore orders readings of rows by line, and then puts the one with more cells first.
func (r row) isBefore(other row) bool {
	return r.line < other.line || r.line == other.line && len(r.cells) > len(other.cells)
}

// areTitles reports whether the rows above a header are set apart from it, by an
// empty row or by having fewer cells. If not, it may be a row of data that holds a column's name.
func areTitles(above []row, header row) bool {
	if len(above) == 0 {
		return true
	}
	last := above[len(above)-1]
	if last.lineBelow() < header.line {
		return true
	}
	wide := max(len(header.filled()), 2)
	return !slices.ContainsFunc(above, func(r row) bool { return len(r.filled()) >= wide })
}

// onlyColumn returns the header of a table for which no column was named.
func onlyColumn(r reading, split bool) (row, byte, error) {
	first := r.rows[0]
	overhangs := slices.ContainsFunc(r.rows, func(row row) bool { return row.width() > first.width() })
	switch {
	case split && len(first.cells) == 1 && len(r.header().filled()) > 1:
		const hint = "%w, or if line %d is the header give --column %.60q"
		return row{}, 0, fmt.Errorf(hint, severalColumns(r.header().filled()), first.line, first.filled()[0])
	case split && (overhangs || len(first.filled()) > 1):
		return row{}, 0, severalColumns(r.header().filled())
	case !isSurelyHeader(first, r.rows[1:]):
		const advice = "line %d, %.60q, may be a header, a title or a text: name the header with --column, or add one"
		return row{}, 0, fmt.Errorf(advice, first.line, strings.Join(first.filled(), string(r.delimiter)))
	case split || r.delimiter == '\t':
		return first, r.delimiter, nil
	}
	return first, noDelimiter, nil
}

// usualNames are what people call a column of texts.
var usualNames = strings.Fields(`abstract answer body caption comment content description document feedback
	headline input message name note paragraph passage phrase prompt query question response review sentence
	summary text title tweet utterance word`)

func isUsualName(word string) bool {
	return slices.Contains(usualNames, strings.TrimSuffix(strings.ToLower(word), "s"))
}

// isSurelyHeader reports whether the first row of a lone column stands out from the
// rest as a name. To take a text for the header would lose it, and shift all the others.
func isSurelyHeader(first row, rest []row) bool {
	const titleRows, longestName = 5, 2
	words := func(r row) []string { return strings.Fields(r.cells[r.width()-1]) }
	isOneWord := func(r row) bool { return len(words(r)) == 1 }
	isName := func(r row) bool { return isOneWord(r) && isUsualName(words(r)[0]) }
	name := first.filled()[0]
	standsApart := len(rest) > 0 && rest[0].line > first.line+1 // as a title does
	switch {
	case slices.ContainsFunc(rest[:min(len(rest), titleRows)], isName):
		return false
	case isName(first) || first.width() > 1: // pandas leaves a blank above its index
		return true
	case standsApart || strings.ContainsAny(name, ".!?,;。！？，"):
		return false
	case isOneWord(first):
		return strings.Contains(name, "_") || !slices.ContainsFunc(rest, isOneWord)
	}
	return len(words(first)) <= longestName && slices.ContainsFunc(words(first), isUsualName)
}
