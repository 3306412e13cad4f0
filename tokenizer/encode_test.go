package tokenizer

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// letters has a token for each character, and <s>, which its model can also spell as a whole.
const letters = `"model": {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0], ["<s>", 0],
	["<", -9], ["s", -9], [">", -9], ["a", -9], ["t", -9], [" ", -9]]}`

func TestLiteralTextGivesNoSpecialToken(t *testing.T) {
	const (
		raw        = `"added_tokens": [{"content": "<s>", "special": true}, {"content": "<t>"}], `
		normalized = `"added_tokens": [{"content": "<s>", "special": true, "normalized": true}],
			"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFKC"}, {"type": "Lowercase"}]}, `
	)
	everyToken := func(string) bool { return true }
	for _, test := range []struct {
		file, text string // what lies between bars is literal
		reserved   func(string) bool
		want       []int64
	}{
		{raw, "<s>a<s>", nil, []int64{1, 5, 1}},
		{raw, "<s>|a<s><s>|<s>", nil, []int64{1, 5, 2, 3, 4, 2, 3, 4, 1}},
		{raw, "<|s>|", nil, []int64{2, 3, 4}},
		{raw, "|<t>|", nil, []int64{8}},
		{raw, "|<t>|<t>", everyToken, []int64{2, 6, 4, 8}},
		{raw, "\xff\xfe|<s>|<s>", nil, []int64{0, 2, 3, 4, 1}},
		{normalized, "<S>|＜ｓ＞|<s>|a|", nil, []int64{1, 2, 3, 4, 1, 5}},
	} {
		options, text := EncodeOptions{Reserved: test.reserved}, ""
		for i, part := range strings.Split(test.text, "|") {
			if i%2 == 1 {
				options.Literal = append(options.Literal, Span{len(text), len(text) + len(part)})
			}
			text += part
		}
		got, err := mustParse(t, test.file+letters).Encode(text, options)
		if err != nil || !slices.Equal(got.IDs, test.want) {
			t.Errorf("%q: got %v, %v; want %v", test.text, got.IDs, err, test.want)
		}
	}
}

// A limit must give what cutting the whole encoding by the rule of "longest first" gives.
func TestLimitsCutAsAfterwards(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		var words []string
		for range random.IntN(30) {
			words = append(words, []string{"a", "b", "abc"}[random.IntN(3)])
		}
		return strings.Join(words, " ")
	}
	for _, side := range []string{"Left", "Right"} {
		tokenizer := mustParse(t, tinyBert+fmt.Sprintf(`, "truncation": {"direction": %q}`, side))
		for range 500 {
			first, second, limit := text(), text(), 1+random.IntN(40)
			a, _ := tokenizer.Encode(first, EncodeOptions{NoSpecialTokens: true})
			b, _ := tokenizer.Encode(second, EncodeOptions{NoSpecialTokens: true})
			var want []int64
			for i, keep := range shareRoom(len(a.IDs), len(b.IDs), limit) {
				ids := [][]int64{a.IDs, b.IDs}[i]
				if side == "Left" {
					ids = ids[len(ids)-keep:]
				}
				want = append(want, ids[:keep]...)
			}
			options := EncodeOptions{NoSpecialTokens: true, MaxLength: limit}
			if got, err := tokenizer.EncodePair(first, second, options); err != nil || !slices.Equal(got.IDs, want) {
				t.Fatalf("%q and %q cut to %d on the %s: got %v, %v; want %v",
					first, second, limit, side, got.IDs, err, want)
			}
			options.NoTruncation = true
			_, err := tokenizer.EncodePair(first, second, options)
			if errors.Is(err, ErrTooLong) != (len(a.IDs)+len(b.IDs) > limit) {
				t.Fatalf("%d and %d tokens against a limit of %d: %v", len(a.IDs), len(b.IDs), limit, err)
			}
		}
	}
}

func TestWorkStopsPastTheLimit(t *testing.T) {
	tokenizer := mustParse(t, `"model": {"type": "BPE", "vocab": {"a": 0, "1": 1, "aa": 2}, "merges": ["a a"]},
		"pre_tokenizer": {"type": "Sequence", "pretokenizers": [
			{"type": "Digits", "individual_digits": true}, {"type": "ByteLevel", "add_prefix_space": false}]}`)
	for _, unit := range []string{"1", "a", "a1"} {
		text := strings.Repeat(unit, 4<<20)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := tokenizer.Encode(text, EncodeOptions{MaxLength: 8192, NoTruncation: true})
		runtime.ReadMemStats(&after)
		if took := int(after.TotalAlloc - before.TotalAlloc); !errors.Is(err, ErrTooLong) || took > 3*len(text) {
			t.Errorf("%d bytes of %q took %d bytes, and gave %v", len(text), unit, took, err)
		}
	}
}
