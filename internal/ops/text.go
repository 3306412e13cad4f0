package ops

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unsafe"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// JoinText appends each string of its second input to one of its first, with
// broadcasting.
type JoinText struct{}

func (JoinText) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	r.SameDType(0)
	r.Declare(needType(r.In[0], tensor.String))
	broadcastAll(r)
}

func (JoinText) Run(c *Call) {
	y, suffixes := c.Out[0].Strings, make([]string, c.Out[0].Size())
	for i, side := range [][]string{y, suffixes} {
		region := BroadcastRegion(c.In[i].Dims, c.Out[0].Dims)
		copyRegion(&region, side, c.In[i].Strings)
	}
	size := 0
	for i := range y {
		c.spend(&size, len(y[i])+len(suffixes[i]))
		y[i] += suffixes[i]
	}
}

// ChangeCase puts each string in lower or upper case, letter by letter.
type ChangeCase struct{ Upper bool }

func (ChangeCase) Infer(r *graph.Rule) { inferPerString(r, tensor.String) }

func (o ChangeCase) Run(c *Call) {
	size := 0
	for i, text := range c.In[0].Strings {
		c.spend(&size, len(text))
		c.Out[0].Strings[i] = generic.Pick(o.Upper, strings.ToUpper, strings.ToLower)(text)
	}
}

// MatchText reports whether each string holds a match of a pattern.
type MatchText struct{ Pattern *regexp.Regexp }

func (MatchText) Infer(r *graph.Rule) { inferPerString(r, tensor.Bool) }

func (o MatchText) Run(c *Call) {
	for i, text := range c.In[0].Strings {
		c.Out[0].Bytes[i] = generic.Pick[byte](o.Pattern.MatchString(text), 1, 0)
	}
}

func inferPerString(r *graph.Rule, result tensor.DType) {
	r.Tensors(1, 1)
	needType(r.In[0], tensor.String)
	r.Declare(result)
	r.ShapeLike(0, 0)
}

// SplitText cuts each string along a new last axis, padded with empty strings, and
// gives the int64 number of pieces too.
type SplitText struct {
	Delimiter string // "" stands for runs of white space, which give no empty pieces
	MostCuts  int    // negative for no limit
}

func (SplitText) sizing() {}

func (SplitText) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	r.Declare(needType(r.In[0], tensor.String), tensor.Int64)
	if r.ShapeLike(1, 0) {
		r.Shape(0, slices.Concat(r.Dims(0), graph.Unknowns(1)))
	}
}

func (o SplitText) Run(c *Call) {
	rows := make([][]string, c.In[0].Size())
	counts := memory.Cast[int64](c.Allocate(1, c.In[0].Dims...).Bytes)
	size := 0
	for i, text := range c.In[0].Strings {
		c.spend(&size, o.mostPieces(text)*stringSize)
		rows[i] = o.pieces(text)
		counts[i] = int64(len(rows[i]))
	}
	storeRagged(c, rows, "")
}

const stringSize = int(unsafe.Sizeof(""))

func (o SplitText) mostPieces(text string) (count int) {
	if o.Delimiter != "" {
		return strings.Count(text, o.Delimiter) + 1
	}
	for range strings.FieldsSeq(text) {
		count++
	}
	return count
}

func (o SplitText) pieces(text string) (pieces []string) {
	if o.Delimiter != "" {
		return strings.SplitN(text, o.Delimiter, generic.Pick(o.MostCuts < 0, -1, min(o.MostCuts, len(text))+1))
	}
	for {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
		if text == "" {
			return pieces
		}
		end := strings.IndexFunc(text, unicode.IsSpace)
		if end < 0 || len(pieces) == o.MostCuts {
			return append(pieces, text)
		}
		pieces = append(pieces, text[:end])
		text = text[end:]
	}
}

// storeRagged makes the first output of a row for each string of the first input.
func storeRagged(c *Call, rows [][]string, padding string) {
	most := 0
	for _, row := range rows {
		most = max(most, len(row))
	}
	y := c.Allocate(0, slices.Concat(c.In[0].Dims, []int{most})...).Strings
	for i, row := range rows {
		for at := copy(y[i*most:], row); at < most; at++ {
			y[i*most+at] = padding
		}
	}
}
