package tokenizer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/gguftest"
)

func checkTokenBytes(t *testing.T, tokenizer *Tokenizer, want string) {
	t.Helper()
	for range 2 { // the first result is spoiled, which the second must not show
		all, err := tokenizer.TokenBytes()
		if got := fmt.Sprintf("%q", all); err != nil || got != want {
			t.Fatalf("got %s, %v, want %s", got, err, want)
		}
		for _, token := range all {
			clear(token)
		}
	}
}

func TestTokenBytes(t *testing.T) {
	const pieces = `{"type": "Sequence", "decoders": [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
		{"type": "ByteFallback"}, {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1}]}`
	model := bpeModel(`"byte_fallback": true`, "", "▁a▁", "Ġa", "Ã", "<0xC3>")
	addedTokens := `"added_tokens": [` + added(4, "<s>", "special") + ", " + added(5, "<a b>", "normalized") + "]"
	for decoder, want := range map[string]string{
		`{"type": "ByteLevel"}`:                     `["▁a▁" " a" "\xc3" "<0xC3>" "" "<a b>"]`,
		`{"type": "Metaspace", "replacement": "▁"}`: `[" a " "Ġa" "Ã" "<0xC3>" "" "<a b>"]`,
		pieces: `[" a " "Ġa" "Ã" "\xc3" "" "<a b>"]`,
	} {
		checkTokenBytes(t, mustParse(t, model+", "+addedTokens+`, "decoder": `+decoder), want)
	}
}

func TestTokenBytesInGGUF(t *testing.T) {
	repeated := gguftest.Metadata{"tokens": strings.Fields("a b c Ġ ab abc bc <s> </s> Ã © a")}
	for want, settings := range map[string][]gguftest.Metadata{
		`["" "" "" " " "a" "b" "c" "ab" "bc" " a" "  " "\xc3" "\xa9" "<think>"]`: {ggufPieces},
		`["a" "b" "c" " " "ab" "abc" "bc" "" "" "\xc3" "\xa9" "a"]`:              {ggufBytes, repeated},
	} {
		tokenizer, err := inGGUF(t, settings...)
		if err != nil {
			t.Fatal(err)
		}
		checkTokenBytes(t, tokenizer, want)
	}
}

func TestTokenBytesThatHaveNoMeaning(t *testing.T) {
	const farID = `"model": {"type": "BPE", "merges": [], "vocab": {"a": 2000000000}}, "decoder": {"type": "Fuse"}`
	for file, want := range map[string]string{
		tinyBert:      `"WordPiece"`,
		tinyWordPiece: "no decoder",
		tinyWordPiece + `, "decoder": {"type": "BPEDecoder"}`: `"BPEDecoder"`,
		farID: "ids go up to",
	} {
		if _, err := mustParse(t, file).TokenBytes(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
