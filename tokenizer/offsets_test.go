package tokenizer

import (
	"fmt"
	"slices"
	"testing"
)

func spelledBy(text string, spans []Span) (parts []string) {
	for _, s := range spans {
		parts = append(parts, text[s.Start:s.End])
	}
	return parts
}

func TestOffsetsAreInTheOriginal(t *testing.T) {
	const text = "\xff ÁB\u00adc.中\xe2\x82 abx"
	got, err := mustParse(t, tinyBert).Encode(text, EncodeOptions{Offsets: true})
	want := []string{"", "ÁB", "c", ".", "中", "abx", ""}
	if err != nil || !slices.Equal(spelledBy(text, got.Offsets), want) {
		t.Errorf("got %+q, %v; want %+q", spelledBy(text, got.Offsets), err, want)
	}
	if words := fmt.Sprint(got.Words); words != "[-1 0 0 1 2 3 -1]" {
		t.Errorf("the words are %s", words)
	}
}

func TestOffsetsStepOverDroppedCharacters(t *testing.T) {
	const vocabulary = `"vocab": {"b": 0, "c": 1, "é": 2, "bc": 3}, "merges": ["b c"]`
	const model = `"model": {"type": "BPE", ` + vocabulary + `}`
	droppingA := `"normalizer": {"type": "Precompiled", "precompiled_charsmap": "` + charsmapOf("") + `"}, ` + model
	for _, test := range []struct {
		file, text string
		want       []string
	}{
		{droppingA, "AAébc", []string{"é", "bc"}},
		{droppingA, "AéAb", []string{"é", "b"}},
		{droppingA, "AA", nil},
		{model, "中?é?bc?", []string{"é", "bc"}},
		{model, "b中cé", []string{"b中c", "é"}},
	} {
		encoding, err := mustParse(t, test.file).Encode(test.text, EncodeOptions{Offsets: true})
		got := spelledBy(test.text, encoding.Offsets)
		if err != nil || !slices.Equal(got, test.want) {
			t.Errorf("%q: got %q, %v; want %q", test.text, got, err, test.want)
		}
	}
}

func TestOffsetsOfPairsAndCuts(t *testing.T) {
	const left = `, "truncation": {"direction": "Left"}`
	for file, want := range map[string]string{
		tinyBert:        "[{0 0} {0 1} {0 0} {1 2} {3 4} {0 0}] [-1 0 -1 0 1 -1] [-1 0 -1 1 1 -1]",
		tinyBert + left: "[{0 0} {0 1} {0 0} {15 16} {17 18} {0 0}] [-1 0 -1 7 8 -1] [-1 0 -1 1 1 -1]",
	} {
		got, err := mustParse(t, file).EncodePair("a", " b b b b b b b b b", EncodeOptions{MaxLength: 6, Offsets: true})
		if located := fmt.Sprint(got.Offsets, got.Words, got.Sequences); err != nil || located != want {
			t.Errorf("got %s, %v; want %s", located, err, want)
		}
	}
}

func FuzzOffsets(f *testing.F) {
	for _, test := range stepTests {
		f.Add([]byte("{"+test.file+"}"), test.text, false)
		f.Add([]byte("{"+test.file+"}"), "\x1cﬁ İ\xff e\u0323\u0302 [SEP] <s>한", true)
	}
	f.Fuzz(func(t *testing.T, file []byte, text string, literal bool) {
		tokenizer, err := Parse(file)
		if err != nil {
			return
		}
		var options EncodeOptions
		if literal {
			options.Literal = []Span{{0, len(text)}}
		}
		plain, err := tokenizer.Encode(text, options)
		options.Offsets = true
		got, locateErr := tokenizer.Encode(text, options)
		if err != nil || locateErr != nil {
			return
		}
		if !slices.Equal(got.IDs, plain.IDs) || len(got.Offsets) != len(got.IDs) || plain.Offsets != nil {
			t.Fatalf("got %v, and without offsets %v", got, plain)
		}
		spelledBy(text, got.Offsets) // which panics unless each is a slice of the text
	})
}
