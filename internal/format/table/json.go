package table

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/skiff/skiff/internal/base/lines"
	"github.com/skiff/skiff/internal/base/plainjson"
)

// jsonRows reads a record from each value of a file, or from each item of its one array.
type jsonRows struct {
	in               *source
	decoder          *json.Decoder
	started, inArray bool
	sample           []Record // read, but not yet given out
}

func openJSON(in *source) (*Table, error) {
	j := &jsonRows{in: in, decoder: json.NewDecoder(in)}
	t := &Table{next: j.next}
	known := map[string]bool{}
	for len(j.sample) < sampleRows && j.decoder.InputOffset() < sampleBytes {
		record, err := j.read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		j.sample = append(j.sample, record)
		for _, name := range record.names {
			if !known[name] {
				known[name] = true
				t.Columns = append(t.Columns, name)
			}
		}
	}
	return t, nil
}

func (j *jsonRows) next() (Record, error) {
	if len(j.sample) == 0 {
		return j.read()
	}
	record := j.sample[0]
	j.sample = j.sample[1:]
	return record, nil
}

func (j *jsonRows) read() (Record, error) {
	j.in.room = lines.MaxBytes
	if err := j.passBrackets(); err != nil {
		return Record{}, err
	}
	first := j.in.line
	var value json.RawMessage
	if err := j.decoder.Decode(&value); err != nil {
		return Record{}, j.explain(err, first)
	}
	record := Record{Line: j.in.line - bytes.Count(value, []byte("\n"))}
	for i, line := range strings.Split(string(value), "\n") {
		if err := lines.Check(line, record.Line+i); err != nil {
			return Record{}, err
		}
	}
	if err := record.fill(value); err != nil {
		return Record{}, fmt.Errorf("line %d: %w", record.Line, err)
	}
	return record, nil
}

// passBrackets moves to the next record, past the start or the end of the file's array.
func (j *jsonRows) passBrackets() error {
	if j.decoder.More() && !j.started {
		j.started = true
		var first [1]byte
		_, _ = j.decoder.Buffered().Read(first[:]) // More has read it
		j.inArray = first[0] == '['
		if j.inArray {
			_, _ = j.decoder.Token() // that bracket
		}
	}
	if j.decoder.More() || !j.inArray {
		return nil
	}
	if _, err := j.decoder.Token(); err != nil {
		return j.explain(err, j.in.line)
	}
	j.inArray = false
	if j.decoder.More() {
		return fmt.Errorf("line %d follows an array: want one array of rows, or an object on each line", j.in.line)
	}
	return nil
}

// explain names the lines, from first on, in which the decoder failed.
func (j *jsonRows) explain(err error, first int) error {
	where := fmt.Sprintf("line %d", first)
	if first < j.in.line {
		where += fmt.Sprintf(" to line %d", j.in.line)
	}
	_, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, errTooLong):
		return fmt.Errorf("%s %w", where, err)
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) && j.inArray:
		return fmt.Errorf("%s is not valid JSON: the file ends too soon", where)
	case malformed:
		return fmt.Errorf("%s is not valid JSON: %w", where, err)
	}
	return err
}

// fill gives r a cell for each member of an object, in order and with any repeats.
// Another value is one cell with no name.
func (r *Record) fill(value json.RawMessage) error {
	if value[0] != '{' {
		return r.add("", value)
	}
	members := json.NewDecoder(bytes.NewReader(value))
	if _, err := members.Token(); err != nil {
		return err
	}
	for members.More() {
		key, err := members.Token()
		if err != nil {
			return err
		}
		var member json.RawMessage
		if err := members.Decode(&member); err != nil {
			return err
		}
		if err := r.add(fmt.Sprint(key), member); err != nil {
			return err
		}
	}
	return nil
}

func (r *Record) add(name string, value json.RawMessage) error {
	cell := Cell{Text: string(value), Nested: value[0] == '[' || value[0] == '{'}
	switch value[0] {
	case 'n':
		cell.Text = ""
	case '"':
		if err := plainjson.Decode(value, &cell.Text); err != nil {
			return err
		}
	}
	r.names = append(r.names, name)
	r.cells = append(r.cells, cell)
	return nil
}
