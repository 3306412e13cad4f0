package tokenizer

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// matchTimeout stops a file's pattern that backtracks without end.
const matchTimeout = 5 * time.Second

// pace stops patterns that stay within that on each of many matches or pieces of one text.
type pace struct {
	begun   time.Time
	allowed time.Duration
}

// newPace allows each byte about a hundred times what an ordinary pattern takes.
func newPace(bytes int) pace {
	return pace{time.Now(), matchTimeout + time.Duration(bytes)*10*time.Microsecond}
}

func (p pace) check() error {
	if time.Since(p.begun) > p.allowed {
		return fmt.Errorf("tokenizing took over %v: a pattern in the file is too slow on this text",
			p.allowed.Round(time.Second))
	}
	return nil
}

type patternSpec struct{ String, Regex *string }

// A pattern calls found with the byte range of each match, from left to right, until that fails.
type pattern func(text string, found func(start, end int) error) error

func newPattern(spec patternSpec) (pattern, error) {
	switch {
	case spec.String != nil && *spec.String != "":
		return literalPattern(*spec.String), nil
	case spec.Regex != nil:
		return regexPattern(*spec.Regex)
	}
	return nil, errors.New("it has no pattern")
}

func literalPattern(literal string) pattern {
	return func(text string, found func(start, end int) error) error {
		for at := 0; ; at += len(literal) {
			i := strings.Index(text[at:], literal)
			if i < 0 {
				return nil
			}
			at += i
			if err := found(at, at+len(literal)); err != nil {
				return err
			}
		}
	}
}

// runePattern matches single characters.
func runePattern(matches func(rune) bool) pattern {
	return func(text string, found func(start, end int) error) error {
		for at, r := range text {
			if !matches(r) {
				continue
			}
			if err := found(at, at+utf8.RuneLen(r)); err != nil {
				return err
			}
		}
		return nil
	}
}

// runLength counts the bytes of the characters that start text and belong.
func runLength(text string, belongs func(rune) bool) int {
	for at, r := range text {
		if !belongs(r) {
			return at
		}
	}
	return len(text)
}

func regexPattern(source string) (pattern, error) {
	if len(source) > maxTokenBytes {
		return nil, fmt.Errorf("the pattern is longer than %d bytes", maxTokenBytes)
	}
	if construct := foreignSyntax(source); construct != "" {
		return nil, fmt.Errorf("pattern %q: %s is %w", source, construct, errUnsupported)
	}
	re, err := regexp2.Compile(source, regexp2.Multiline)
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = matchTimeout
	return func(text string, found func(start, end int) error) error {
		pace := newPace(len(text))
		done := -1
		match, err := re.FindStringMatch(text)
		for match != nil {
			if start, length := match.ByteRange(); length > 0 || start != done {
				done = start + length
				if err := found(start, done); err != nil {
					return err
				}
			}
			if err := pace.check(); err != nil {
				return err
			}
			match, err = re.FindNextMatch(match)
		}
		if err != nil {
			return fmt.Errorf("pattern %q: %w", source, err)
		}
		return nil
	}, nil
}

// foreignSyntax names a construct of Oniguruma, for which files are written,
// that regexp2 would accept with another meaning.
func foreignSyntax(source string) string {
	inClass := false
	for i := 0; i < len(source); i++ {
		switch rest := source[i:]; {
		case rest[0] == '\\':
			i++
		case inClass && rest[0] == '[':
			return "a class inside a class"
		case inClass && strings.HasPrefix(rest, "&&"):
			return "an intersection of classes"
		case !inClass && strings.HasPrefix(rest, "(?m"):
			return "the flag m"
		case rest[0] == '[' || rest[0] == ']':
			inClass = rest[0] == '['
		}
	}
	return ""
}

// newReplacer builds a decoder's Replace step.
func newReplacer(spec *stepSpec) (rewrite, error) {
	find, err := newPattern(spec.Pattern)
	return replacing(find, spec.Content), err
}

func replacing(find pattern, content string) rewrite {
	return func(text string) (string, error) {
		var out strings.Builder
		done := 0
		err := find(text, func(start, end int) error {
			out.WriteString(text[done:start])
			out.WriteString(content)
			done = end
			return checkGrowth(len(text), out.Len())
		})
		return out.String() + text[done:], err
	}
}
