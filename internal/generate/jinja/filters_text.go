package jinja

import "strings"

func stringFilter(r *renderer, subject any, args arguments) any {
	args.bind()
	return r.toStr(subject)
}

// safeFilter is about HTML alone. It does not make text trusted.
func safeFilter(r *renderer, subject any, args arguments) any {
	args.bind()
	s := r.toStr(subject)
	s.markup = true
	return s
}

func escapeFilter(r *renderer, subject any, args arguments) any {
	args.bind()
	return r.escapeHTML(r.toStr(subject))
}

func forceescapeFilter(r *renderer, subject any, args arguments) any {
	args.bind()
	return r.escapeHTML(r.toPlainStr(subject))
}

func titleFilter(r *renderer, subject any, args arguments) any {
	args.bind()
	return r.changeCase(r.toPlainStr(subject), titledWords)
}

func trimFilter(r *renderer, subject any, args arguments) any {
	return r.strip(r.toStr(subject), args.bind(optional("chars", nil))[0], bothSides)
}

func replaceFilter(r *renderer, subject any, args arguments) any {
	values := args.bind(required("old"), required("new"), optional("count", nil))
	count := -1
	if values[2] != nil {
		count = wantCount(values[2])
	}
	return r.replace(r.toPlainStr(subject), r.toStr(values[0]).text, r.toStr(values[1]), count)
}

func formatFilter(r *renderer, subject any, args arguments) any {
	if len(args.keywords) == 0 {
		return r.percentFormat(r.toStr(subject), r.newTuple(args.positional...))
	}
	if len(args.positional) > 0 {
		fail("format takes arguments either with names or without")
	}
	return r.percentFormat(r.toStr(subject), r.keywordDict(args))
}

func centerFilter(r *renderer, subject any, args arguments) any {
	width := args.bind(optional("width", int64(80)))
	return padMethod(bothSides)(r, r.toStr(subject), arguments{callee: args.callee, positional: width})
}

// indentation takes a string, or a number of spaces.
func (r *renderer) indentation(width any, mark byte) str {
	if s, ok := width.(str); ok {
		return s
	}
	b := r.newBuilder()
	b.writeRepeated(markedStr(" ", mark), wantCount(width))
	return b.str()
}

func indentFilter(r *renderer, subject any, args arguments) any {
	values := args.bind(optional("width", int64(4)), optional("first", false), optional("blank", false))
	indentation := r.indentation(values[0], trusted)
	indentsFirst := isTrue(values[1])
	indentsBlank := isTrue(values[2])
	s := wantStr(subject)
	b := r.newBuilder()
	if indentsFirst {
		b.write(indentation)
	}
	for rest := s; ; {
		end, next := r.endOfLine(rest.text)
		b.write(rest.cut(0, end))
		// Jinja adds a newline before it splits the lines, which a last carriage return joins.
		if end == next || rest.text[end:] == "\r" {
			return b.strLike(s)
		}
		b.writeMarked("\n", rest.marks[end])
		rest = rest.from(next)
		if length, _ := r.endOfLine(rest.text); length > 0 || indentsBlank {
			b.write(indentation)
		}
	}
}

func truncateFilter(r *renderer, subject any, args arguments) any {
	values := args.bind(
		optional("length", int64(255)), optional("killwords", false),
		optional("end", markedStr("...", trusted)), optional("leeway", nil),
	)
	length := wantCount(values[0])
	cutsWords := isTrue(values[1])
	ellipsis := wantStr(values[2])
	leeway := 5
	if values[3] != nil {
		leeway = wantCount(values[3])
	}
	room := length - r.runeCount(ellipsis.text)
	if room < 0 || leeway < 0 {
		fail("truncate needs a length that holds its end, and a leeway of at least 0")
	}
	if r.length(subject) <= length+leeway {
		return subject
	}
	kept := r.cutRunes(wantStr(subject), 0, room)
	if at := strings.LastIndexByte(kept.text, ' '); at >= 0 && !cutsWords {
		kept = kept.cut(0, at)
	}
	return r.addStrs(kept, ellipsis)
}

func wordcountFilter(r *renderer, subject any, args arguments) any {
	args.bind()
	text := r.toStr(subject).text
	r.step(len(text))
	count := int64(0)
	for range strings.FieldsFuncSeq(text, func(c rune) bool { return c != '_' && !isAlphanumeric(c) }) {
		count++
	}
	return count
}
