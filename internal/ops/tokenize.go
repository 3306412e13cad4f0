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
	if r.In[0].DType != tensor.String {
		graph.Failf("want strings, got %v", r.In[0])
	}
	r.Declare(tensor.String)
	r.Shape(0, slices.Concat(r.Dims(0), graph.Unknowns(1)))
}

func (o Tokenize) Run(c *Call) {
	rows, most := make([][]string, c.In[0].Size()), 0
	for i, text := range c.In[0].Strings {
		graph.Check(c.Context.Err())
		if !utf8.ValidString(text) {
			graph.Failf("string %d is not UTF-8", i)
		}
		rows[i] = o.tokens(text)
		most = max(most, len(rows[i]))
	}
	y := c.Allocate(0, slices.Concat(c.In[0].Dims, []int{most})...).Strings
	for i, row := range rows {
		for at := copy(y[i*most:], row); at < most; at++ {
			y[i*most+at] = o.Padding
		}
	}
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
	tokens = slices.DeleteFunc(tokens, func(token string) bool { return utf8.RuneCountInString(token) < max(o.Shortest, 1) })
	if o.Mark {
		return slices.Concat([]string{"\x02"}, tokens, []string{"\x03"})
	}
	return tokens
}
