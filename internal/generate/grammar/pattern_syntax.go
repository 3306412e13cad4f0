package grammar

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// A translator rewrites a pattern of ECMA-262 in the syntax of package regexp. That has no
// lookaheads, so they become named groups, and all other groups lose their captures.
type translator struct {
	rest                       string
	out                        strings.Builder
	ignoresCase, dotMatchesAll bool
	work                       *budget
}

const (
	positiveLookahead = "ahead"
	negativeLookahead = "notAhead"
)

// These are what ECMA-262 means by \s, \S and the dot.
const (
	spaces = `\t-\r \x{A0}\x{1680}\x{2000}-\x{200A}\x{2028}\x{2029}\x{202F}\x{205F}\x{3000}\x{FEFF}`

	nonSpaces = `\x00-\x08\x0E-\x1F!-\x{9F}\x{A1}-\x{167F}\x{1681}-\x{1FFF}\x{200B}-\x{2027}\x{202A}-\x{202E}` +
		`\x{2030}-\x{205E}\x{2060}-\x{2FFF}\x{3001}-\x{FEFE}\x{FF00}-\x{10FFFF}`

	dot = `[^\n\r\x{2028}\x{2029}]`
)

var (
	leadingFlags = regexp.MustCompile(`^\(\?([ims]+)\)`)
	groupName    = regexp.MustCompile(`^\?P?<[\pL_$][\pL\pN_$]*>`)
	posixClass   = regexp.MustCompile(`^\[:\^?[a-z]+:\]`)
	propertyName = regexp.MustCompile(`^\{(?:(?:Script|sc|General_Category|gc)=)?([\w=]+)\}|^([A-Z])`)
	hexByte      = regexp.MustCompile(`^([0-9a-fA-F]{2})`)
	hexUnit      = regexp.MustCompile(`^([0-9a-fA-F]{4})|^\{([0-9a-fA-F]{1,6})\}`)
	lowSurrogate = regexp.MustCompile(`^\\u([dD][c-fC-F][0-9a-fA-F]{2})`)
	controlName  = regexp.MustCompile(`^([a-zA-Z])`)
)

func translatePattern(pattern string, work *budget) string {
	work.spend(4 * len(pattern))
	t := &translator{rest: pattern, work: work}
	if flags, ok := t.take(leadingFlags); ok {
		t.out.WriteString("(?" + flags + ")")
		t.ignoresCase, t.dotMatchesAll = strings.Contains(flags, "i"), strings.Contains(flags, "s")
	}
	for t.rest != "" {
		switch r := t.nextCharacter(); {
		case r == '\\':
			t.out.WriteString(t.outerEscape())
		case r == '(':
			t.out.WriteString(t.groupOpening())
		case r == '[':
			t.out.WriteString(t.class())
		case r == '.' && !t.dotMatchesAll:
			t.out.WriteString(dot)
		default:
			t.out.WriteRune(r)
		}
	}
	return t.out.String()
}

func (t *translator) nextCharacter() rune {
	if t.rest == "" {
		refuse("the pattern is not valid: it ends within a class or an escape")
	}
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

func (t *translator) skip(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

// take reads what an expression matches, and returns what its groups captured.
func (t *translator) take(expression *regexp.Regexp) (captured string, ok bool) {
	match := expression.FindStringSubmatch(t.rest)
	if match == nil {
		return "", false
	}
	t.rest = t.rest[len(match[0]):]
	return strings.Join(match[1:], ""), true
}

func (t *translator) groupOpening() string {
	_, isNamed := t.take(groupName)
	switch {
	case isNamed, t.skip("?:"), !strings.HasPrefix(t.rest, "?"):
		return "(?:"
	case t.skip("?="):
		return "(?P<" + positiveLookahead + ">"
	case t.skip("?!"):
		return "(?P<" + negativeLookahead + ">"
	case t.skip("?i:"):
		t.ignoresCase = true
		return "(?i:"
	case t.skip("?<="), t.skip("?<!"):
		refuse("a lookbehind cannot be enforced")
	}
	refuse("the group that begins (%.3s cannot be enforced", t.rest)
	return ""
}

// outerEscape translates what follows a backslash outside a class.
func (t *translator) outerEscape() string {
	switch {
	case t.skip("b"):
		return `\b`
	case t.skip("B"):
		return `\B`
	case t.skip("A"):
		return `\A`
	case t.skip("z"), t.skip("Z"):
		return `\z`
	case t.skip("S"):
		return "[^" + spaces + "]"
	}
	set, r := t.escape()
	if set != "" {
		return "[" + set + "]"
	}
	return spellCharacter(r)
}

func spellCharacter(r rune) string { return fmt.Sprintf(`\x{%X}`, r) }

// escape reads what follows a backslash. That is either a set, as it is written within a class, or a character.
func (t *translator) escape() (set string, r rune) {
	r = t.nextCharacter()
	if i := strings.IndexRune("bfnrtv0", r); i >= 0 {
		if r == '0' && strings.IndexAny(t.rest, "0123456789") == 0 {
			refuse("an octal escape cannot be enforced")
		}
		return "", rune("\b\f\n\r\t\v\x00"[i])
	}
	switch r {
	case 'd', 'D', 'w', 'W':
		return `\` + string(r), 0
	case 's':
		return spaces, 0
	case 'S':
		t.spendOnRange(0, unicode.MaxRune)
		return nonSpaces, 0
	case 'p', 'P':
		const propertyCost = 4000 // for its table
		t.work.spend(propertyCost)
		return `\` + string(r) + "{" + t.argument(r, propertyName) + "}", 0
	case 'c':
		return "", rune(t.argument(r, controlName)[0] % 32)
	case 'x':
		return "", parseHex(t.argument(r, hexByte))
	case 'u':
		return "", t.unicodeEscape()
	case 'k', '1', '2', '3', '4', '5', '6', '7', '8', '9':
		refuse(`the backreference \%c cannot be enforced`, r)
	}
	if r != '_' && wordCharacters.has(r) { // other dialects give these meanings
		refuse(`the escape \%c cannot be enforced`, r)
	}
	return "", r
}

func (t *translator) argument(escape rune, form *regexp.Regexp) string {
	found, ok := t.take(form)
	if !ok {
		refuse(`the pattern is not valid: the escape \%c is malformed`, escape)
	}
	return found
}

func (t *translator) unicodeEscape() rune {
	r := parseHex(t.argument('u', hexUnit))
	if r < firstHighSurrogate || r > lastHighSurrogate {
		return r
	}
	low, isPair := t.take(lowSurrogate)
	if !isPair {
		return r
	}
	return utf16.DecodeRune(r, parseHex(low))
}

// parseHex takes up to six digits that have been checked.
func parseHex(digits string) rune {
	n, _ := strconv.ParseInt(digits, 16, 32)
	return rune(n)
}

// class translates what follows an opening bracket.
func (t *translator) class() string {
	switch {
	case t.skip("]"):
		return `[^\x00-\x{10FFFF}]`
	case t.skip("^]"):
		return `(?s:.)`
	}
	items := []string{"["}
	if t.skip("^") {
		items = append(items, "^")
	}
	for !t.skip("]") {
		items = append(items, t.classItem())
	}
	return strings.Join(items, "") + "]"
}

// classItem reads a character, a set or a range. A hyphen beside a set stands for itself.
func (t *translator) classItem() string {
	set, first := t.classAtom()
	if set != "" {
		return set
	}
	if strings.HasPrefix(t.rest, "-]") || !t.skip("-") {
		return spellCharacter(first)
	}
	set, last := t.classAtom()
	if set != "" {
		return spellCharacter(first) + `\-` + set
	}
	t.spendOnRange(first, last)
	return spellCharacter(first) + "-" + spellCharacter(last)
}

func (t *translator) classAtom() (set string, r rune) {
	if name := posixClass.FindString(t.rest); name != "" {
		refuse("the POSIX class %.20s is not part of ECMA-262: write out its ranges", name)
	}
	r = t.nextCharacter()
	if r == '\\' {
		return t.escape()
	}
	return "", r
}

// spendOnRange pays for the parser's folding of cases, which takes the characters one at a time.
func (t *translator) spendOnRange(first, last rune) {
	const lastWithCase = 0x1E943
	if t.ignoresCase {
		t.work.spend(int(max(min(last, lastWithCase)-first, 0)))
	}
}
