package jinja

import (
	"regexp"
	"strings"
)

type tokenKind int

const (
	endOfSource tokenKind = iota
	dataToken             // text outside the tags
	printToken            // {{
	tagToken              // {%
	closeToken            // }} or %}
	nameToken
	stringToken // its text is decoded
	integerToken
	floatToken
	operatorToken
)

type token struct {
	kind tokenKind
	text string
	line int
}

const (
	spaces = `[\s\v\x1c-\x1f\x85\pZ]*` // see isSpace
	digits = `(\d+_)*\d+`
)

var (
	openPattern     = regexp.MustCompile(`\{[{%#][-+]?`)
	rawPattern      = regexp.MustCompile(`^` + spaces + `raw` + spaces + `(-%\}` + spaces + `|%\})`)
	endRawPattern   = regexp.MustCompile(`(\{%[-+]?)` + spaces + `endraw` + spaces + `([-+]?%\})`)
	namePattern     = regexp.MustCompile(`^[\pL\p{Nl}_][\pL\p{Nl}\p{Nd}\p{Mn}\p{Mc}\p{Pc}]*`)
	floatPattern    = regexp.MustCompile(`^` + digits + `((\.` + digits + `)?[eE][-+]?` + digits + `|\.` + digits + `)`)
	integerPattern  = regexp.MustCompile(`^(?i)(0b(_?[01])+|0o(_?[0-7])+|0x(_?[\da-f])+|[1-9](_?\d)*|0(_?0)*)`)
	stringPattern   = regexp.MustCompile(`^(?s)('([^'\\]|\\.)*'|"([^"\\]|\\.)*")`)
	operatorPattern = regexp.MustCompile(`^(\*\*|//|[=!<>]=|[-+*/%~\[\](){}<>=.:|,])`)

	newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

type lexer struct {
	source string
	at     int
	line   *int
	tokens []token
}

// tokenize cuts a template into tokens, and drops the comments and the white space that tags strip.
func tokenize(source string, line *int) []token {
	*line = 1
	source = strings.TrimSuffix(newlines.Replace(source), "\n")
	l := &lexer{source: source, line: line}
	for {
		found := openPattern.FindStringIndex(l.rest())
		if found == nil {
			break
		}
		opening := l.rest()[found[0]:found[1]]
		l.readData(found[0], opening)
		l.skip(len(opening))
		l.readTag(opening[:2])
	}
	l.emit(dataToken, l.rest())
	l.skip(len(l.rest()))
	l.emit(endOfSource, "")
	return l.tokens
}

func (l *lexer) rest() string {
	return l.source[l.at:]
}

func (l *lexer) skip(count int) {
	*l.line += strings.Count(l.rest()[:count], "\n")
	l.at += count
}

func (l *lexer) skipSpace() {
	trimmed := strings.TrimLeftFunc(l.rest(), isSpace)
	l.skip(len(l.rest()) - len(trimmed))
}

func (l *lexer) emit(kind tokenKind, text string) {
	if kind != dataToken || text != "" {
		l.tokens = append(l.tokens, token{kind, text, *l.line})
	}
}

// readData reads the text before a tag that starts with opening.
func (l *lexer) readData(length int, opening string) {
	text := l.rest()[:length]
	switch opening {
	case "{{-", "{%-", "{#-":
		text = strings.TrimRightFunc(text, isSpace)
	case "{%", "{#": // lstrip_blocks
		lastLine := strings.LastIndexByte(text, '\n') + 1
		startsLine := lastLine > 0 || l.at == 0 || l.source[l.at-1] == '\n'
		if startsLine && strings.TrimLeftFunc(text[lastLine:], isSpace) == "" {
			text = text[:lastLine]
		}
	}
	l.emit(dataToken, text)
	l.skip(length)
}

// skipClosing skips the end of a tag, and the white space that it strips.
func (l *lexer) skipClosing(closing string) {
	l.skip(len(closing))
	switch closing {
	case "-}}", "-%}", "-#}":
		l.skipSpace()
	case "%}", "#}": // trim_blocks
		if strings.HasPrefix(l.rest(), "\n") {
			l.skip(1)
		}
	}
}

func (l *lexer) readTag(opening string) {
	switch {
	case opening == "{#":
		l.skipComment()
	case opening == "{{":
		l.emit(printToken, opening)
		l.readCode("}}", "-}}")
	case rawPattern.MatchString(l.rest()):
		l.readRaw()
	default:
		l.emit(tagToken, opening)
		l.readCode("%}", "-%}", "+%}")
	}
}

func (l *lexer) skipComment() {
	comment, _, found := strings.Cut(l.rest(), "#}")
	if !found {
		fail("the comment has no end")
	}
	closing := "#}"
	if strings.HasSuffix(comment, "-") || strings.HasSuffix(comment, "+") {
		closing = comment[len(comment)-1:] + closing
		comment = comment[:len(comment)-1]
	}
	l.skip(len(comment))
	l.skipClosing(closing)
}

func (l *lexer) readRaw() {
	l.skip(len(rawPattern.FindString(l.rest())))
	found := endRawPattern.FindStringSubmatchIndex(l.rest())
	if found == nil {
		fail("the tag raw has no endraw")
	}
	opening := l.rest()[found[2]:found[3]]
	closing := l.rest()[found[4]:found[5]]
	l.readData(found[0], opening)
	l.skip(found[4] - found[0])
	l.skipClosing(closing)
}

// readCode reads up to one of closings that is outside all brackets.
func (l *lexer) readCode(closings ...string) {
	brackets := 0
	for {
		l.skipSpace()
		if l.rest() == "" {
			fail("the template ends before %s", closings[0])
		}
		for _, closing := range closings {
			if brackets == 0 && strings.HasPrefix(l.rest(), closing) {
				l.emit(closeToken, closings[0])
				l.skipClosing(closing)
				return
			}
		}
		kind, text := l.match()
		switch text {
		case "(", "[", "{":
			brackets++
		case ")", "]", "}":
			brackets--
		}
		if brackets < 0 {
			fail("%q closes nothing", text)
		}
		if kind == stringToken {
			l.emit(kind, unescape(text[1:len(text)-1]))
		} else {
			l.emit(kind, text)
		}
		l.skip(len(text))
	}
}

// match finds the token at which the rest starts.
func (l *lexer) match() (tokenKind, string) {
	kind, pattern := nameToken, namePattern
	switch first := l.rest()[0]; {
	case first == '\'' || first == '"':
		kind, pattern = stringToken, stringPattern
	case isDigit(first):
		kind, pattern = integerToken, integerPattern
		// In x.0.1, each number is an index.
		if l.source[l.at-1] != '.' && floatPattern.MatchString(l.rest()) {
			kind, pattern = floatToken, floatPattern
		}
	case operatorPattern.MatchString(l.rest()):
		kind, pattern = operatorToken, operatorPattern
	}
	text := pattern.FindString(l.rest())
	switch {
	case text == "" && kind == stringToken:
		fail("the string has no end")
	case text == "":
		fail("unexpected character %.1q", l.rest())
	case kind == integerToken && len(text) < len(l.rest()) && isDigit(l.rest()[len(text)]):
		fail("malformed number %.20q", l.rest())
	}
	return kind, text
}

func isDigit(c byte) bool {
	return '0' <= c && c <= '9'
}
