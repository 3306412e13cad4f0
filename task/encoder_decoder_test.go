package task

import (
	"context"
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

// t5PageBytes is the size of a page of decodertest.RandomT5: keys and values for 64 positions.
const t5PageBytes = 2 * 64 * 128 * 4

// paddedLogprobs returns those of each token of a text, from the graph that has no cache.
func paddedLogprobs(t *testing.T, dir, prompt string, ids []int64) (logprobs []float32) {
	model := sure(skiff.Load(dir))
	defer model.Close()
	var source []int64
	for _, b := range []byte(prompt) {
		source = append(source, int64(b))
	}
	outputs := sure(model.Run(t.Context(), map[string]*tensor.Tensor{
		"input_ids":         tensor.Of(source, 1, len(source)),
		"decoder_input_ids": tensor.Of(append([]int64{decodertest.Turn}, ids...), 1, 1+len(ids)),
	}))
	rows := slices.Collect(slices.Chunk(tensor.Data[float32](outputs["logits"]), decodertest.Vocabulary))
	for i, id := range ids {
		total := 0.0
		for _, logit := range rows[i] {
			total += math.Exp(float64(logit))
		}
		logprobs = append(logprobs, rows[i][id]-float32(math.Log(total)))
	}
	return logprobs
}

// The source and the text each take several pages, which the beams share and copy.
func TestBeamsKeepTheirOwnKeysAndValues(t *testing.T) {
	dir := decodertest.RandomT5(t, nil)
	for precision, tolerance := range map[device.Precision]float64{device.Normal: 1e-4, device.Low: 0.05} {
		g := openGenerator(t, dir, WithModelOptions(skiff.WithPrecision(precision)))
		for _, beams := range []int{1, 4} {
			var ids []int64
			var got []float32
			sampling := Sampling{Beams: beams, MaxTokens: 140, NoRepeatNgram: 2, Logprobs: true}
			for token, err := range g.Generate(t.Context(), lighthouse[:200], sampling) {
				if err != nil {
					t.Fatal(err)
				}
				ids, got = append(ids, token.ID), append(got, float32(token.Logprobs.Value))
			}
			want := paddedLogprobs(t, dir, lighthouse[:200], ids)
			testenv.Near(t, precision.String(), tensor.Of(got, len(got)), tensor.Of(want, 140), tolerance)
		}
	}
}

func TestSearchesAreTheSameAloneAndTogether(t *testing.T) {
	dir := decodertest.RandomT5(t, nil)
	alone := openGenerator(t, dir)
	shared := memory.NewPool(64 * t5PageBytes)
	samplings := []Sampling{
		{MaxTokens: 70}, {MaxTokens: 9, Beams: 3}, {MaxTokens: 20, Temperature: 1, Seed: new(int64(4))},
	}
	for name, limit := range map[string]int64{"ample": 0, "tight": 24 * t5PageBytes, "shared": 0} {
		g := openGenerator(t, dir, WithModelOptions(skiff.WithMemoryLimit(limit)))
		ctx := t.Context()
		if name == "shared" {
			ctx = memory.WithAccount(ctx, shared.Open())
		}
		var texts sync.WaitGroup
		for i := range 24 {
			prompt, sampling := lighthouse[i:5*i+1], samplings[i%len(samplings)]
			texts.Go(func() {
				got := record(g.Generate(ctx, prompt, sampling))
				want := record(alone.Generate(t.Context(), prompt, sampling))
				if len(got.ids) != sampling.MaxTokens || !slices.Equal(got.ids, want.ids) {
					t.Errorf("%s, text %d: got %v, %v, want %v", name, i, got.ids, got.err, want.ids)
				}
			})
		}
		texts.Wait()
		_ = g.Close()
	}
	if shared.Held() != 0 {
		t.Errorf("%d bytes of the shared budget are still held", shared.Held())
	}
}

func TestTheMemoryLimitBoundsASearch(t *testing.T) {
	g := openGenerator(t, decodertest.RandomT5(t, nil), WithModelOptions(skiff.WithMemoryLimit(8*t5PageBytes)))
	got := record(g.Generate(t.Context(), "a", Sampling{Beams: 3}))
	if len(got.ids) != 2*64 || got.last.Finish != FinishLength {
		t.Errorf("got %d tokens, %q, %v, want two pages of them", len(got.ids), got.last.Finish, got.err)
	}
	if got := record(g.Generate(t.Context(), "a", Sampling{Beams: 8})); !errors.Is(got.err, memory.ErrTooLarge) {
		t.Errorf("with a page for each of 8 beams: got %v", got.err)
	}
}

func TestEncoderDecodersStopAndKeepToConstraints(t *testing.T) {
	settings := decodertest.Settings{
		"num_beams": 3, "max_length": 9, "forced_bos_token_id": decodertest.Turn,
		"eos_token_id": decodertest.End, "forced_eos_token_id": decodertest.End,
	}
	g := openGenerator(t, decodertest.RandomT5(t, settings))
	sampling := sure(g.Sampling(Overrides{}))
	sampling.LogitBias = map[int64]float64{}
	for letter := range int64(26) {
		sampling.LogitBias['a'+letter] = 50
	}
	for _, sampling.Beams = range []int{sampling.Beams, 1} {
		whole := record(g.Generate(t.Context(), "abc", sampling))
		text := strings.Join(whole.pieces, "")
		if len(text) != 6 || whole.last.Finish != FinishLength || whole.last.Usage != (Usage{Prompt: 3, Generated: 8}) {
			t.Fatalf("got %q, %+v, %v, want six letters between the forced tokens", text, whole.last, whole.err)
		}
		stopping := sampling
		stopping.Stop = []string{text[3:5]}
		got := record(g.Generate(t.Context(), "abc", stopping))
		want, _, _ := strings.Cut(text, text[3:5])
		if strings.Join(got.pieces, "") != want || got.last.Finish != FinishStop {
			t.Errorf("got %q, %q, want %q", got.pieces, got.last.Finish, want)
		}
	}
	const pattern = `[0-9]{2} and so on [xy]`
	got := record(g.Generate(t.Context(), "abc", Sampling{Beams: 3, Constraint: sure(NewPattern(pattern))}))
	if !regexp.MustCompile("^"+pattern+"$").MatchString(strings.Join(got.pieces, "")) || got.last.Finish != FinishStop {
		t.Errorf("got %q, %q, %v", got.pieces, got.last.Finish, got.err)
	}
	if sampled := sure(g.Sampling(Overrides{Temperature: new(0.7)})); sampled.Beams > 1 {
		t.Errorf("sampling has %d beams", sampled.Beams)
	}
}

func TestEncoderDecodersRefuseBadInput(t *testing.T) {
	g := openGenerator(t, decodertest.RandomT5(t, nil))
	for want, c := range map[string]struct {
		prompt   string
		sampling Sampling
	}{
		"the prompt is empty": {"", Sampling{}},
		"context holds 8192":  {strings.Repeat("a", 8193), Sampling{}},
		"65 beams":            {"a", Sampling{Beams: 65}},
		"beams with sampling": {"a", Sampling{Beams: 2, Temperature: 1}},
		"length penalty":      {"a", Sampling{LengthPenalty: math.NaN()}},
		"leaves no room":      {"a", Sampling{MaxLength: 1}},
	} {
		err := record(g.Generate(t.Context(), c.prompt, c.sampling)).err
		if !errors.Is(err, skiff.ErrBadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
	if err := record(g.NewChat().Say(t.Context(), "a", Sampling{})).err; !errors.Is(err, skiff.ErrBadInput) {
		t.Errorf("a chat: got %v", err)
	}
	decoder := openGenerator(t, decodertest.Random(t, nil))
	if err := record(decoder.Generate(t.Context(), "a", Sampling{Beams: 2})).err; !errors.Is(err, skiff.ErrBadInput) {
		t.Errorf("a decoder with beams: got %v", err)
	}
}

func TestEncoderDecodersRefuseGenerationSettings(t *testing.T) {
	for want, settings := range map[string]decodertest.Settings{
		"decoder_start_token_id": {"decoder_start_token_id": nil},
		"the token 260":          {"forced_bos_token_id": 260},
		"early_stopping":         {"early_stopping": "soon"},
		"num_beams":              {"num_beams": 2, "do_sample": true},
		"num_beam_groups":        {"num_beams": 2, "num_beam_groups": 2},
		"does not generate":      {"architectures": []string{"T5EncoderModel"}},
	} {
		g, err := NewGenerator(t.Context(), decodertest.RandomT5(t, settings))
		if err == nil {
			_, err = g.Sampling(Overrides{})
			_ = g.Close()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestGivenBeamsTakeThePlaceOfTheModels(t *testing.T) {
	sampling := func(settings decodertest.Settings, given Overrides) error {
		_, err := openGenerator(t, decodertest.RandomT5(t, settings)).Sampling(given)
		return err
	}
	if err := sampling(decodertest.Settings{"num_beams": 2, "do_sample": true}, Overrides{Beams: new(1)}); err != nil {
		t.Errorf("one beam in place of sampled ones gives %v", err)
	}
	err := sampling(decodertest.Settings{"renormalize_logits": true}, Overrides{Beams: new(2)})
	if !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a setting that would change the search gives %v", err)
	}
	if err := sampling(nil, Overrides{Beams: new(2), TopK: new(5)}); !errors.Is(err, skiff.ErrBadInput) {
		t.Errorf("beams with a top-k give %v", err)
	}
}

func TestASearchEndsWithItsContextOrItsModel(t *testing.T) {
	g := openGenerator(t, decodertest.RandomT5(t, nil))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	interrupt := func(ctx context.Context, how func()) (last error) {
		for _, last = range g.Generate(ctx, "a", Sampling{}) {
			how()
		}
		return last
	}
	if err := interrupt(ctx, cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: got %v", err)
	}
	for range 2 { // under way, and afterwards
		if err := interrupt(t.Context(), func() { _ = g.Close() }); !errors.Is(err, engine.ErrModelClosed) {
			t.Errorf("closed: got %v", err)
		}
	}
}

func TestT5sEncoderEmbeds(t *testing.T) {
	embed := func(class string) []float32 {
		dir := decodertest.RandomT5(t, decodertest.Settings{"architectures": []string{class}})
		embedder := sure(NewEmbedder(t.Context(), dir))
		defer embedder.Close()
		return sure(embedder.Embed(t.Context(), []string{"a cat", "tax"}))[1]
	}
	alone, ofWhole := embed("T5EncoderModel"), embed("T5ForConditionalGeneration")
	if len(alone) != 128 || !slices.Equal(alone, ofWhole) {
		t.Errorf("the encoder gives %v, and the whole model %v", alone, ofWhole)
	}
}
