package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A piece is a stretch of text on its way to the model.
type piece struct {
	text    string
	first   bool     // it starts the whole text
	origins []origin // nil unless offsets are wanted
}

func (p piece) slice(start, end int) piece {
	part := piece{text: p.text[start:end], first: p.first && start == 0}
	if p.origins != nil {
		part.origins = p.origins[start:end]
	}
	return part
}

func (p piece) prepend(prefix string) piece {
	p.text = prefix + p.text
	if p.origins != nil {
		p.origins = withPrefix(p.origins, len(prefix))
	}
	return p
}

// A sink takes the pieces of a text in order. Its error ends the work.
type sink func(piece) error

// A preTokenizer emits the parts of p, none of them empty.
type preTokenizer func(p piece, emit sink) error

func newPreTokenizers(root *stepSpec) ([]preTokenizer, error) {
	seen := map[string]bool{}
	return buildStage("pre_tokenizer", root, func(spec *stepSpec) (preTokenizer, error) {
		// These two lengthen the text, and a chain of them would do so exponentially.
		if seen[spec.Type] && (spec.Type == "ByteLevel" || spec.Type == "Metaspace") {
			return nil, fmt.Errorf("more than one is %w", errUnsupported)
		}
		seen[spec.Type] = true
		return newPreTokenizer(spec)
	})
}

func newPreTokenizer(spec *stepSpec) (preTokenizer, error) {
	switch spec.Type {
	case "BertPreTokenizer":
		return wordSplitter(bertWordLength), nil
	case "Whitespace":
		return wordSplitter(wordOrSymbolsLength), nil
	case "WhitespaceSplit":
		return splitter(runePattern(unicode.IsSpace), removed, false), nil
	case "CharDelimiterSplit":
		return splitter(literalPattern(spec.Delimiter), removed, false), checkOneRune("delimiter", spec.Delimiter)
	case "Digits":
		if spec.IndividualDigits {
			return splitter(runePattern(unicode.IsNumber), isolated, false), nil
		}
		return splitter(runePattern(unicode.IsNumber), contiguous, false), nil
	case "Punctuation":
		how, err := parseBehavior(cmp.Or(spec.Behavior, "Isolated"))
		return splitter(runePattern(isPunctuation), how, false), err
	case "Split":
		how, behaviorErr := parseBehavior(spec.Behavior)
		find, patternErr := newPattern(spec.Pattern)
		return splitter(find, how, spec.Invert), errors.Join(behaviorErr, patternErr)
	case "Metaspace":
		return newMetaspace(spec)
	case "ByteLevel":
		return newByteLevel(spec), nil
	}
	return nil, errUnsupported
}

func checkOneRune(name, value string) error {
	if utf8.RuneCountInString(value) != 1 {
		return fmt.Errorf("the %s %.40q is not one character", name, value)
	}
	return nil
}

// A behavior says what becomes of the matches at which a text is split.
type behavior int

const (
	removed behavior = iota
	isolated
	mergedWithPrevious
	mergedWithNext
	contiguous
)

func parseBehavior(name string) (behavior, error) {
	how, ok := map[string]behavior{
		"Removed": removed, "Isolated": isolated, "Contiguous": contiguous,
		"MergedWithPrevious": mergedWithPrevious, "MergedWithNext": mergedWithNext,
	}[name]
	if !ok {
		return 0, fmt.Errorf("behavior %q is %w", name, errUnsupported)
	}
	return how, nil
}

// joins reports whether two neighbouring stretches, each a match or not, are one part.
func (b behavior) joins(left, right bool) bool {
	switch b {
	case mergedWithPrevious:
		return !left && right
	case mergedWithNext:
		return left && !right
	case contiguous:
		return left == right
	}
	return false
}

func splitter(find pattern, how behavior, invert bool) preTokenizer {
	return func(p piece, emit sink) error {
		start, end := 0, 0 // the part being gathered
		wasMatch := false  // its last stretch
		flush := func() error {
			part := p.slice(start, end)
			start = end
			if part.text == "" || how == removed && wasMatch {
				return nil
			}
			return emit(part)
		}
		extend := func(to int, isMatch bool) (err error) {
			if !how.joins(wasMatch, isMatch) {
				err = flush()
			}
			end = to
			wasMatch = isMatch
			return err
		}
		err := find(p.text, func(from, to int) error {
			if end < from {
				if err := extend(from, invert); err != nil {
					return err
				}
			}
			return extend(to, !invert)
		})
		if err == nil && end < len(p.text) {
			err = extend(len(p.text), invert)
		}
		if err != nil {
			return err
		}
		return flush()
	}
}

// wordSplitter drops white space, and has next measure each word.
func wordSplitter(next func(string) int) preTokenizer {
	return func(p piece, emit sink) error {
		for at := 0; ; {
			at += runLength(p.text[at:], unicode.IsSpace)
			if at == len(p.text) {
				return nil
			}
			end := at + next(p.text[at:])
			if err := emit(p.slice(at, end)); err != nil {
				return err
			}
			at = end
		}
	}
}

func bertWordLength(text string) int {
	_, first := utf8.DecodeRuneInString(text)
	inWord := func(r rune) bool { return !unicode.IsSpace(r) && !isPunctuation(r) }
	return max(first, runLength(text, inWord))
}

// wordOrSymbolsLength matches \w+|[^\w\s]+.
func wordOrSymbolsLength(text string) int {
	inSymbols := func(r rune) bool { return !unicode.IsSpace(r) && !isWordRune(r) }
	return max(runLength(text, isWordRune), runLength(text, inSymbols))
}

// prependScheme says which pieces Metaspace starts with its mark.
func prependScheme(spec *stepSpec) (string, error) {
	scheme := cmp.Or(spec.PrependScheme, "always")
	if scheme != "always" && scheme != "first" && scheme != "never" {
		return "", fmt.Errorf("prepend_scheme %q is %w", scheme, errUnsupported)
	}
	if !orTrue(spec.AddPrefixSpace) {
		scheme = "never"
	}
	return scheme, checkOneRune("replacement", spec.Replacement)
}

// newMetaspace writes spaces as SentencePiece does, with a visible mark.
func newMetaspace(spec *stepSpec) (preTokenizer, error) {
	scheme, err := prependScheme(spec)
	mark := spec.Replacement
	split := splitter(literalPattern(mark), mergedWithNext, false)
	trace := traceMatches(literalPattern(" "), len(mark))
	return func(p piece, emit sink) error {
		marked := strings.ReplaceAll(p.text, " ", mark)
		if p.origins != nil {
			p.origins, _ = trace(p.text, p.origins, marked) // a literal pattern cannot fail
		}
		p.text = marked
		prepends := scheme == "always" || scheme == "first" && p.first
		if prepends && !strings.HasPrefix(p.text, mark) {
			p = p.prepend(mark)
		}
		if !orTrue(spec.Split) {
			return emit(p)
		}
		return split(p, emit)
	}, err
}
