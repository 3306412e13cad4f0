package tokenizer

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A normalizer maps valid UTF-8 to valid UTF-8.
type normalizer func(string) (string, error)

var normalForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func newNormalizer(spec *stepSpec) (normalizer, error) {
	var step func(string) string
	switch spec.Type {
	case "Replace":
		return newReplacer(spec)
	case "Precompiled":
		return newCharsmap(spec.Charsmap)
	case "BertNormalizer":
		step = newBertNormalizer(spec)
	case "NFC", "NFD", "NFKC", "NFKD":
		form := normalForms[spec.Type]
		step = func(text string) string { return toForm(form, text) }
	case "Lowercase":
		step = lowercase
	case "StripAccents":
		step = func(text string) string { return without(text, isMark) }
	case "Strip":
		step = func(text string) string {
			if spec.StripLeft {
				text = strings.TrimLeftFunc(text, unicode.IsSpace)
			}
			if spec.StripRight {
				text = strings.TrimRightFunc(text, unicode.IsSpace)
			}
			return text
		}
	case "Prepend":
		step = func(text string) string { return spec.Prepend + text }
	default:
		return nil, errUnsupported
	}
	return func(text string) (string, error) { return step(text), nil }, nil
}

func (t *Tokenizer) normalize(text string) (_ string, err error) {
	size := len(text)
	for _, step := range t.normalizers {
		if text == "" {
			break
		}
		text, err = step(text)
		if err != nil {
			return "", err
		}
		if err := checkGrowth(size, len(text)); err != nil {
			return "", err
		}
	}
	return text, nil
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

func newBertNormalizer(spec *stepSpec) func(string) string {
	clean := orTrue(spec.CleanText)
	spaceHan := orTrue(spec.HandleChineseChars)
	lower := orTrue(spec.Lowercase)
	stripAccents := lower
	if spec.StripAccents != nil {
		stripAccents = *spec.StripAccents
	}
	return func(text string) string {
		out := make([]byte, 0, len(text))
		for _, r := range text {
			switch {
			case clean && (r == utf8.RuneError || isControl(r)):
			case clean && unicode.IsSpace(r):
				out = append(out, ' ')
			case spaceHan && isHan(r):
				out = append(out, ' ')
				out = utf8.AppendRune(out, r)
				out = append(out, ' ')
			default:
				out = utf8.AppendRune(out, r)
			}
		}
		text = string(out)
		if stripAccents {
			text = without(toForm(norm.NFD, text), isNonspacingMark)
		}
		if lower {
			text = lowercase(text)
		}
		return text
	}
}
