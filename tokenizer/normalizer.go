package tokenizer

import (
	"cmp"
	"errors"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/skiff/skiff/internal/base/generic"
)

// A normalizer maps valid UTF-8 to valid UTF-8. Tracing is apart, so that it costs nothing unless offsets are wanted.
type normalizer struct {
	apply rewrite
	trace tracer
}

type rewrite func(string) (string, error)

func infallible(step func(string) string, trace tracer) normalizer {
	return normalizer{func(text string) (string, error) { return step(text), nil }, trace}
}

var normalForms = map[string]normalizer{
	"NFC":  normalForm(norm.NFC, norm.NFD),
	"NFD":  normalForm(norm.NFD, norm.NFD),
	"NFKC": normalForm(norm.NFKC, norm.NFKD),
	"NFKD": normalForm(norm.NFKD, norm.NFKD),
}

func normalForm(form, decomposed norm.Form) normalizer {
	return infallible(func(text string) string { return toForm(form, text) }, traceForm(decomposed))
}

var lowercasing = infallible(lowercase, traceRunes(lowercaseSize))

func dropping(drop func(rune) bool) normalizer {
	size := func(r rune) int { return generic.Pick(drop(r), 0, utf8.RuneLen(r)) }
	return infallible(func(text string) string { return without(text, drop) }, traceRunes(size))
}

func newNormalizers(root *stepSpec) ([]normalizer, error) {
	groups, err := buildStage("normalizer", root, func(spec *stepSpec) ([]normalizer, error) {
		if spec.Type == "BertNormalizer" {
			return newBertNormalizers(spec), nil
		}
		step, err := newNormalizer(spec)
		return []normalizer{step}, err
	})
	return slices.Concat(groups...), err
}

func newNormalizer(spec *stepSpec) (normalizer, error) {
	switch spec.Type {
	case "Replace":
		find, err := newPattern(spec.Pattern)
		return normalizer{replacing(find, spec.Content), traceMatches(find, len(spec.Content))}, err
	case "Precompiled":
		return newCharsmap(spec.Charsmap)
	case "NFC", "NFD", "NFKC", "NFKD":
		return normalForms[spec.Type], nil
	case "Lowercase":
		return lowercasing, nil
	case "StripAccents":
		return dropping(isMark), nil
	case "Strip":
		return stripping(spec.StripLeft, spec.StripRight), nil
	case "Prepend":
		return infallible(func(text string) string { return spec.Prepend + text }, tracePrefix), nil
	}
	return normalizer{}, errUnsupported
}

func stripping(left, right bool) normalizer {
	start := func(text string) int {
		if left {
			return skipSpace(text, 0)
		}
		return 0
	}
	strip := func(text string) string {
		if right {
			text = trimEnd(text)
		}
		return text[start(text):]
	}
	return infallible(strip, func(text string, origins []origin, result string) ([]origin, error) {
		return origins[start(text):][:len(result)], nil
	})
}

func (t *Tokenizer) normalize(text string) (string, error) {
	p, err := t.normalizePiece(piece{text: text})
	return p.text, err
}

// normalizePiece takes the piece's origins along, if it has any.
func (t *Tokenizer) normalizePiece(p piece) (piece, error) {
	size := len(p.text)
	for _, step := range t.normalizers {
		if p.text == "" {
			break
		}
		result, err := step.apply(p.text)
		err = cmp.Or(err, checkGrowth(size, len(result)))
		if err == nil && p.origins != nil {
			p.origins, err = step.trace(p.text, p.origins, result)
		}
		if err != nil {
			return piece{}, err
		}
		p.text = result
	}
	return p, nil
}

// keepsFirstRune reports whether the normalised text still starts where the text did.
func (t *Tokenizer) keepsFirstRune(text string) bool {
	if len(t.normalizers) == 0 {
		return true
	}
	r, _ := utf8.DecodeRuneInString(text)
	with, _ := t.normalize(string(r) + "a")
	alone, _ := t.normalize("a")
	return with != alone
}

// checkGrowth stops a chain of replacements from filling memory. NFKC grows a text 11-fold at most.
func checkGrowth(before, after int) error {
	if int64(after) > 12*int64(before)+maxTokenBytes {
		return errors.New("the tokenizer's replacements make the text more than 12 times as long")
	}
	return nil
}

func newBertNormalizers(spec *stepSpec) []normalizer {
	cleaner := bertCleaner{clean: orTrue(spec.CleanText), spaceHan: orTrue(spec.HandleChineseChars)}
	steps := []normalizer{infallible(cleaner.apply, traceRunes(cleaner.size))}
	lower := orTrue(spec.Lowercase)
	if stripAccents := *cmp.Or(spec.StripAccents, &lower); stripAccents {
		steps = append(steps, normalForms["NFD"], dropping(isNonspacingMark))
	}
	if lower {
		steps = append(steps, lowercasing)
	}
	return steps
}

// A bertCleaner drops control characters, makes all white space plain, and puts spaces around Han characters.
type bertCleaner struct{ clean, spaceHan bool }

func (c bertCleaner) apply(text string) string {
	return string(c.appendClean(make([]byte, 0, len(text)), text))
}

func (c bertCleaner) size(r rune) int {
	var buffer [utf8.UTFMax + 2]byte
	return len(c.appendClean(buffer[:0], string(r)))
}

func (c bertCleaner) appendClean(out []byte, text string) []byte {
	for _, r := range text {
		switch {
		case c.clean && (r == utf8.RuneError || isControl(r)):
		case c.clean && unicode.IsSpace(r):
			out = append(out, ' ')
		case c.spaceHan && isHan(r):
			out = append(out, ' ')
			out = utf8.AppendRune(out, r)
			out = append(out, ' ')
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}
