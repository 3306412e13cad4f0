package tokenizer

import (
	"slices"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// An origin is the bytes of the caller's text that a byte came from. While offsets are wanted, a text
// has one for each of its bytes, and every step that changes the text works out the new ones.
type origin struct{ start, end int32 }

// originsOf gives each byte the bounds of its character.
func originsOf(text string) []origin {
	origins := make([]origin, 0, len(text))
	for at, r := range text {
		size := utf8.RuneLen(r)
		origins = appendCopies(origins, origin{int32(at), int32(at + size)}, size)
	}
	return origins
}

func appendCopies(origins []origin, o origin, n int) []origin {
	for range n {
		origins = append(origins, o)
	}
	return origins
}

// originBefore is the origin of what is inserted at a position.
func originBefore(origins []origin, position int) origin {
	if position == 0 {
		return origin{origins[0].start, origins[0].start}
	}
	return origins[position-1]
}

// A tracer takes a text that is not empty with its origins, and returns those of what a step has made of it.
type tracer func(text string, origins []origin, result string) ([]origin, error)

// traceRunes is for a step that turns each character into some number of bytes.
func traceRunes(size func(rune) int) tracer {
	return func(text string, origins []origin, result string) ([]origin, error) {
		traced := make([]origin, 0, len(result))
		for at, r := range text {
			traced = appendCopies(traced, origins[at], size(r))
		}
		return traced, nil
	}
}

// tracePrefix is for a step that puts something before a text. That counts as part of the first character.
func tracePrefix(text string, origins []origin, result string) ([]origin, error) {
	return withPrefix(origins, len(result)-len(text)), nil
}

func withPrefix(origins []origin, size int) []origin {
	return slices.Concat(appendCopies(nil, origins[0], size), origins)
}

// traceMatches is for a step that replaces each match by size bytes, which come from the match's last character.
func traceMatches(find pattern, size int) tracer {
	return func(text string, origins []origin, result string) ([]origin, error) {
		traced := make([]origin, 0, len(result))
		done := 0
		err := find(text, func(start, end int) error {
			traced = append(traced, origins[done:start]...)
			traced = appendCopies(traced, originBefore(origins, end), size)
			done = end
			return nil
		})
		return append(traced, origins[done:]...), err
	}
}

// An edit is a character of a step's result. It has the origin of the first of the characters
// that it replaces, or if it replaces none, that of the one before.
type edit struct{ size, replaces int32 }

func traceEdits(text string, origins []origin, edits []edit) []origin {
	traced := make([]origin, 0, len(text))
	at := 0
	for _, e := range edits {
		from := originBefore(origins, at)
		if e.replaces > 0 && at < len(text) {
			from = origins[at]
		}
		traced = appendCopies(traced, from, int(e.size))
		for range e.replaces {
			_, size := utf8.DecodeRuneInString(text[at:])
			at += size
		}
	}
	return traced
}

// traceForm is for a normal form, and takes the form that only decomposes. The first part of each of the
// text's characters stands for it, so a character of the result replaces as many as it has such parts.
func traceForm(decomposed norm.Form) tracer {
	return func(text string, origins []origin, result string) ([]origin, error) {
		if result == text {
			return origins, nil
		}
		unused := decompose(decomposed, text)
		edits := make([]edit, 0, len(unused))
		for at, r := range result {
			size := utf8.RuneLen(r)
			e := edit{size: int32(size)}
			for _, wanted := range toForm(decomposed, result[at:at+size]) {
				if unused.take(wanted).leads {
					e.replaces++
				}
			}
			edits = append(edits, e)
		}
		return traceEdits(text, origins, edits), nil
	}
}

// A runePart is one of the characters that another decomposes into.
type runePart struct {
	r     rune
	leads bool
}

type runeParts []runePart

func decompose(form norm.Form, text string) runeParts {
	parts := make(runeParts, 0, len(text))
	for at, r := range text {
		for i, part := range toForm(form, text[at:at+utf8.RuneLen(r)]) {
			parts = append(parts, runePart{part, i == 0})
		}
	}
	return parts
}

// take removes and returns the first part that is r. It need not be the next, since normal forms sort marks.
func (p *runeParts) take(r rune) runePart {
	const reach = 64 // norm sorts no more than 30 marks together
	parts := *p
	at := slices.IndexFunc(parts[:min(len(parts), reach)], func(part runePart) bool { return part.r == r })
	if at < 0 {
		return runePart{}
	}
	taken := parts[at]
	copy(parts[1:], parts[:at])
	*p = parts[1:]
	return taken
}
