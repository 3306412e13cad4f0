package tokenizer

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

func mustParse(t *testing.T, fields string) *Tokenizer {
	t.Helper()
	tokenizer, err := Parse([]byte("{" + fields + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

func TestPairsAndLimits(t *testing.T) {
	tokenizer := mustParse(t, tinyBert)
	for _, test := range []struct {
		first, second string
		options       EncodeOptions
		want          string
	}{
		{"a", "b b", EncodeOptions{}, "{[1 3 2 4 4 2] [0 0 0 1 1 1]}"},
		{"", "", EncodeOptions{}, "{[1 2 2] [0 0 1]}"},
		{"a", "b b b b", EncodeOptions{MaxLength: 6}, "{[1 3 2 4 4 2] [0 0 0 1 1 1]}"},
		{"a a a a", "b b b", EncodeOptions{MaxLength: 6}, "{[1 3 3 2 4 2] [0 0 0 0 1 1]}"},
		{"a a a", "b b b", EncodeOptions{MaxLength: 3, NoSpecialTokens: true}, "{[3 4 4] [0 1 1]}"},
	} {
		got, err := tokenizer.EncodePair(test.first, test.second, test.options)
		if err != nil || fmt.Sprintf("{%v %v}", got.IDs, got.TypeIDs) != test.want {
			t.Errorf("%+v: got %v, %v", test, got, err)
		}
	}
	if got, _ := tokenizer.Encode("a abc b", EncodeOptions{MaxLength: 4}); !slices.Equal(got.IDs, []int64{1, 3, 5, 2}) {
		t.Errorf("got %v", got.IDs)
	}
	for _, limit := range []int{-1, 1} {
		if _, err := tokenizer.Encode("a", EncodeOptions{MaxLength: limit}); err == nil {
			t.Errorf("the limit %d was accepted", limit)
		}
	}
}

func TestLookUps(t *testing.T) {
	file := tinyBert + `, "truncation": {"max_length": 128}, "added_tokens": [` + added(10, "<s>", "special") + "]"
	tokenizer := mustParse(t, file)
	if id, ok := tokenizer.ID("<s>"); id != 10 || !ok || tokenizer.MaxLength() != 128 {
		t.Errorf("ID = %d, %t; MaxLength = %d", id, ok, tokenizer.MaxLength())
	}
	if text, err := tokenizer.Decode([]int64{10, 3}, DecodeOptions{}); text != "a" {
		t.Errorf("Decode = %q, %v", text, err)
	}
	for _, id := range []int64{-1, 11, 1 << 32} {
		if _, err := tokenizer.Decode([]int64{id}, DecodeOptions{KeepSpecialTokens: true}); err == nil {
			t.Errorf("id %d was decoded", id)
		}
	}
}

func TestSavedForms(t *testing.T) {
	file := strings.ReplaceAll("\ufeff{"+tinyBert+"}\n", "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(file)
	for _, data := range []string{file, utf16} {
		tokenizer, err := Parse([]byte(data))
		if err != nil {
			t.Fatal(err)
		}
		if id, _ := tokenizer.ID("中"); id != 9 {
			t.Errorf("got id %d, want 9", id)
		}
	}
}

func TestRefusals(t *testing.T) {
	with := func(fields string) string { return "{" + tinyWordPiece + "," + fields + "}" }
	for want, file := range map[string]string{
		"empty":                       " \n",
		"Git LFS pointer":             "version https://git-lfs.github.com/spec/v1\n",
		"HTML":                        "<!DOCTYPE html>",
		"not UTF-8":                   "{\"\xe9\": 1}",
		"unexpected end":              "{" + tinyBert,
		`no "model"`:                  `{"hidden_size": 384}`,
		`model "Char": not supported`: `{"model": {"type": "Char"}}`,
		`no "vocab"`:                  `{"model": {}}`,
		"negative id":                 `{"model": {"vocab": {"a": -1}}}`,
		"unk_id 1":                    `{"model": {"unk_id": 1, "vocab": [["a", 0]]}}`,
		"dropout":                     "{" + bpeModel(`"dropout": 0.1`, "", "a") + "}",
		"not in the vocabulary":       "{" + bpeModel(`"dropout": 0`, `"a a"`, "a") + "}",
		`normalizer "Nmt"`:            with(`"normalizer": {"type": "Sequence", "normalizers": [{"type": "Nmt"}]}`),
		`"UnicodeScripts"`:            with(`"pre_tokenizer": {"type": "UnicodeScripts"}`),
		`decoder "CTC"`:               with(`"decoder": {"type": "CTC"}`),
		"leaves out a text":           with(`"post_processor": {"type": "TemplateProcessing"}`),
		"damaged": with(
			`"normalizer": {"type": "Precompiled", "precompiled_charsmap": "/////w=="}`),
		"class inside a class": with(`"normalizer": {"type": "Replace", "pattern": {"Regex": "[[:alpha:]]"}}`),
		"more than 32 steps": with(`"decoder": ` +
			strings.Repeat(`{"type": "Sequence", "decoders": [`, 99) + strings.Repeat("]}", 99)),
	} {
		if _, err := Parse([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEncodeRefusals(t *testing.T) {
	double := strings.Repeat(`{"type": "Replace", "pattern": {"String": "a"}, "content": "aaaa"},`, 30)
	for want, file := range map[string]string{
		"times as long":          normalizing(`{"type": "Sequence", "normalizers": [` + double + `{"type": "NFC"}]}`),
		"lacks an unknown token": `"model": {"vocab": [["b", 0]]}`,
	} {
		_, err := mustParse(t, file).Encode("a", EncodeOptions{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Long runs are what overflow the stack of a backtracking matcher.
func TestLongRuns(t *testing.T) {
	for _, test := range stepTests {
		tokenizer := mustParse(t, test.file)
		for _, unit := range []string{"a", " ", "\u0301"} {
			if _, err := tokenizer.Encode(strings.Repeat(unit, 1<<16), EncodeOptions{}); err != nil {
				t.Errorf("%s, %q: %v", test.name, unit, err)
			}
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	for _, test := range stepTests {
		shared, alone := mustParse(t, test.file), mustParse(t, test.file)
		var group sync.WaitGroup
		for seed := range uint64(8) {
			line := randomLine(rand.New(rand.NewPCG(seed, 0)))
			want, _ := alone.Encode(line, EncodeOptions{})
			group.Go(func() {
				got, _ := shared.Encode(line, EncodeOptions{})
				_, err := shared.Decode(got.IDs, DecodeOptions{KeepSpecialTokens: true})
				if err != nil || !slices.Equal(got.IDs, want.IDs) {
					t.Errorf("%s: got %v, %v, want %v", test.name, got.IDs, err, want.IDs)
				}
			})
		}
		group.Wait()
	}
}

func FuzzParse(f *testing.F) {
	for _, test := range stepTests {
		f.Add([]byte("{"+test.file+"}"), test.text)
	}
	f.Fuzz(func(t *testing.T, file []byte, text string) {
		tokenizer, err := Parse(file)
		if err != nil {
			return
		}
		got, err := tokenizer.EncodePair(text, text, EncodeOptions{MaxLength: 20})
		if err == nil && (len(got.IDs) > 20 || len(got.IDs) != len(got.TypeIDs)) {
			t.Errorf("got %v", got)
		}
		if decoded, _ := tokenizer.Decode(got.IDs, DecodeOptions{KeepSpecialTokens: true}); !utf8.ValidString(decoded) {
			t.Errorf("decoded %q", decoded)
		}
	})
}

func TestOneDeadlineForAllPieces(t *testing.T) {
	tokenizer := mustParse(t, `"model": {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "a"}`)
	late := workspace{enough: 9, pace: pace{time.Now().Add(-time.Minute), matchTimeout}}
	if err := tokenizer.tokenize(&late, "a"); err == nil || !strings.Contains(err.Error(), "too slow") {
		t.Errorf("got %v", err)
	}
}
