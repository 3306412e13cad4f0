// Package jinja renders chat templates as transformers does: Jinja 3.1 in its immutable sandbox, with trim_blocks,
// lstrip_blocks, loop controls, the generation tag, and transformers' own tojson, raise_exception and strftime_now.
// Values have Python's meanings, and what the package lacks is refused by name.
//
// Every string knows which of its bytes are the template's own, so that a message cannot pose as a special token.
// The template's text, its string literals and [Trusted] variables are trusted. All else is not: other variables,
// the keys of an [Object], and whatever printing a value adds, such as digits, quotes and brackets.
//
// A template and its variables may both be hostile, so all work and all memory are counted; see limits.go.
//
// Inside the package an error is a panic with a [failure], which Parse and Render turn into their result.
package jinja

import (
	"context"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/skiff/skiff/internal/base/memory"
)

// Template is a parsed template. It is safe for concurrent use.
type Template struct {
	root block
}

// Text is the result of rendering.
type Text struct {
	String    string
	Untrusted []Span // sorted, and neither overlapping nor touching
}

// Span is a range of bytes, without End.
type Span struct{ Start, End int }

// Trusted is a variable's value that counts as the template's own text, such as eos_token.
type Trusted string

// Object is a dict that keeps the order of its keys.
type Object []Member

// Member is one entry of an [Object].
type Member struct {
	Key   string
	Value any
}

var builtinsDefined sync.Once

// defineBuiltins runs on first use, and not in init, so that a program which parses no template links none of them.
func defineBuiltins() {
	defineFilters()
	defineTests()
	defineMethods()
	defineGlobals()
}

// Parse reads a template.
func Parse(source string) (_ *Template, err error) {
	builtinsDefined.Do(defineBuiltins)
	line := 0
	defer catch(&err, &line)
	if len(source) > maxSource {
		exceed("the template is longer than %d KiB", maxSource>>10)
	}
	if !utf8.ValidString(source) {
		fail("the template is not valid UTF-8")
	}
	tokens := tokenize(source, &line)
	return &Template{root: parse(tokens, &line)}, nil
}

// Render runs the template. A variable is nil, a bool, an integer, a float64, a string, a [Trusted], a []any, an
// [Object] or a [encoding/json.RawMessage]. Any other value is read from its JSON.
//
// The error is a [*Refusal] if the template called raise_exception, and matches [ErrLimit] if it passed a limit.
func (t *Template) Render(ctx context.Context, variables map[string]any) (Text, error) {
	r := &renderer{meter: meter{ctx: ctx}, now: time.Now()}
	return r.render(t, variables)
}

// renderer is the state of one rendering.
type renderer struct {
	meter
	variables map[string]any
	now       time.Time
	line      int // of what is running
}

func (r *renderer) render(t *Template, variables map[string]any) (_ Text, err error) {
	defer catch(&err, &r.line)
	defer func() { memory.AccountOf(r.ctx).Give(r.charged) }()
	r.checkContext()
	r.variables = r.importVariables(variables)
	r.allowStepsForVariables()
	out := r.newBuilder()
	r.runBlock(t.root, nil, out)
	result := out.str()
	return Text{String: result.text, Untrusted: r.untrustedSpans(result)}, nil
}

func (r *renderer) untrustedSpans(s str) []Span {
	count := strings.Count(s.marks, string([]byte{trusted, untrusted}))
	if strings.HasPrefix(s.marks, string(untrusted)) {
		count++
	}
	if count == 0 {
		return nil
	}
	r.allocate(count, slotSize)
	spans := make([]Span, 0, count)
	for start := 0; start < len(s.marks); {
		end := s.endOfRun(start)
		if s.marks[start] == untrusted {
			spans = append(spans, Span{start, end})
		}
		start = end
	}
	return spans
}
