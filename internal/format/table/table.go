// Package table reads the records of CSV, TSV and JSON files, however they were saved.
// It streams: it holds the start of a file, and then one record at a time.
package table

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/lines"
)

// A header is looked for in this many lines, or JSON values, and bytes.
const (
	sampleRows  = 100
	sampleBytes = 1 << 20
)

type format uint8

const (
	unnamedFormat format = iota
	csvFormat
	tsvFormat
	jsonFormat
)

var formats = map[string]format{
	".csv": csvFormat, ".tsv": tsvFormat, ".tab": tsvFormat,
	".json": jsonFormat, ".jsonl": jsonFormat, ".ndjson": jsonFormat, ".jsonlines": jsonFormat,
}

func formatOf(name string) format { return formats[strings.ToLower(filepath.Ext(name))] }

// IsName reports whether a file's name is that of a table.
func IsName(name string) bool { return formatOf(name) != unnamedFormat }

// Table is a file whose header has been read.
type Table struct {
	// Columns are the names in the header, or the keys of the first JSON objects.
	// JSON strings that stand alone are a column named "".
	Columns []string
	next    func() (Record, error) // io.EOF at the end
}

// Open reads the header. The file's name tells its format, or failing that its content.
// The header is the row that has column, which may be "" if the table has only one.
func Open(r io.Reader, name, column string) (*Table, error) {
	text, err := lines.Decode(r)
	if err != nil {
		return nil, err
	}
	in := newSource(text)
	kind := formatOf(name)
	if kind == unnamedFormat && in.startsAsJSON() {
		kind = jsonFormat
	}
	switch kind {
	case jsonFormat:
		return openJSON(in)
	case tsvFormat:
		return openDelimited(in, "\t", column)
	}
	return openDelimited(in, ",;\t|", column)
}

// Column returns a column's name as the table spells it. For "" it returns the only column.
func (t *Table) Column(name string) (string, error) {
	switch {
	case len(t.Columns) == 0: // nor are there any rows
		return name, nil
	case name == "" && len(t.Columns) == 1:
		return t.Columns[0], nil
	case name == "":
		return "", severalColumns(t.Columns)
	}
	switch found := matches(t.Columns, name); len(found) {
	case 0:
		return "", noSuchColumn(name, t.Columns)
	case 1:
		return t.Columns[found[0]], nil
	}
	return "", fmt.Errorf("more than one column is named %q: rename all but one", name)
}

func severalColumns(names []string) error {
	return fmt.Errorf("there are several columns, %s: choose one with --column", listed(names))
}

// ErrNoColumn is in the error for a name that a table's columns lack.
var ErrNoColumn = errors.New("there is no column")

func noSuchColumn(name string, names []string) error {
	if slices.Equal(names, []string{""}) {
		return errors.New("the rows are strings, and have no columns: leave out --column")
	}
	return fmt.Errorf("%w %q, only %s", ErrNoColumn, name, listed(names))
}

// listed quotes names, and keeps a message short.
func listed(names []string) string {
	const most = 40
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%.60q", name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

// matches returns where name is among names. Case counts only if some name has the same.
func matches(names []string, name string) []int {
	var exact, folded []int
	name = strings.TrimSpace(name)
	for i, other := range names {
		other = strings.TrimSpace(other)
		if other == name {
			exact = append(exact, i)
		} else if strings.EqualFold(other, name) {
			folded = append(folded, i)
		}
	}
	if len(exact) > 0 {
		return exact
	}
	return folded
}

// Records yields the rows under the header. An error ends them.
func (t *Table) Records() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for {
			record, err := t.next()
			if errors.Is(err, io.EOF) || !yield(record, err) || err != nil {
				return
			}
		}
	}
}

// Record is a row of a table.
type Record struct {
	// Line is where it starts in the file, from 1.
	Line  int
	names []string
	cells []Cell
}

// Cell is a record's value in one column.
type Cell struct {
	// Text is empty for JSON's null, and for a number or a boolean is as the file spells it.
	Text string
	// Nested says that Text is the JSON of a list or an object, from a JSON file.
	Nested bool
}

// Has reports whether the record has a column. In JSON, that may be one that earlier records lack.
func (r Record) Has(column string) bool { return len(matches(r.names, column)) > 0 }

// Cell returns the value in a column.
func (r Record) Cell(column string) (Cell, error) {
	found := matches(r.names, column)
	switch {
	case len(found) == 1:
		return r.cells[found[0]], nil
	case len(found) > 1:
		return Cell{}, fmt.Errorf("line %d has %q more than once", r.Line, column)
	case column == "":
		return Cell{}, fmt.Errorf("line %d is an object, but earlier rows are not", r.Line)
	}
	return Cell{}, fmt.Errorf("line %d has no %q: give it one, which may be null", r.Line, column)
}

// Text returns the value in a column, which must not be a list or an object.
func (r Record) Text(column string) (string, error) {
	cell, err := r.Cell(column)
	if cell.Nested {
		return "", fmt.Errorf("line %d has a list or an object, %.40s, where a text should be", r.Line, cell.Text)
	}
	return cell.Text, err
}
