package inference

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// quoteNonFinite makes JSON of the bare NaN and Infinity that Python's encoders write.
func quoteNonFinite(text []byte) []byte {
	var quoted []byte
	done := 0
	for i := 0; i < len(text); i++ {
		word := ""
		switch text[i] {
		case '"':
			i = closingQuote(text, i)
		case 'N':
			word = "NaN"
		case 'I':
			word = "Infinity"
		case '-':
			word = "-Infinity"
		}
		if word != "" && bytes.HasPrefix(text[i:], []byte(word)) {
			quoted = append(quoted, text[done:i]...)
			quoted = append(quoted, '"')
			quoted = append(quoted, word...)
			quoted = append(quoted, '"')
			done = i + len(word)
			i = done - 1
		}
	}
	if quoted == nil {
		return text
	}
	return append(quoted, text[done:]...)
}

// closingQuote returns where the string that opens at i ends, which may be past the text.
func closingQuote(text []byte, i int) int {
	for i++; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i
}

func isBracket(c byte) bool { return c == '[' || c == ']' }

// tokens returns the brackets and scalars in valid JSON.
func tokens(data []byte) iter.Seq[[]byte] {
	separates := func(c byte) bool { return c <= ' ' || c == ',' }
	return func(yield func([]byte) bool) {
		for start, end := 0, 1; start < len(data); start, end = end, end+1 {
			if separates(data[start]) {
				continue
			}
			if data[start] == '"' {
				end = min(closingQuote(data, start), len(data))
			}
			for !isBracket(data[start]) && end < len(data) && !separates(data[end]) && !isBracket(data[end]) {
				end++
			}
			if !yield(data[start:end]) {
				return
			}
		}
	}
}

// scalars returns those in valid JSON, at any depth of lists.
func scalars(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for token := range tokens(data) {
			if !isBracket(token[0]) && !yield(token) {
				return
			}
		}
	}
}

// fromJSON reads flat or nested elements. It counts them first, so that a shape cannot claim memory.
func fromJSON(meta tensor.Meta, data []byte, account *memory.Account) (*tensor.Tensor, error) {
	count := 0
	for token := range scalars(data) {
		if token[0] == '{' {
			return nil, fmt.Errorf("element %d is an object, which %s cannot hold", count, Datatype(meta.DType))
		}
		count++
	}
	if count != meta.Shape.Size() {
		return nil, fmt.Errorf("the shape %v has %d elements, but the data has %d",
			meta.Shape.Dims(), meta.Shape.Size(), count)
	}
	if err := account.Take(footprint(meta, data)); err != nil {
		return nil, err
	}
	t, err := tensor.Alloc(tensor.DefaultAllocator(), meta)
	if err != nil {
		return nil, err
	}
	set := setter(t)
	i := 0
	for token := range scalars(data) {
		if !set(i, token) {
			return nil, fmt.Errorf("element %d is %.40s, which %s cannot hold", i, token, Datatype(meta.DType))
		}
		i++
	}
	return t, checkNesting(meta.Shape.Dims(), data)
}

// checkNesting refuses lists that are ragged, or that cut across the shape as a transposed
// matrix does. They may join dimensions, and a flat list joins all. The data has no objects.
func checkNesting(dims []int, data []byte) error {
	if bytes.Count(data, []byte("[")) <= 1 { // flat, as clients send it
		return nil
	}
	blocks := []int{1}
	for _, n := range slices.Backward(dims) {
		blocks = append(blocks, n*blocks[len(blocks)-1])
	}
	var starts []int       // the first element of each open list
	sizes := map[int]int{} // of the lists at each depth
	count, depth := 0, 0   // of the elements so far
	for token := range tokens(data) {
		switch token[0] {
		case '[':
			starts = append(starts, count)
		case ']':
			last := len(starts) - 1
			size := count - starts[last]
			want, seen := sizes[last]
			if seen && size != want {
				return fmt.Errorf("the data is ragged: the list at element %d has %d elements, and those before it %d",
					starts[last], size, want)
			}
			if !seen && !slices.Contains(blocks, size) {
				return fmt.Errorf("the data has a list of %d elements, which does not fit the shape %v: "+
					"nest it as the shape, or not at all", size, dims)
			}
			sizes[last] = size
			starts = starts[:last]
		default:
			if count > 0 && len(starts) != depth {
				return fmt.Errorf("the data is ragged: element %d is in %d lists, and those before it in %d",
					count, len(starts), depth)
			}
			count++
			depth = len(starts)
		}
	}
	return nil
}

// setter returns a function that stores one token, if the element type can hold it.
func setter(t *tensor.Tensor) func(i int, token []byte) bool {
	dtype := t.DType()
	switch {
	case dtype == tensor.String:
		texts := tensor.Data[string](t)
		return func(i int, token []byte) bool { return token[0] == '"' && json.Unmarshal(token, &texts[i]) == nil }
	case dtype == tensor.Bool:
		truths := tensor.Data[bool](t)
		return func(i int, token []byte) bool {
			truths[i] = string(token) == "true" || string(token) == "1"
			return truths[i] || string(token) == "false" || string(token) == "0"
		}
	case dtype.IsFloat():
		return narrowing(t, func(token string) (float64, error) {
			if token == `"NaN"` || token == `"Infinity"` || token == `"-Infinity"` {
				token = token[1 : len(token)-1]
			}
			return strconv.ParseFloat(token, max(dtype.Bits(), 32))
		})
	case dtype.IsUnsigned():
		return narrowing(t, func(token string) (uint64, error) {
			return strconv.ParseUint(strings.TrimSuffix(token, ".0"), 10, dtype.Bits())
		})
	}
	return narrowing(t, func(token string) (int64, error) {
		return strconv.ParseInt(strings.TrimSuffix(token, ".0"), 10, dtype.Bits())
	})
}

func narrowing[T graph.Wide](t *tensor.Tensor, parse func(string) (T, error)) func(int, []byte) bool {
	data := t.Bytes()
	width := t.DType().Bits() / 8
	one := make([]T, 1)
	return func(i int, token []byte) bool {
		var err error
		one[0], err = parse(string(token))
		graph.Narrow(data[i*width:], t.DType(), one)
		return err == nil
	}
}

// footprint returns the bytes of a tensor whose size has been checked, given the data that it is read from.
func footprint(meta tensor.Meta, data []byte) int {
	size, _ := meta.ByteSize()
	if meta.DType == tensor.String {
		size += len(data)
	}
	return size
}
