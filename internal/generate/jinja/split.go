package jinja

import (
	"slices"
	"strings"
	"unicode/utf8"
)

func splitMethod(from side) builtin {
	return func(r *renderer, subject any, args arguments) any {
		values := args.bind(optional("sep", nil), optional("maxsplit", int64(-1)))
		var parts []any
		if values[0] == nil {
			parts = r.splitAtSpace(subject.(str), wantCount(values[1]), from)
		} else {
			parts = r.splitAt(subject.(str), wantSeparator(values[0]), wantCount(values[1]), from)
		}
		if from == rightSide {
			slices.Reverse(parts)
		}
		return newList(parts)
	}
}

func wantSeparator(v any) string {
	separator := wantStr(v).text
	if separator == "" {
		fail("the separator is empty")
	}
	return separator
}

// cutAround returns what is on the given side of some bytes, and what is on the other.
func cutAround(s str, start, end int, from side) (near, far str) {
	if from == leftSide {
		return s.cut(0, start), s.from(end)
	}
	return s.from(end), s.cut(0, start)
}

// splitAt returns the parts in the order in which it finds them. A negative limit is none.
func (r *renderer) splitAt(s str, separator string, limit int, from side) []any {
	r.search(s.text, separator)
	var parts []any
	for len(parts) != limit {
		at := indexFrom(from, s.text, separator)
		if at < 0 {
			break
		}
		part, rest := cutAround(s, at, at+len(separator), from)
		parts = r.appendItem(parts, part)
		s = rest
	}
	return r.appendItem(parts, s)
}

func (r *renderer) splitAtSpace(s str, limit int, from side) []any {
	r.decode(s.text)
	indexFunc := strings.IndexFunc
	if from == rightSide {
		indexFunc = strings.LastIndexFunc
	}
	var parts []any
	for {
		s = r.strip(s, nil, from)
		if s.text == "" {
			return parts
		}
		at := indexFunc(s.text, isSpace)
		if at < 0 || len(parts) == limit {
			return r.appendItem(parts, s)
		}
		_, size := utf8.DecodeRuneInString(s.text[at:])
		part, rest := cutAround(s, at, at+size, from)
		parts = r.appendItem(parts, part)
		s = rest
	}
}

func partitionMethod(from side) builtin {
	return func(r *renderer, subject any, args arguments) any {
		s := subject.(str)
		separator := wantSeparator(args.bindInOrder(required("sep"))[0])
		r.search(s.text, separator)
		start := indexFrom(from, s.text, separator)
		end := start + len(separator)
		switch {
		case start < 0 && from == leftSide:
			start, end = len(s.text), len(s.text)
		case start < 0:
			start, end = 0, 0
		}
		// The middle is cut from the subject too, so that it does not gain the argument's trust.
		return r.newTuple(s.cut(0, start), s.cut(start, end), s.from(end))
	}
}

func splitlinesMethod(r *renderer, subject any, args arguments) any {
	keepEnds := wantInt(args.bind(optional("keepends", false))[0]) != 0
	var lines []any
	for rest := subject.(str); rest.text != ""; {
		end, next := r.endOfLine(rest.text)
		if keepEnds {
			end = next
		}
		lines = r.appendItem(lines, rest.cut(0, end))
		rest = rest.from(next)
	}
	return newList(lines)
}

// endOfLine returns where the first line ends, and where the next starts.
func (r *renderer) endOfLine(text string) (end, next int) {
	end = strings.IndexFunc(text, isLineBreak)
	if end < 0 {
		end = len(text)
	}
	r.decode(text[:end])
	if strings.HasPrefix(text[end:], "\r\n") {
		return end, end + 2
	}
	_, size := utf8.DecodeRuneInString(text[end:])
	return end, end + size
}

func isLineBreak(c rune) bool {
	switch c {
	case '\n', '\v', '\f', '\r', 0x1c, 0x1d, 0x1e, 0x85, 0x2028, 0x2029:
		return true
	}
	return false
}
