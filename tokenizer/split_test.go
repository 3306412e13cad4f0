package tokenizer

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// wordCounter has a token for each word and each mark, and two that frame them.
const wordCounter = tinyBert

func TestSplitTakesTheBestBreak(t *testing.T) {
	for name, c := range map[string]struct {
		text          string
		room, overlap int
		want          []string
	}{
		"blank":      {" \n", 3, 0, nil},
		"whole":      {" One two.\n", 3, 0, []string{"One two."}},
		"paragraphs": {"One.\r\n\r\nTwo. Three.\n\nX\n\nY", 5, 0, []string{"One.", "Two. Three.\n\nX", "Y"}},
		"sentences":  {"One two. Three\nfour five. Six.", 5, 0, []string{"One two.", "Three\nfour five.", "Six."}},
		"lines":      {"one two\nthree four", 3, 0, []string{"one two", "three four"}},
		"words":      {"one two,three four", 3, 0, []string{"one", "two,three", "four"}},
		"no spaces":  {"中中。中中中中中", 4, 0, []string{"中中。", "中中中中", "中"}},
		"a word":     {"abbbb", 3, 0, []string{"abbb", "b"}},
		"overlap":    {"One. Two. Six. Ten.", 5, 2, []string{"One. Two.", "Two. Six.", "Six. Ten."}},
		"by words":   {"u v w x y z", 4, 2, []string{"u v w x", "w x y z"}},
	} {
		chunks, err := mustParse(t, wordCounter).Split(c.text, SplitOptions{MaxLength: c.room + 2, Overlap: c.overlap})
		var got []string
		for _, chunk := range chunks {
			got = append(got, chunk.Text)
		}
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestSplitRefuses(t *testing.T) {
	bytes := spelling(`"normalizer": null`)
	for want, c := range map[string]struct {
		file    string
		options SplitOptions
	}{
		"more than the 2 special":      {wordCounter, SplitOptions{MaxLength: 2}},
		"want 0 to 2":                  {wordCounter, SplitOptions{MaxLength: 5, Overlap: 3}},
		`at byte 2: "中" alone has too`: {bytes, SplitOptions{MaxLength: 2}},
	} {
		if _, err := mustParse(t, c.file).Split("a 中", c.options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// checkSplit holds the chunks to their limit, and to covering all of a document but white space.
func checkSplit(t *testing.T, tokenizer *Tokenizer, document string, options SplitOptions) {
	t.Helper()
	chunks, err := tokenizer.Split(document, options)
	if err != nil {
		t.Fatal(err)
	}
	done := 0
	for _, c := range chunks {
		encoding, _ := tokenizer.Encode(c.Text, EncodeOptions{})
		fits := len(encoding.IDs) == c.Tokens && c.Tokens <= options.MaxLength
		follows := c.End > done && (c.Start >= done || options.Overlap > 0)
		skipped := strings.TrimSpace(document[done:max(done, c.Start)])
		if !fits || !follows || skipped != "" || c.Text != document[c.Start:c.End] || c.Text == "" {
			t.Fatalf("%+v: after byte %d comes %+v, of %d tokens", options, done, c, len(encoding.IDs))
		}
		done = c.End
	}
	if strings.TrimSpace(document[done:]) != "" {
		t.Errorf("%+v: %q is left out", options, document[done:])
	}
}

func variedDocument(lines int) string {
	r := rand.New(rand.NewPCG(3, 4))
	var document strings.Builder
	for range lines {
		document.WriteString(randomLine(r))
	}
	return document.String()
}

func FuzzSplit(f *testing.F) {
	f.Add(variedDocument(8), uint8(0), uint8(0))
	f.Add(variedDocument(8), uint8(30), uint8(7))
	f.Add("a"+strings.Repeat(" ", 999)+strings.Repeat("b", 999), uint8(3), uint8(3))
	tokenizers := []*Tokenizer{}
	for _, file := range []string{tinyBert, splitting(`{"type": "Metaspace", "replacement": "_"}`)} {
		tokenizer, err := Parse([]byte("{" + file + "}"))
		if err != nil {
			f.Fatal(err)
		}
		tokenizers = append(tokenizers, tokenizer)
	}
	f.Fuzz(func(t *testing.T, document string, room, overlap uint8) {
		for _, tokenizer := range tokenizers {
			checkSplit(t, tokenizer, document, SplitOptions{MaxLength: 8 + int(room), Overlap: int(min(overlap, room))})
		}
	})
}

func BenchmarkSplit(b *testing.B) {
	tokenizer, err := Load(download(b, "sentence-transformers/all-MiniLM-L6-v2"))
	if err != nil {
		b.Fatal(err)
	}
	paragraph := strings.Repeat("The quick brown fox jumps over 12 lazy dogs. ", 9) + "\n\n"
	document := strings.Repeat(paragraph, 500)
	b.SetBytes(int64(len(document)))
	for b.Loop() {
		if _, err := tokenizer.Split(document, SplitOptions{MaxLength: 256}); err != nil {
			b.Fatal(err)
		}
	}
}
