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
	size       int
}

// Size returns about how many bytes a compiled grammar holds, erring on the high side.
// One that was joined from others counts as nothing.
func (g *Grammar) Size() int { return g.size }

// FromSchema returns the grammar of JSON that fits a JSON Schema, with no white space around it.
func FromSchema(schema []byte) (*Grammar, error) { return newCompiler().compileDocument(schema) }

// FromSchemaLeniently is [FromSchema], but passes over the keywords that it cannot enforce,
// and takes any "oneOf" for an "anyOf". A schema that is not valid, or is over a limit, is still an error.
func FromSchemaLeniently(schema []byte) (*Grammar, error) {
	c := newCompiler()
	c.isLenient = true
	return c.compileDocument(schema)
}

func (c *compiler) compileDocument(schema []byte) (_ *Grammar, err error) {
	root, err := readDocument(schema)
	if err != nil {
		return nil, err
	}
	defer catchRefusal(&err, c.budget)
	compiled := c.compileRoot(root)
	return &Grammar{rule: compiled, size: len(schema) + c.budget.bytesHeld()}, nil
}

// FromPattern returns the grammar of texts that match a regular expression from their start to their end.
func FromPattern(pattern string) (_ *Grammar, err error) {
	b := newBudget()
	defer catchRefusal(&err, b)
	matches := compilePattern(pattern, wholeText, b)
	if matches.isEmpty() {
		return nil, errors.New("no text matches it")
	}
	compiled := newText(matches, anyLength, unquoted, b)
	return &Grammar{rule: compiled, mayBeEmpty: matches.accepts[0], size: b.bytesHeld()}, nil
}

// FromChoices returns the grammar of a text that is one of some.
func FromChoices(choices []string) (_ *Grammar, err error) {
	defer catchRefusal(&err, newBudget())
	if len(choices) == 0 {
		return nil, errors.New("there must be at least one")
	}
	length := 0
	for _, choice := range choices {
		if !utf8.ValidString(choice) {
			refuse("%.40q is not UTF-8", choice)
		}
		length += len(choice)
	}
	if len(choices) > maxValues || length > maxSchemaBytes {
		refuse("they are over the limit of %d choices, or of %d bytes in all", maxValues, maxSchemaBytes)
	}
	const bytesPerChoice = 32
	size := length + bytesPerChoice*len(choices)
	return &Grammar{rule: newLiterals(choices...), mayBeEmpty: slices.Contains(choices, ""), size: size}, nil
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
