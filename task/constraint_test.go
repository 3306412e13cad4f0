package task

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/tokenizer"
)

func TestConstrainedTextsAreTheSameAloneAndTogether(t *testing.T) {
	g := openGenerator(t, decodertest.Random(t, nil))
	const pattern = `[α-ω]{2,5} is (near|far), [0-9]+€`
	constraint := sure(NewPattern(pattern))
	generate := func(seed int) string {
		sampling := Sampling{Constraint: constraint, Temperature: 1.2, Seed: new(int64(seed)), Stop: []string{"is"}}
		return strings.Join(record(g.Generate(t.Context(), "a", sampling)).pieces, "")
	}
	together := make([]string, 12)
	var group sync.WaitGroup
	for seed := range together {
		group.Go(func() { together[seed] = generate(seed) })
	}
	group.Wait()
	for seed, text := range together {
		if alone := generate(seed); alone != text || !regexp.MustCompile("^"+pattern+"$").MatchString(text) {
			t.Errorf("seed %d: %q together, and %q alone", seed, text, alone)
		}
	}
}

func TestConstrainedTextsSharePassesWithOthers(t *testing.T) {
	const texts, length = 8, 40
	g := openGenerator(t, decodertest.Random(t, nil))
	var passes atomic.Int64
	count := func(e exec.Event) {
		if e.Origin == "layers.0.self_attn" && e.Op == "SequenceAttention" {
			passes.Add(1)
			time.Sleep(5 * time.Millisecond) // so that no text ends before the others have come
		}
	}
	ctx := generate.WithSettings(t.Context(), generate.Settings{Observe: count, NoDrafts: true})
	constraints := []*Constraint{nil, sure(NewPattern(`[a-z]{100}`))}
	var group sync.WaitGroup
	for i := range texts {
		sampling := Sampling{Constraint: constraints[i%2], MaxTokens: length}
		group.Go(func() {
			if got := record(g.Generate(ctx, "a", sampling)); got.last.Usage.Generated != length {
				t.Errorf("text %d: %+v", i, got)
			}
		})
	}
	group.Wait()
	if n := passes.Load(); n < length || n >= 2*length {
		t.Errorf("%d texts of %d tokens took %d passes", texts, length, n)
	}
}

func TestForcedTokensShareAChoice(t *testing.T) {
	g := openGenerator(t, decodertest.Random(t, nil))
	run := generation{Generator: g}
	if err := run.prepare([]int64{0}, Sampling{Constraint: sure(NewChoices("abcde1", "abcde2"))}); err != nil {
		t.Fatal(err)
	}
	run.reply.begin(answer)
	choice, err := run.choose(make([]float32, decodertest.Vocabulary), generate.Progress{Longest: 100})
	if want := []int64{'a', 'b', 'c', 'd'}; err != nil || !slices.Equal(choice.IDs, want) {
		t.Errorf("got %v (%v), want %v", choice.IDs, err, want)
	}
}

func TestExtract(t *testing.T) {
	type order struct {
		Count uint8     `json:"count"`
		Due   time.Time `json:"due"`
		Note  string    `json:"note,omitempty"`
	}
	const script = `{"count": 255, "due": "2024-02-29T10:00:00Z"}`
	g := openGenerator(t, decodertest.Scripted(t, plainTemplate, script))
	messages := []Message{{Role: "user", Content: "a"}}
	got, err := Extract[order](t.Context(), g, messages, Sampling{})
	if want := (order{Count: 255, Due: time.Date(2024, 2, 29, 10, 0, 0, 0, time.UTC)}); err != nil || got != want {
		t.Errorf("got %+v (%v)", got, err)
	}
	got, err = Extract[order](t.Context(), g, messages, Sampling{MaxTokens: len(script) - 1})
	if !errors.Is(err, ErrCutShort) || got != (order{}) {
		t.Errorf("cut short: got %+v (%v)", got, err)
	}
	if _, err := Extract[chan int](t.Context(), g, messages, Sampling{}); !errors.Is(err, skiff.ErrBadInput) {
		t.Errorf("a channel: %v", err)
	}
}

// shout is decoded from a string, though it is a struct.
type shout struct{ Text string }

func (s *shout) UnmarshalText(text []byte) error {
	s.Text = strings.ToUpper(string(text))
	return nil
}

// Whatever a model writes under a type's schema must decode into that type.
func TestExtractFillsEveryKindOfField(t *testing.T) {
	type inner struct {
		Flag *bool
		Pair [2]int8
	}
	type record struct {
		inner
		Small  float32
		Large  uint64
		Signed int
		Bytes  []byte
		When   *time.Time
		Cry    shout
		Wait   time.Duration
		List   []inner
		Hidden string `json:"-"`
	}
	g := openGenerator(t, decodertest.Random(t, nil))
	for seed := range int64(10) {
		sampling := Sampling{Temperature: 5, Seed: &seed, LogitBias: map[int64]float64{'"': 15, ']': 15}}
		if _, err := Extract[record](t.Context(), g, []Message{{Role: "user"}}, sampling); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

func TestInstructionGoesToTheUsersLastMessage(t *testing.T) {
	messages := []Message{{Role: "user", Content: "a"}, {Role: "user", Content: "b"}, {Role: "tool", Content: "c"}}
	got := sure(NewSchema([]byte(`{ "type": "null" }`))).instruct(messages)
	want := "b\n\nAnswer with JSON that fits this schema: " + `{"type":"null"}`
	if got[0].Content != "a" || got[1].Content != want || got[2].Content != "c" || messages[1].Content != "b" {
		t.Errorf("got %+v from %+v", got, messages)
	}
}

func TestLogprobsAreTheModelsOwn(t *testing.T) {
	g := openGenerator(t, decodertest.Reciting(t, ">a", decodertest.End, nil))
	sampling := Sampling{MaxTokens: 1, Logprobs: true, TopLogprobs: 2, LogitBias: map[int64]float64{'z': 100}}
	got := record(g.Generate(t.Context(), ">", sampling))
	// The norm of a one-hot vector gives the root of its length, which the head doubles for the script's next byte.
	unit := 1 / math.Sqrt(1.0/decodertest.Vocabulary+1e-6)
	total := math.Log(math.Exp(2*unit) + math.Exp(unit) + decodertest.Vocabulary - 2)
	want := []Logprob{
		{'z', []byte("z"), -total}, {'a', []byte("a"), 2*unit - total}, {256, []byte("<end>"), unit - total},
	}
	if got.err != nil || len(got.last.Logprobs.Top) != 2 {
		t.Fatalf("got %+v", got)
	}
	for i, p := range append([]Logprob{got.last.Logprobs.Logprob}, got.last.Logprobs.Top...) {
		if p.ID != want[i].ID || string(p.Bytes) != string(want[i].Bytes) || math.Abs(p.Value-want[i].Value) > 1e-4 {
			t.Errorf("got %+v, want %+v", p, want[i])
		}
	}
}

func TestSentencePiecesFirstSpaceIsNoPartOfAnAnswer(t *testing.T) {
	const model = `"model": {"type": "BPE", "merges": [], "vocab": {"▁yes": 0, "yes": 1, "▁no": 2, "Ġyes": 3}}`
	const pieces, bytes = `{"type": "Metaspace", "replacement": "▁"}`, `{"type": "ByteLevel"}`
	for _, test := range []struct {
		decoder, choice, want string
		ids                   []int64
	}{
		{pieces, "yes no", "yes no", []int64{0, 2}},
		{pieces, "yes no", "yes no", []int64{1, 2}},
		{pieces, " yes no", " yes no", []int64{0, 2}},
		{bytes, "yes", "", []int64{3}},
	} {
		words := sure(tokenizer.Parse([]byte(`{` + model + `, "decoder": ` + test.decoder + `}`)))
		r := reply{form: sure(NewChoices(test.choice)).grammar, spellings: sure(newSpellings(words, nil))}
		r.begin(answer)
		text := ""
		for _, id := range test.ids {
			logits, token := make([]float32, 4), Token{ID: id}
			if err := r.restrict(logits, nil); err == nil && logits[id] != ruledOut {
				sure(r.add(&token))
			}
			text += token.Text
		}
		if text != test.want || r.isWhole() != (text != "") {
			t.Errorf("%+v: got %q", test, text)
		}
	}
}
