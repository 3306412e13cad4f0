package jinja

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// side is the end of a string at which a method works.
type side int

const (
	leftSide side = 1 << iota
	rightSide
	bothSides = leftSide | rightSide
)

func strMethodBodies() map[string]builtin {
	return map[string]builtin{
		"strip":        stripMethod(bothSides),
		"lstrip":       stripMethod(leftSide),
		"rstrip":       stripMethod(rightSide),
		"removeprefix": removeMethod(leftSide),
		"removesuffix": removeMethod(rightSide),
		"startswith":   affixMethod(strings.HasPrefix),
		"endswith":     affixMethod(strings.HasSuffix),
		"find":         strFindMethod(leftSide),
		"rfind":        strFindMethod(rightSide),
		"index":        strIndexMethod(leftSide),
		"rindex":       strIndexMethod(rightSide),
		"count":        countMethod,
		"replace":      replaceMethod,
		"join":         joinMethod,
		"split":        splitMethod(leftSide),
		"rsplit":       splitMethod(rightSide),
		"partition":    partitionMethod(leftSide),
		"rpartition":   partitionMethod(rightSide),
		"splitlines":   splitlinesMethod,
		"ljust":        padMethod(rightSide),
		"rjust":        padMethod(leftSide),
		"center":       padMethod(bothSides),
		"zfill":        zfillMethod,
		"format":       formatMethod,
		"format_map":   formatMapMethod,

		"lower":      caseBuiltin(allLower),
		"upper":      caseBuiltin(allUpper),
		"casefold":   caseBuiltin(allFolded),
		"capitalize": caseBuiltin(capitalized),
		"title":      caseBuiltin(titled),
		"swapcase":   caseBuiltin(swapped),

		"islower":     textMethod(isLowerText),
		"isupper":     textMethod(isUpperText),
		"istitle":     textMethod(isTitleText),
		"isspace":     classMethod(isSpace, false),
		"isalpha":     classMethod(unicode.IsLetter, false),
		"isalnum":     classMethod(isAlphanumeric, false),
		"isdecimal":   classMethod(unicode.IsDigit, false),
		"isdigit":     classMethod(isPythonDigit, false),
		"isascii":     classMethod(func(c rune) bool { return c < utf8.RuneSelf }, true),
		"isprintable": classMethod(unicode.IsPrint, true),
	}
}

func stripMethod(from side) builtin {
	return func(r *renderer, subject any, args arguments) any {
		return r.strip(subject.(str), args.bindInOrder(optional("chars", nil))[0], from)
	}
}

// strip removes any of some characters, or white space if they are nil.
func (r *renderer) strip(s str, characters any, from side) str {
	isStripped := func(c rune) bool {
		r.step(1)
		return isSpace(c)
	}
	if characters != nil {
		set := wantStr(characters).text
		isStripped = func(c rune) bool {
			r.search(set, "")
			return strings.ContainsRune(set, c)
		}
	}
	if from&leftSide != 0 {
		s = s.from(len(s.text) - len(strings.TrimLeftFunc(s.text, isStripped)))
	}
	if from&rightSide != 0 {
		s = s.cut(0, len(strings.TrimRightFunc(s.text, isStripped)))
	}
	return s
}

func removeMethod(from side) builtin {
	return func(r *renderer, subject any, args arguments) any {
		s := subject.(str)
		affix := wantStr(args.bindInOrder(required("affix"))[0]).text
		r.scan(affix)
		if from == leftSide {
			return s.from(len(s.text) - len(strings.TrimPrefix(s.text, affix)))
		}
		return s.cut(0, len(strings.TrimSuffix(s.text, affix)))
	}
}

// window is the part of a string to which a method's arguments start and end limit it.
type window struct {
	text   string
	start  int  // in characters
	exists bool // false if it starts after its end, where not even an empty string is found
}

// bindWindow reads the arguments (sought, start, end).
func (r *renderer) bindWindow(s str, args arguments) (any, window) {
	values := args.bindInOrder(required("sub"), optional("start", nil), optional("end", nil))
	sought, start, end := values[0], values[1], values[2]
	if start == nil && end == nil {
		return sought, window{text: s.text, exists: true}
	}
	length := r.runeCount(s.text)
	within := sliceIndices(length, start, end, nil)
	startsTooLate := within.start > within.stop || start != nil && wantCount(start) > length
	part := r.cutRunes(s, int(within.start), int(within.stop))
	return sought, window{part.text, int(within.start), !startsTooLate}
}

func affixMethod(has func(text, affix string) bool) builtin {
	return func(r *renderer, subject any, args arguments) any {
		sought, w := r.bindWindow(subject.(str), args)
		affixes := []any{sought}
		if tuple, ok := sought.(*sequence); ok && tuple.kind == tupleKind {
			affixes = tuple.items
		}
		for _, affix := range affixes {
			text := wantStr(affix).text
			r.scan(text)
			if w.exists && has(w.text, text) {
				return true
			}
		}
		return false
	}
}

func indexFrom(from side, text, part string) int {
	if from == leftSide {
		return strings.Index(text, part)
	}
	return strings.LastIndex(text, part)
}

func strFindMethod(from side) builtin {
	return func(r *renderer, subject any, args arguments) any {
		sought, w := r.bindWindow(subject.(str), args)
		part := wantStr(sought).text
		r.search(w.text, part)
		at := indexFrom(from, w.text, part)
		if at < 0 || !w.exists {
			return int64(-1)
		}
		return int64(w.start + r.runeCount(w.text[:at]))
	}
}

func strIndexMethod(from side) builtin {
	find := strFindMethod(from)
	return func(r *renderer, subject any, args arguments) any {
		index := find(r, subject, args)
		if index == int64(-1) {
			fail("%s did not find the substring", args.callee)
		}
		return index
	}
}

func countMethod(r *renderer, subject any, args arguments) any {
	sought, w := r.bindWindow(subject.(str), args)
	part := wantStr(sought).text
	if !w.exists {
		return int64(0)
	}
	r.search(w.text, part)
	r.decode(w.text)
	return int64(strings.Count(w.text, part))
}

func replaceMethod(r *renderer, subject any, args arguments) any {
	values := args.bindInOrder(required("old"), required("new"), optional("count", int64(-1)))
	s, replacement := subject.(str), wantStr(values[1])
	if s.markup {
		replacement = r.escapeHTML(replacement)
	}
	return r.replace(s, wantStr(values[0]).text, replacement, wantCount(values[2]))
}

// replace replaces all matches if count is negative.
func (r *renderer) replace(s str, old string, replacement str, count int) str {
	r.search(s.text, old)
	if !strings.Contains(s.text, old) {
		return s
	}
	b := r.newBuilder()
	b.reserve(len(s.text))
	rest := s
	for done := 0; done != count; done++ {
		at := strings.Index(rest.text, old)
		if old == "" && done > 0 {
			// The empty string matches once between any two characters.
			if rest.text == "" {
				break
			}
			_, at = utf8.DecodeRuneInString(rest.text)
		}
		if at < 0 {
			break
		}
		b.write(rest.cut(0, at))
		b.write(replacement)
		rest = rest.from(at + len(old))
	}
	b.write(rest)
	return b.strLike(s)
}

func refuseMarkup(s str, operation string) {
	if s.markup {
		unsupported("%s on the result of the filter safe or escape", operation)
	}
}

func joinMethod(r *renderer, subject any, args arguments) any {
	items := args.bindInOrder(required("iterable"))[0]
	refuseMarkup(subject.(str), "join")
	return r.join(subject.(str), items, wantStr)
}

func (r *renderer) join(separator str, items any, convert func(any) str) str {
	b := r.newBuilder()
	isFirst := true
	for item := range r.iterate(items).all {
		if !isFirst {
			b.write(separator)
		}
		b.write(convert(item))
		isFirst = false
	}
	return b.str()
}

var space = markedStr(" ", trusted)

// padMethod makes a method that adds its padding on some side.
func padMethod(on side) builtin {
	return func(r *renderer, subject any, args arguments) any {
		values := args.bindInOrder(required("width"), optional("fillchar", space))
		s := subject.(str)
		width := wantCount(values[0])
		fill := wantStr(values[1])
		refuseMarkup(s, args.callee)
		if r.runeCount(fill.text) != 1 {
			fail("%s pads with exactly one character", args.callee)
		}
		missing := max(width-r.runeCount(s.text), 0)
		before := 0
		switch on {
		case leftSide:
			before = missing
		case bothSides:
			// An odd one out goes first if the width is odd.
			before = missing/2 + missing&width&1
		}
		b := r.newBuilder()
		b.writeRepeated(fill, before)
		b.write(s)
		b.writeRepeated(fill, missing-before)
		return b.str()
	}
}

func zfillMethod(r *renderer, subject any, args arguments) any {
	s := subject.(str)
	width := wantCount(args.bindInOrder(required("width"))[0])
	signLength := 0
	if strings.HasPrefix(s.text, "-") || strings.HasPrefix(s.text, "+") {
		signLength = 1
	}
	b := r.newBuilder()
	b.write(s.cut(0, signLength))
	b.writeRepeated(markedStr("0", untrusted), width-r.runeCount(s.text))
	b.write(s.from(signLength))
	return b.strLike(s)
}

func textMethod(holds func(string) bool) builtin {
	return func(r *renderer, subject any, args arguments) any {
		args.bind()
		text := subject.(str).text
		r.step(len(text))
		return holds(text)
	}
}

// classMethod makes a method that asks whether all characters are of some class.
func classMethod(inClass func(rune) bool, ifEmpty bool) builtin {
	return textMethod(func(text string) bool {
		if text == "" {
			return ifEmpty
		}
		return strings.TrimLeftFunc(text, inClass) == ""
	})
}

func isAlphanumeric(c rune) bool {
	return unicode.IsLetter(c) || unicode.IsNumber(c)
}

func isPythonDigit(c rune) bool {
	if unicode.Is(unicode.No, c) {
		// Some of these are digits, such as ², and some are not, such as ½. Go has no table that says which.
		unsupported("isdigit of the character %q", c)
	}
	return unicode.IsDigit(c)
}
