package tokenizer

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// streamed returns the text of each id, and then what was held back.
func streamed(t *testing.T, s *Stream, ids []int64) (pieces []string) {
	t.Helper()
	keep := func(text string, err error) {
		pieces = append(pieces, text)
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, id := range ids {
		keep(s.Add(id))
	}
	keep(s.Flush())
	return pieces
}

func TestStreamGivesWholeCharacters(t *testing.T) {
	// Each byte is its own id, and 256 is a word.
	fallback := `"decoder": {"type": "Sequence", "decoders": [
		{"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
		{"type": "ByteFallback"}, {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]}, ` +
		bpeModel(`"byte_fallback": true`, "", append(withBytes("<0x%02X>"), "▁a")...)
	var spelled []string
	for _, r := range byteRunes {
		spelled = append(spelled, string(r))
	}
	byteLevel := `"decoder": {"type": "ByteLevel"}, ` + bpeModel(`"dropout": 0`, "", append(spelled, "Ġa")...)
	for _, file := range []string{fallback, byteLevel} {
		tokenizer := mustParse(t, file)
		for name, test := range map[string]struct {
			ids  []int64
			want []string
		}{
			"characters of 2 and 4 bytes": {[]int64{0xC3, 0xA9, 0xF0, 0x9F, 0x98, 0x80, 256},
				[]string{"", "é", "", "", "", "😀", " a", ""}},
			"the space after the prompt": {[]int64{256, 256}, []string{" a", " a", ""}},
			"an unfinished character":    {[]int64{'b', 0xE2}, []string{"b", "", "\uFFFD"}},
			"a stray byte":               {[]int64{0xC3, 0xA9, 0xE2, 256}, []string{"", "é", "", "\uFFFD a", ""}},
			"ids with no token":          {[]int64{0xC3, 999, -1, 1 << 32, 0xA9}, []string{"", "", "", "", "é", ""}},
		} {
			stream := tokenizer.NewStream([]int64{256}, DecodeOptions{})
			if got := streamed(t, stream, test.ids); !slices.Equal(got, test.want) {
				t.Errorf("%s: got %q, want %q", name, got, test.want)
			}
		}
	}
}

func TestStreamJoinsToDecode(t *testing.T) {
	for _, test := range stepTests {
		tokenizer, r := mustParse(t, test.file), rand.New(rand.NewPCG(3, 4))
		for i := range 100 {
			encoding, _ := tokenizer.Encode(test.text+randomLine(r), EncodeOptions{})
			options := DecodeOptions{KeepSpecialTokens: i%2 == 0}
			want, _ := tokenizer.Decode(encoding.IDs, options)
			pieces := streamed(t, tokenizer.NewStream(nil, options), encoding.IDs)
			if got := strings.Join(pieces, ""); got != want {
				t.Fatalf("%s: got %+q, want %+q", test.name, got, want)
			}
		}
	}
}
