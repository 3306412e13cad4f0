package task

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/bounded"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/table"
)

// Example is one row for [Tune]. The fields that are set choose the job, which all rows must share.
type Example struct {
	// Text and Label teach a classifier.
	Text, Label string
	// Query and Positive, a text that it should find, teach an embedder. Negative, one that it should not,
	// may be empty.
	Query, Positive, Negative string
	// Messages teach a chat model the assistant's among them. Tools are those that it was offered.
	Messages []Message
	Tools    []Tool
	// Line, if it is not zero, names the row in errors and notes.
	Line int
}

// nameOf returns what to call one of some examples.
func nameOf(examples []Example, i int) string {
	if line := examples[i].Line; line > 0 {
		return fmt.Sprint("line ", line)
	}
	return fmt.Sprint("example ", i)
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// job returns the one that the example is for.
func (e Example) job() (format.Job, error) {
	classifies, embeds := e.Text+e.Label != "", e.Query+e.Positive+e.Negative != ""
	answers := len(e.Messages)+len(e.Tools) > 0
	switch {
	case classifies && embeds || answers && (classifies || embeds):
		return 0, errors.New("it has the fields of two jobs")
	case classifies:
		return format.Classifying, cmp.Or(needText("text", e.Text), needText("label", e.Label))
	case embeds:
		return format.Embedding, cmp.Or(needText("query", e.Query), needText("positive", e.Positive), e.checkNegative())
	case answers:
		return format.Answering, checkAnswers(e.Messages)
	}
	return 0, errors.New("it is empty")
}

func needText(what, text string) error {
	if isBlank(text) {
		return fmt.Errorf("its %s is blank", what)
	}
	return nil
}

func (e Example) checkNegative() error {
	if e.Negative == e.Positive {
		return errors.New("its negative is the same as its positive")
	}
	return nil
}

// jobOf checks all the examples.
func jobOf(examples []Example) (job format.Job, err error) {
	if len(examples) < 2 {
		return 0, fmt.Errorf("want at least 2 rows to tune on, got %d", len(examples))
	}
	for i, e := range examples {
		own, err := e.job()
		if err == nil && i > 0 && own != job {
			err = fmt.Errorf("it is for another job than %s", nameOf(examples, 0))
		}
		if err != nil {
			return 0, fmt.Errorf("%s: %w", nameOf(examples, i), err)
		}
		job = own
	}
	return job, nil
}

// A layout is the columns of one kind of file. Each has a role, which is its usual name.
type layout struct{ needed, optional []string }

func layouts() []layout {
	return []layout{
		{needed: []string{"text", "label"}},
		{needed: []string{"query", "positive"}, optional: []string{"negative"}},
		{needed: []string{"messages"}, optional: []string{"tools"}},
		{needed: []string{"prompt", "response"}, optional: []string{"system"}},
	}
}

const wantedColumns = "text and label; query and positive; prompt and response; or messages"

// namesFor returns what the column with some role may be called.
func namesFor(role string, chosen map[string]string) []string {
	if name, isChosen := chosen[role]; isChosen {
		return []string{name}
	}
	others := map[string][]string{"query": {"anchor"}, "response": {"completion"}}
	return append([]string{role}, others[role]...)
}

// maxExampleBytes bounds a file of examples, all of which are held in memory.
const maxExampleBytes = 1 << 30

// ReadExamples reads a CSV, TSV or JSON Lines file, whose name or else content tells which. Its columns are
//
//	text, label                                        for a classifier
//	query (or anchor), positive, perhaps negative      for an embedder
//	prompt, response (or completion), perhaps system   for a chat model
//	messages, perhaps tools                            for a chat model, in OpenAI's form
//
// Others are ignored. For columns with other names, give those by their roles, as in {"text": "review"}.
func ReadExamples(r io.Reader, name string, columns map[string]string) ([]Example, error) {
	data, err := bounded.ReadAll(r, maxExampleBytes)
	if errors.Is(err, bounded.ErrTooLarge) {
		return nil, fmt.Errorf("it is past the limit of %d GiB", maxExampleBytes>>30)
	}
	if err != nil {
		return nil, err
	}
	rows, found, err := chooseLayout(data, name, columns)
	if err != nil {
		return nil, err
	}
	var examples []Example
	for record, err := range rows.Records() {
		if err != nil {
			return nil, err
		}
		example, err := exampleOf(record, found)
		if err != nil {
			return nil, err
		}
		examples = append(examples, example)
	}
	return examples, nil
}

// chooseLayout opens the table by the one layout that it has, and returns its columns by their roles.
func chooseLayout(data []byte, name string, chosen map[string]string) (*table.Table, map[string]string, error) {
	var rows *table.Table
	var found map[string]string
	var optional []string
	// The error is that of the layout which came nearest, with the most of its columns.
	var failure error
	var nearest layout
	var nearestFound map[string]string
	for _, l := range layouts() {
		if !l.has(slices.Collect(maps.Keys(chosen))) {
			continue
		}
		opened, columns, err := l.open(data, name, chosen)
		switch {
		case err != nil && (failure == nil || len(columns) > len(nearestFound)):
			failure, nearest, nearestFound = err, l, columns
		case err == nil && rows != nil:
			const advice = "it has the columns of two jobs, %q and %q: choose one, as with --column %s=%s"
			role := l.needed[0]
			return nil, nil, fmt.Errorf(advice, slices.Sorted(maps.Values(found)), slices.Sorted(maps.Values(columns)),
				role, columns[role])
		case err == nil:
			rows, found, optional = opened, columns, l.optional
		}
	}
	switch {
	case rows != nil:
		for _, role := range optional { // JSON may have one only far down the file
			found[role] = cmp.Or(found[role], role)
		}
		return rows, found, nil
	case failure == nil:
		roles := slices.Sorted(maps.Keys(chosen))
		return nil, nil, fmt.Errorf("no job has the columns %q: want %s", roles, wantedColumns)
	case errors.Is(failure, table.ErrNoColumn):
		const advice = "%w. Want %s; or say which is which, as with --column %s=NAME"
		return nil, nil, fmt.Errorf(advice, failure, wantedColumns, nearest.firstLacking(nearestFound))
	}
	return nil, nil, failure
}

func (l layout) roles() []string { return slices.Concat(l.needed, l.optional) }

func (l layout) has(roles []string) bool {
	isForeign := func(role string) bool { return !slices.Contains(l.roles(), role) }
	return !slices.ContainsFunc(roles, isForeign)
}

// firstLacking returns the first role that has no column.
func (l layout) firstLacking(found map[string]string) string {
	roles := l.roles()
	at := slices.IndexFunc(roles, func(role string) bool { return found[role] == "" })
	return roles[max(at, 0)]
}

// findHeader opens the table at a row with any of the layout's columns, so that an error can name one that it lacks.
func (l layout) findHeader(data []byte, file string, chosen map[string]string) (_ *table.Table, first error) {
	for _, role := range l.roles() {
		for _, name := range namesFor(role, chosen) {
			rows, err := table.Open(bytes.NewReader(data), file, name)
			if err == nil {
				return rows, nil
			}
			first = cmp.Or(first, err)
		}
	}
	return nil, first
}

// open returns the columns that it has found, even with an error.
func (l layout) open(data []byte, file string, chosen map[string]string) (*table.Table, map[string]string, error) {
	rows, err := l.findHeader(data, file, chosen)
	if err != nil {
		return nil, nil, err
	}
	if len(rows.Columns) == 0 {
		return nil, nil, errors.New("it has no rows")
	}
	found := map[string]string{}
	var failure error
	for _, role := range l.roles() {
		column, err := findColumn(rows, namesFor(role, chosen))
		if err == nil {
			found[role] = column
		} else if chosen[role] != "" || slices.Contains(l.needed, role) {
			failure = cmp.Or(failure, err)
		}
	}
	if failure != nil {
		return nil, found, failure
	}
	return rows, found, nil
}

func findColumn(rows *table.Table, names []string) (_ string, first error) {
	for _, name := range names {
		column, err := rows.Column(name)
		if err == nil {
			return column, nil
		}
		first = cmp.Or(first, err)
	}
	return "", first
}

func exampleOf(record table.Record, columns map[string]string) (Example, error) {
	cells := map[string]string{}
	for _, role := range slices.Sorted(maps.Keys(columns)) {
		isOptional := slices.ContainsFunc(layouts(), func(l layout) bool { return slices.Contains(l.optional, role) })
		if isOptional && !record.Has(columns[role]) {
			continue
		}
		cell, err := record.Cell(columns[role])
		if err != nil {
			return Example{}, err
		}
		if cell.Nested && role != "messages" && role != "tools" {
			_, err := record.Text(columns[role])
			return Example{}, err
		}
		if isBlank(cell.Text) && !isOptional {
			return Example{}, fmt.Errorf("line %d: its %s is blank", record.Line, role)
		}
		cells[role] = cell.Text
	}
	e := Example{
		Text: cells["text"], Label: strings.TrimSpace(cells["label"]),
		Query: cells["query"], Positive: cells["positive"], Negative: cells["negative"], Line: record.Line,
	}
	if err := e.readConversation(cells); err != nil {
		return Example{}, fmt.Errorf("line %d: %w", record.Line, err)
	}
	return e, nil
}
