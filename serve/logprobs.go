package serve

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/skiff/skiff/task"
)

// leastLogprob is what OpenAI writes for a token that is all but impossible. JSON has no infinity.
const leastLogprob = -9999

// logprob is a token as chat and responses list it. What is nil is left out.
type logprob struct {
	Token string    `json:"token"`
	Value float64   `json:"logprob"`
	Bytes []int     `json:"bytes,omitzero"`
	Top   []logprob `json:"top_logprobs,omitzero"`
}

func withoutBytes(l task.Logprob) logprob {
	return logprob{Token: tokenName(l.Bytes), Value: max(l.Value, leastLogprob)}
}

func withBytes(l task.Logprob) logprob {
	described := withoutBytes(l)
	described.Bytes = byteNumbers(l.Bytes)
	return described
}

// byteNumbers keeps JSON from writing bytes in base64.
func byteNumbers(bytes []byte) []int {
	numbers := make([]int, len(bytes))
	for i, b := range bytes {
		numbers[i] = int(b)
	}
	return numbers
}

func describeLogprobs(tokens []*task.Logprobs, describe func(task.Logprob) logprob) []logprob {
	described := make([]logprob, len(tokens))
	for i, token := range tokens {
		described[i] = describe(token.Logprob)
		described[i].Top = make([]logprob, len(token.Top))
		for j, other := range token.Top {
			described[i].Top[j] = describe(other)
		}
	}
	return described
}

// tokenName spells a part of a character as OpenAI does, so that two such tokens have different names.
func tokenName(bytes []byte) string {
	if utf8.Valid(bytes) {
		return string(bytes)
	}
	var name strings.Builder
	name.WriteString("bytes:")
	for _, b := range bytes {
		fmt.Fprintf(&name, `\x%02x`, b)
	}
	return name.String()
}

// logprobColumns is the form of /v1/completions, for tokens that follow some characters.
func logprobColumns(tokens []*task.Logprobs, offset int) object {
	names := make([]string, len(tokens))
	values := make([]float64, len(tokens))
	offsets := make([]int, len(tokens))
	likeliest := make([]map[string]float64, len(tokens))
	for i, token := range tokens {
		chosen := withoutBytes(token.Logprob)
		names[i] = chosen.Token
		values[i] = chosen.Value
		offsets[i] = offset
		offset += charactersBegun(token.Bytes)

		likeliest[i] = map[string]float64{}
		for _, l := range slices.Backward(token.Top) { // of two with one name, the likelier stays
			other := withoutBytes(l)
			likeliest[i][other.Token] = other.Value
		}
		likeliest[i][chosen.Token] = chosen.Value
	}
	return object{"tokens": names, "token_logprobs": values, "text_offset": offsets, "top_logprobs": likeliest}
}

func charactersBegun(bytes []byte) (n int) {
	for _, b := range bytes {
		if utf8.RuneStart(b) {
			n++
		}
	}
	return n
}
