package tokenizer

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/testing/testenv"
)

var fragments = append(strings.Fields(`
	a b ab abc c cab bab A the The cats sleeping unaffable tokenization don't I'm we'll THEY'RE 's do not
	0 7 42 3.14 1,000,000 ½ ² ٣ Ⅷ . , ! ?! ... -- _ ( ) $5 a+b=c #tag ## @you https://example.com/a?b=c “q” … — ¿ € ™
	café naïve Ångström İstanbul ıI Straße ẞ ΟΔΟΣ Привет Việt ǅ ﬁn Ｆｕｌｌ ｶﾞｷﾞ ㍿ ﷺ
	中文 日本語のテキスト 。 、 한국어 𠮷 مَرْحَبًا שָׁלוֹם नमस्ते क्षि สวัสดีครับ น้ำ தமிழ்
	😀 👍🏽 🇫🇷 🫠 ❤️ 1️⃣ ▁ ▁▁a Ġ
	[CLS] [SEP] [MASK] [UNK] [mask] <s> </s> <unk> <mask> <pad> <|endoftext|> <|im_start|>
		<extra_id_1> <extra_id_10> <0x41> <l> <r> <w> <N> <n>`),
	"", " ", "  ", "     ", "\t", "\n", "\r\n", "\n\n ", "\v", "\x00", "\x1c", "\x7f",
	"\u0085", "\u00a0", "\u00ad", "\u2003", "\u2028",
	"\u200b", "\u200c", "\u200d", "\u200e", "\u2060", "\u3000", "\ufeff", "\ufffd", "\ue000",
	"\u0301", "e\u0301", "a\u0323\u0302",
	"\u034f", "\u1112\u1161\u11ab", "👩\u200d👩\u200d👧", "\xff", "\xe2\x82", "\xf0\x9f\x98", "\xed\xa0\x80", "\xc0\xaf",
	"\u166d\u1734\u1885\u1886\ua9bd\U000111c9", strings.Repeat("ab", 60), "z"+strings.Repeat("\u0301", 40),
)

func randomLine(r *rand.Rand) string {
	var line strings.Builder
	for range r.IntN(16) {
		if r.IntN(12) == 0 {
			line.WriteRune(r.Int32N(0x530)) // Latin, Greek and Cyrillic
		}
		line.WriteString(fragments[r.IntN(len(fragments))])
		if r.IntN(2) == 0 {
			line.WriteByte(' ')
		}
	}
	return line.String()
}

type peerCase struct {
	texts       []string
	Hex         []string
	Options     EncodeOptions
	KeepSpecial bool
	idsOnly     bool
}

func (c peerCase) encode(tokenizer *Tokenizer) (Encoding, error) {
	if len(c.texts) == 2 {
		return tokenizer.EncodePair(c.texts[0], c.texts[1], c.Options)
	}
	return tokenizer.Encode(c.texts[0], c.Options)
}

func (c peerCase) compareOffsets(tokenizer *Tokenizer, want Encoding) error {
	c.Options.Offsets = true
	got, err := c.encode(withPeersFaults(tokenizer))
	if err != nil || !slices.Equal(got.IDs, want.IDs) {
		return fmt.Errorf("with offsets, the ids are %v: %w", got.IDs, err)
	}
	for i, id := range got.IDs {
		// The suffix of a [spelling] is in no text, and the peer gives it a position in its word instead.
		if token, _ := tokenizer.Token(id); token == "<0x7C>" {
			want.Offsets[i] = got.Offsets[i]
		}
	}
	switch {
	case !slices.Equal(got.Offsets, want.Offsets):
		return fmt.Errorf("the offsets are %v", got.Offsets)
	case !slices.Equal(got.Words, want.Words):
		return fmt.Errorf("the words are %v", got.Words)
	case !slices.Equal(got.Sequences, want.Sequences):
		return fmt.Errorf("the sequences are %v", got.Sequences)
	}
	return nil
}

// withPeersFaults returns a tokenizer that loses count of dropped characters where the peer does, so that all
// offsets can be compared. TestOffsetsStepOverDroppedCharacters has the right ones for those places.
func withPeersFaults(tokenizer *Tokenizer) *Tokenizer {
	faulty := *tokenizer
	switch m := tokenizer.model.(type) {
	case *bpe:
		faulty.model = gaplessBPE{m}
	case *unigram:
		faulty.normalizers = slices.Clone(tokenizer.normalizers)
		for i, step := range faulty.normalizers {
			if kept, _ := step.apply("\x01"); kept == "" { // only a charsmap drops that, in these models
				faulty.normalizers[i].trace = forgettingStart(step)
			}
		}
	}
	return &faulty
}

type gaplessBPE struct{ *bpe }

func (m gaplessBPE) encode(w *workspace, word string) error {
	before := len(w.locations)
	w.gaps = nil
	err := m.bpe.encode(w, word)
	if len(w.gaps) > 0 {
		w.gaps = nil
		w.locations = w.locations[:before]
		w.locateSymbols()
	}
	return err
}

// forgettingStart gives the characters that follow a dropped start the origins of the text's first characters.
func forgettingStart(step normalizer) tracer {
	return func(text string, origins []origin, result string) ([]origin, error) {
		rest := strings.TrimLeftFunc(text, func(r rune) bool {
			kept, _ := step.apply(string(r))
			return kept == ""
		})
		var early []origin
		at := 0
		for _, r := range rest {
			early = appendCopies(early, origins[at], utf8.RuneLen(r))
			_, size := utf8.DecodeRuneInString(text[at:])
			at += size
		}
		return step.trace(rest, early, result)
	}
}

func randomCases(n int) []peerCase {
	r := rand.New(rand.NewPCG(1, 2))
	cases := make([]peerCase, n)
	for i := range cases {
		c := peerCase{
			texts:       []string{randomLine(r)},
			Options:     EncodeOptions{NoSpecialTokens: r.IntN(4) == 0},
			KeepSpecial: r.IntN(2) == 0,
		}
		if r.IntN(4) == 0 {
			c.texts = append(c.texts, randomLine(r))
		}
		if r.IntN(3) == 0 {
			c.Options.MaxLength = 4 + r.IntN(40)
		}
		cases[i] = c
	}
	return cases
}

func compareWithPeer(t *testing.T, path string, cases []peerCase) *Tokenizer {
	tokenizer, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	compareWithPeerOn(t, tokenizer, path, cases)
	return tokenizer
}

// compareWithPeerOn gives the peer the tokenizer.json at path.
func compareWithPeerOn(t *testing.T, tokenizer *Tokenizer, path string, cases []peerCase) {
	for i, c := range cases {
		cases[i].Hex = nil
		for _, text := range c.texts {
			cases[i].Hex = append(cases[i].Hex, hex.EncodeToString([]byte(text)))
		}
	}
	input, _ := json.Marshal(cases)
	peer := exec.Command(testenv.Python(t), filepath.Join("testdata", "peer.py"), path)
	peer.Stdin, peer.Stderr = bytes.NewReader(input), os.Stderr
	output, err := peer.Output()
	if err != nil {
		t.Fatal(err)
	}
	var answers []struct {
		Encoding
		Text string
	}
	if err := json.Unmarshal(output, &answers); err != nil || len(answers) != len(cases) {
		t.Fatalf("%d answers to %d cases: %v", len(answers), len(cases), err)
	}
	wrong := 0
	for i, c := range cases {
		got, err := c.encode(tokenizer)
		text, _ := tokenizer.Decode(got.IDs, DecodeOptions{KeepSpecialTokens: c.KeepSpecial})
		want := answers[i]
		// A cut may leave a stray byte token, for which Decode spoils a whole run.
		pieces := streamed(t, tokenizer.NewStream(nil, DecodeOptions{KeepSpecialTokens: c.KeepSpecial}), got.IDs)
		if c.Options.MaxLength == 0 && strings.Join(pieces, "") != text {
			err = fmt.Errorf("the stream gives %+q", pieces)
		}
		if !c.idsOnly {
			err = cmp.Or(err, c.compareOffsets(tokenizer, want.Encoding))
		}
		sameIDs := slices.Equal(got.IDs, want.IDs) && slices.Equal(got.TypeIDs, want.TypeIDs)
		if err != nil || !sameIDs || text != want.Text {
			wrong++
			if wrong <= 2 {
				t.Errorf("%+q %+v: %v\n got %v %+q\nwant %v %+q",
					c.texts, c.Options, err, got, text, want.Encoding, want.Text)
			}
		}
	}
	if wrong > 0 {
		t.Errorf("%d of %d cases differ", wrong, len(cases))
	}
}

var realModels = []string{
	"google-bert/bert-base-cased", "sentence-transformers/all-MiniLM-L6-v2",
	"sentence-transformers/all-mpnet-base-v2", "FacebookAI/roberta-base",
	"openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "google-t5/t5-small", "FacebookAI/xlm-roberta-base",
}

func download(t testing.TB, repo string) string { return downloadFile(t, repo, "tokenizer.json") }

func downloadFile(t testing.TB, repo, file string) string {
	testenv.Network(t)
	client, err := hub.New()
	if err != nil {
		t.Fatal(err)
	}
	path, err := client.File(t.Context(), repo, file)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRealModelsMatchPeer(t *testing.T) {
	testenv.Python(t)
	for _, repo := range realModels {
		t.Run(repo, func(t *testing.T) {
			tokenizer := compareWithPeer(t, download(t, repo), randomCases(5000))
			checkSplit(t, tokenizer, variedDocument(300), SplitOptions{MaxLength: 40, Overlap: 8})
		})
	}
}

func TestStepsMatchPeer(t *testing.T) {
	testenv.Python(t)
	for _, test := range stepTests {
		t.Run(test.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "tokenizer.json")
			if err := os.WriteFile(path, []byte("{"+test.file+"}"), 0o666); err != nil {
				t.Fatal(err)
			}
			compareWithPeer(t, path, append(randomCases(600), peerCase{texts: []string{test.text}}))
		})
	}
}

func BenchmarkEncode(b *testing.B) {
	text := strings.Repeat("The quick brown fox, unimpressed by tokenization, jumps over 12 lazy dogs. ", 10)
	for _, repo := range realModels {
		for _, offsets := range []bool{false, true} {
			b.Run(fmt.Sprint(repo, "/offsets=", offsets), func(b *testing.B) {
				tokenizer, err := Load(download(b, repo))
				if err != nil {
					b.Fatal(err)
				}
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					if _, err := tokenizer.Encode(text, EncodeOptions{Offsets: offsets}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
