package jinja

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

type letterCase int

const (
	lowerCase letterCase = iota
	upperCase
	titleCase
	foldedCase
)

// caseRule picks the case of a character. At the start of the text, previous is -1.
type caseRule func(previous, c rune) letterCase

func allLower(_, _ rune) letterCase  { return lowerCase }
func allUpper(_, _ rune) letterCase  { return upperCase }
func allFolded(_, _ rune) letterCase { return foldedCase }

func capitalized(previous, _ rune) letterCase {
	if previous < 0 {
		return titleCase
	}
	return lowerCase
}

// titled is the rule of the method title.
func titled(previous, _ rune) letterCase {
	if isCased(previous) {
		return lowerCase
	}
	return titleCase
}

// titledWords is the rule of the filter title, which unlike the method leaves "it's" as one word.
func titledWords(previous, _ rune) letterCase {
	if previous < 0 || isSpace(previous) || strings.ContainsRune("-({[<", previous) {
		return upperCase
	}
	return lowerCase
}

func swapped(_, c rune) letterCase {
	switch {
	case isUpper(c):
		return lowerCase
	case isLower(c):
		return upperCase
	}
	return titleCase
}

// caseBuiltin makes a method or a filter.
func caseBuiltin(rule caseRule) builtin {
	return func(r *renderer, subject any, args arguments) any {
		args.bind()
		return r.changeCase(r.toStr(subject), rule)
	}
}

// changeCase goes by characters, so that each keeps its mark even if its length changes.
func (r *renderer) changeCase(s str, rule caseRule) str {
	r.step(len(s.text))
	b := r.newBuilder()
	b.reserve(len(s.text))
	previous := rune(-1)
	for at, c := range s.text {
		want := rule(previous, c)
		if c == 'Σ' && want == lowerCase && r.endsWord(s.text, at) {
			b.writeMarked("ς", s.marks[at])
		} else {
			b.writeMarked(r.inCase(s.text[at:at+utf8.RuneLen(c)], c, want), s.marks[at])
		}
		previous = c
	}
	return b.strLike(s)
}

// inCase maps the character c, whose text is given too.
func (r *renderer) inCase(text string, c rune, want letterCase) string {
	switch {
	case c < utf8.RuneSelf && (want == upperCase || want == titleCase):
		return strings.ToUpper(text)
	case c < utf8.RuneSelf:
		return strings.ToLower(text)
	case !isCased(c):
		r.step(2)
		return text
	}
	r.step(12)
	switch want {
	case upperCase:
		return cases.Upper(language.Und).String(text)
	case titleCase:
		return cases.Title(language.Und).String(text)
	case foldedCase:
		if unicode.Is(unicode.Cherokee, c) {
			// Unicode folds this script to its capitals, which package cases gets wrong.
			return strings.ToUpper(text)
		}
		return cases.Fold().String(text)
	}
	return cases.Lower(language.Und).String(text)
}

// endsWord is Unicode's condition Final_Sigma, for the sigma at some byte.
func (r *renderer) endsWord(text string, at int) bool {
	const midWord = "'.:\u00b7\u0387\u055f\u05f4\u2018\u2019\u2024\u2027\ufe13\ufe52\ufe55\uff07\uff0e\uff1a"
	isIgnored := func(c rune) bool {
		r.step(4)
		return unicode.In(c, unicode.Mn, unicode.Me, unicode.Cf, unicode.Lm, unicode.Sk) ||
			strings.ContainsRune(midWord, c)
	}
	before, _ := utf8.DecodeLastRuneInString(strings.TrimRightFunc(text[:at], isIgnored))
	after, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text[at+len("Σ"):], isIgnored))
	return isCased(before) && !isCased(after)
}

func isLower(c rune) bool {
	return unicode.IsLower(c) || c >= utf8.RuneSelf && unicode.Is(unicode.Other_Lowercase, c)
}

func isUpper(c rune) bool {
	return unicode.IsUpper(c) || c >= utf8.RuneSelf && unicode.Is(unicode.Other_Uppercase, c)
}

func isCased(c rune) bool {
	return isLower(c) || isUpper(c) || unicode.IsTitle(c)
}

func isLowerText(text string) bool {
	return hasOnlyCase(text, isLower)
}

func isUpperText(text string) bool {
	return hasOnlyCase(text, isUpper)
}

func hasOnlyCase(text string, hasCase func(rune) bool) bool {
	hasOther := strings.ContainsFunc(text, func(c rune) bool { return isCased(c) && !hasCase(c) })
	return !hasOther && strings.ContainsFunc(text, hasCase)
}

func isTitleText(text string) bool {
	inWord := false
	for _, c := range text {
		if isCased(c) && isLower(c) != inWord {
			return false
		}
		inWord = isCased(c)
	}
	return strings.ContainsFunc(text, isCased)
}
