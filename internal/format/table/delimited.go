package table

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// delimitedRows reads the records under the header of a CSV or TSV file.
type delimitedRows struct {
	reader rowReader
	header row
	names  []string // up to the last column that has one
	// In a table of one column, a blank line is an empty cell if a row follows it.
	// The lines from blank up to that row, held, are still to be given out.
	blank int
	held  *row
}

// separatorLine is how Excel is told the delimiter.
var separatorLine = regexp.MustCompile(`^"?(?i:sep)=([,;\t|:^~])"?[,;\t ]*$`)

func openDelimited(in *source, delimiters, column string) (*Table, error) {
	sample, err := readSample(in)
	if err != nil {
		return nil, err
	}
	firstLine := 1
	if len(sample) > 0 && separatorLine.MatchString(sample[0]) {
		delimiters = separatorLine.FindStringSubmatch(sample[0])[1]
		sample = sample[1:]
		firstLine = 2
	}
	var readings []reading
	for _, delimiter := range []byte(delimiters) {
		readings = append(readings, newReading(sample, firstLine, delimiter))
	}
	if slices.ContainsFunc(readings, func(r reading) bool { return len(r.rows) == 0 }) {
		return nil, errors.New("there is no header that names the columns")
	}
	header, delimiter, err := findHeader(readings, column)
	if err != nil {
		return nil, err
	}
	below := header.lineBelow()
	d := &delimitedRows{header: header, names: header.cells[:header.width()], blank: below}
	d.reader = rowReader{delimiter: delimiter, ahead: sample[below-firstLine:], line: below, rest: in}
	d.reader.padded = delimiter != '\t' && strings.Contains(header.text, string(delimiter)+" ")
	return &Table{Columns: header.filled(), next: d.next}, nil
}

func readSample(in *source) (sample []string, err error) {
	for size := 0; len(sample) < sampleRows && size < sampleBytes; {
		line, err := in.readLine()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		sample = append(sample, line)
		size += len(line)
	}
	return sample, nil
}

func (d *delimitedRows) next() (Record, error) {
	loneColumn := len(d.names) == 1
	for d.held == nil {
		r, err := d.reader.read()
		if err != nil {
			return Record{}, err
		}
		if r.width() > 0 || loneColumn && !isBlank(r.text) {
			d.held = &r
		}
	}
	if loneColumn && d.blank < d.held.line {
		d.blank++
		return Record{Line: d.blank - 1, names: d.names, cells: []Cell{{}}}, nil
	}
	r := *d.held
	d.held = nil
	d.blank = d.reader.line
	if err := d.check(r); err != nil {
		return Record{}, err
	}
	record := Record{Line: r.line, names: d.names, cells: make([]Cell, len(d.names))}
	for i := range record.cells {
		record.cells[i].Text = r.cells[i]
	}
	return record, nil
}

// check refuses a row whose cells may not be under their own columns.
func (d *delimitedRows) check(r row) error {
	want := len(d.names)
	tabs := d.reader.delimiter == '\t'
	// Blank cells past the header's are harmless, unless a comma in a text has pushed them there.
	pushed := len(r.cells) > len(d.header.cells) && !d.reader.padded && r.splitsProse()
	switch {
	case r.strayQuote && !tabs:
		return fmt.Errorf("line %d has a quote that opens a cell but does not end it: "+
			"put the whole cell in quotes, and double those inside", r.line)
	case len(r.cells) < want:
		return fmt.Errorf("line %d has only %d of the header's %d cells: "+
			"add the rest, or put a text that has line breaks in quotes", r.line, len(r.cells), want)
	case r.width() > want || pushed:
		return fmt.Errorf("line %d has %d cells, but the header has %d: put a text that has %q in quotes",
			r.line, len(r.cells), want, d.reader.delimiter)
	case tabs && want > 1 && d.spansWholeRows(r):
		return fmt.Errorf("line %d opens a quote that a later row closes, so these may be one row or several: "+
			"put each such cell in quotes, and double those inside", r.line)
	case want > 1 && slices.Equal(r.filled(), d.header.filled()):
		return fmt.Errorf("line %d repeats the header: delete it", r.line)
	}
	return nil
}

// spansWholeRows reports whether r has several lines, each of which would be a row if quotes were text.
func (d *delimitedRows) spansWholeRows(r row) bool {
	for line := range strings.Lines(r.text) {
		if !isBlank(line) && strings.Count(line, "\t") < len(d.names)-1 {
			return false
		}
	}
	return strings.Contains(r.text, "\n")
}
