package ops

import (
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Tokenize cuts each string into tokens, along a new last axis.
type Tokenize struct {
	// Pattern matches a token. Without it, each of Separators cuts in turn.
	Pattern    *regexp.Regexp
	Separators []*regexp.Regexp
	Shortest   int  // characters
	Mark       bool // the start and the end, with tokens of STX and ETX
	Padding    string
}

func (Tokenize) sizing() {}

func (Tokenize) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	r.Declare(needType(r.In[0], tensor.String))
	if r.Ranked() {
		r.Shape(0, slices.Concat(r.Dims(0), graph.Unknowns(1)))
	}
}

func (o Tokenize) Run(c *Call) {
	rows := make([][]string, c.In[0].Size())
	size := 0
	for i, text := range c.In[0].Strings {
		graph.Check(c.Context.Err())
		if !utf8.ValidString(text) {
			graph.Failf("string %d is not UTF-8", i)
		}
		rows[i] = o.tokens(text)
		c.spend(&size, cap(rows[i])*stringSize)
	}
	storeRagged(c, rows, o.Padding)
}

func (o Tokenize) tokens(text string) []string {
	tokens := []string{text}
	if o.Pattern != nil {
		tokens = o.Pattern.FindAllString(text, -1)
	}
	for _, separator := range o.Separators {
		var pieces []string
		for _, token := range tokens {
			pieces = append(pieces, separator.Split(token, -1)...)
		}
		tokens = pieces
	}
	isShort := func(token string) bool { return utf8.RuneCountInString(token) < max(o.Shortest, 1) }
	tokens = slices.DeleteFunc(tokens, isShort)
	if o.Mark {
		return slices.Concat([]string{"\x02"}, tokens, []string{"\x03"})
	}
	return tokens
}
