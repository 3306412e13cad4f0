package grammar

import (
	"errors"
	"slices"
	"unicode/utf8"
)

// A Grammar is a set of texts. It is immutable, and safe for any number of goroutines.
type Grammar struct {
	rule       rule // nil if no text fits
	mayBeEmpty bool
}

// FromSchema returns the grammar of JSON that fits a JSON Schema, with no white space around it.
func FromSchema(schema []byte) (_ *Grammar, err error) {
	root, err := readDocument(schema)
	if err != nil {
		return nil, err
	}
	c := newCompiler()
	defer catchRefusal(&err, c.budget)
	return &Grammar{rule: c.compileRoot(root)}, nil
}

// FromPattern returns the grammar of texts that match a regular expression from their start to their end.
func FromPattern(pattern string) (_ *Grammar, err error) {
	b := newBudget()
	defer catchRefusal(&err, b)
	matches := compilePattern(pattern, wholeText, b)
	if matches.isEmpty() {
		return nil, errors.New("no text matches it")
	}
	return &Grammar{rule: newText(matches, anyLength, unquoted, b), mayBeEmpty: matches.accepts[0]}, nil
}

// FromChoices returns the grammar of a text that is one of some.
func FromChoices(choices []string) (_ *Grammar, err error) {
	defer catchRefusal(&err, newBudget())
	if len(choices) == 0 {
		return nil, errors.New("there must be at least one")
	}
	size := 0
	for _, choice := range choices {
		if !utf8.ValidString(choice) {
			refuse("%.40q is not UTF-8", choice)
		}
		size += len(choice)
	}
	if len(choices) > maxValues || size > maxSchemaBytes {
		refuse("they are over the limit of %d choices, or of %d bytes in all", maxValues, maxSchemaBytes)
	}
	return &Grammar{rule: newLiterals(choices...), mayBeEmpty: slices.Contains(choices, "")}, nil
}

// Literal returns the grammar of one text, which may be empty.
func Literal(text string) *Grammar {
	return &Grammar{rule: newLiterals(text), mayBeEmpty: text == ""}
}

// Sequence returns the grammar of a text of each part in turn.
func Sequence(parts ...*Grammar) *Grammar {
	all, mayBeEmpty := &sequence{}, true
	for _, part := range parts {
		if part.rule == nil {
			return &Grammar{}
		}
		all.parts = append(all.parts, part.rule)
		mayBeEmpty = mayBeEmpty && part.mayBeEmpty
	}
	return &Grammar{rule: all, mayBeEmpty: mayBeEmpty}
}

// OneOf returns the grammar of the texts of any of the parts. With no parts, no text fits.
func OneOf(parts ...*Grammar) *Grammar {
	either, mayBeEmpty := &choice{}, false
	for _, part := range parts {
		if part.rule != nil {
			either.options = append(either.options, part.rule)
			mayBeEmpty = mayBeEmpty || part.mayBeEmpty
		}
	}
	if len(either.options) == 0 {
		return &Grammar{}
	}
	return &Grammar{rule: either, mayBeEmpty: mayBeEmpty}
}

// Repeat returns the grammar of least to most texts of g in turn. A most of -1 sets no limit.
func Repeat(g *Grammar, least, most int) *Grammar {
	if most < 0 || most > unlimited {
		most = unlimited
	}
	switch {
	case least > most, g.rule == nil && least > 0:
		return &Grammar{}
	case g.rule == nil:
		return Literal("")
	case g.mayBeEmpty, least < 0:
		least = 0
	}
	return &Grammar{rule: &repetition{g.rule, span{int32(least), int32(most)}}, mayBeEmpty: least == 0}
}
