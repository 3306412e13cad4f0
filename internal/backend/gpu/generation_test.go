package gpu_test

import (
	"math"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/gguftest"
	"github.com/skiff/skiff/internal/testing/parity"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/task"
	"github.com/skiff/skiff/tensor"
)

func loadDecoder(t *testing.T, model string, place device.Place, precision device.Precision) *generate.Decoder {
	t.Helper()
	source, err := engine.FromPath(model)
	check(t, err)
	config := parity.Config(t, place, 1)
	config.Precision = precision
	decoder, err := generate.Load(source, config)
	check(t, err)
	t.Cleanup(decoder.Close)
	return decoder
}

func idsOf(text string) (ids []int64) {
	for _, letter := range []byte(text) {
		ids = append(ids, int64(letter))
	}
	return ids
}

func TestDecodersGiveTheCPUsLogits(t *testing.T) {
	wide := decodertest.Random(t, decodertest.Settings{"hidden_size": 64, "tie_word_embeddings": true})
	for name, model := range map[string]string{
		"bfloat16":        decodertest.Random(t, decodertest.Settings{"dtype": "bfloat16"}),
		"4-bit GGUF":      gguftest.Decoder(t, wide).SeedBlocks(quant.Q4_0).Save(t),
		"GPT-2":           decodertest.RandomGPT2(t, nil),
		"LFM2":            decodertest.RandomLFM2(t),
		"Qwen3.5":         decodertest.RandomQwen35(t),
		"Qwen3's experts": decodertest.RandomMixture(t),
	} {
		t.Run(name, func(t *testing.T) {
			// At high precision the CPU multiplies by a GGUF's weights in float32, as a device does.
			onCPU := loadDecoder(t, model, device.CPU, device.High)
			onDevice := loadDecoder(t, model, onGPU(t), device.Normal)
			long := "a catsup" + strings.Repeat(" on it", 60)
			// The cache grows in place, moves, and is cut.
			for _, text := range []string{"a ca", "a cat", "a cats", long, "a dog"} {
				got, err := onDevice.Logits(t.Context(), idsOf(text))
				check(t, err)
				want, err := onCPU.Logits(t.Context(), idsOf(text))
				check(t, err)
				testenv.Near(t, text, tensor.Of(got, len(got)), tensor.Of(want, len(want)), 1e-4)
			}
		})
	}
}

func generated(t *testing.T, g *task.Generator, sampling task.Sampling) (ids []int64) {
	t.Helper()
	for token, err := range g.Generate(t.Context(), "Once upon a time", sampling) {
		check(t, err)
		ids = append(ids, token.ID)
	}
	return ids
}

func newGenerator(t *testing.T, model string, place device.Place) *task.Generator {
	t.Helper()
	g, err := task.NewGenerator(t.Context(), model, task.WithModelOptions(skiff.WithDevice(place)))
	check(t, err)
	t.Cleanup(func() { check(t, g.Close()) })
	return g
}

func TestSamplingFromTheShortlistGivesTheCPUsText(t *testing.T) {
	model := decodertest.Random(t, nil)
	onDevice, onCPU := newGenerator(t, model, onGPU(t)), newGenerator(t, model, device.CPU)
	for _, sampling := range []task.Sampling{
		{}, {Temperature: 1, TopK: 50, TopP: 0.9}, {Temperature: 1}, {RepetitionPenalty: 2},
	} {
		sampling.MaxTokens, sampling.Seed = 12, new(int64(1))
		if got, want := generated(t, onDevice, sampling), generated(t, onCPU, sampling); !slices.Equal(got, want) {
			t.Errorf("%+v gives %v, want %v", sampling, got, want)
		}
	}
}

// A pass has shortlists only if all its texts can do with them, so a text may have one for some of its tokens.
func TestTextsThatSharePassesGiveTheCPUsTexts(t *testing.T) {
	model := decodertest.Random(t, nil)
	onDevice, onCPU := newGenerator(t, model, onGPU(t)), newGenerator(t, model, device.CPU)
	letters, err := task.NewPattern("[a-f]{9}")
	check(t, err)
	prompt := strings.Repeat("Once upon a time. ", 4) // which has drafts to offer, and takes over a page
	tokensOf := func(g *task.Generator, sampling task.Sampling) (ids []int64) {
		for token, err := range g.Generate(t.Context(), prompt, sampling) {
			if err != nil {
				t.Error(err)
			}
			ids = append(ids, token.ID)
		}
		return ids
	}
	var texts sync.WaitGroup
	for _, sampling := range []task.Sampling{
		{MaxTokens: 60}, {MaxTokens: 30, Temperature: 2, TopK: 63}, {MaxTokens: 8, Temperature: 2, TopK: 64},
		{MaxTokens: 12, Constraint: letters}, {MaxTokens: 4, Logprobs: true},
	} {
		sampling.Seed = new(int64(1))
		texts.Go(func() {
			if got, want := tokensOf(onDevice, sampling), tokensOf(onCPU, sampling); !slices.Equal(got, want) {
				t.Errorf("%+v gives %v, want %v", sampling, got, want)
			}
		})
	}
	texts.Wait()
}

func TestEachRowOfADraftHasItsOwnShortlist(t *testing.T) {
	decoder := loadDecoder(t, decodertest.Random(t, nil), onGPU(t), device.Normal)
	text := idsOf(strings.Repeat("a cat, ", 4))
	const prompted = 16
	// The text is dictated and repeats itself, so its drafts are right.
	likeliestAlong := func(likeliest int) (best []int64, passes int) {
		var before calls
		choose := func(logits []float32, p generate.Progress) (generate.Choice[bool], error) {
			if now := shared.tally(); now != before {
				before = now
				passes++
			}
			id := int64(slices.Index(logits, slices.Max(logits)))
			if likeliest > 0 {
				id = p.Shortlist[id]
			}
			next := prompted + len(best)
			best = append(best, id)
			return generate.Choice[bool]{IDs: []int64{text[next]}, Ends: next == len(text)-1}, nil
		}
		request := generate.Request[bool]{Prompt: text[:prompted], Choose: choose, Likeliest: likeliest}
		for _, err := range generate.Continue(t.Context(), decoder, request) {
			check(t, err)
		}
		return best, passes
	}
	got, passes := likeliestAlong(1)
	if want, _ := likeliestAlong(0); !slices.Equal(got, want) || passes >= len(got) {
		t.Errorf("%d passes give %v, want fewer passes than tokens, and %v", passes, got, want)
	}
}

func TestAGraphWithNoMemoryLeavesThePlaceUsable(t *testing.T) {
	model, sampling := decodertest.Random(t, nil), task.Sampling{MaxTokens: 8}
	onDevice := newGenerator(t, model, onGPU(t))
	shared.starvesGraphs.Store(true)
	defer shared.starvesGraphs.Store(false)
	got, want := generated(t, onDevice, sampling), generated(t, newGenerator(t, model, device.CPU), sampling)
	if !slices.Equal(got, want) || shared.tally().graphs == 0 {
		t.Errorf("got %v with %d graphs, want %v with some", got, shared.tally().graphs, want)
	}
}

// smolLM2 has the layers of SmolLM2-135M, but narrow ones.
func smolLM2(t *testing.T) string {
	settings := decodertest.Settings{"num_hidden_layers": 30, "tie_word_embeddings": true, "dtype": "bfloat16"}
	return decodertest.Random(t, settings)
}

func TestATokenTakesFewKernelsAndCopiesNoCache(t *testing.T) {
	decoder := loadDecoder(t, smolLM2(t), onGPU(t), device.Normal)
	const first, more = 5, 10
	var tallies []calls
	choose := func([]float32, generate.Progress) (generate.Choice[bool], error) {
		tallies = append(tallies, shared.tally())
		return generate.Choice[bool]{IDs: []int64{int64(len(tallies))}, Ends: len(tallies) > first+more}, nil
	}
	request := generate.Request[bool]{Prompt: idsOf("Hello"), Choose: choose, Likeliest: 1}
	for _, err := range generate.Continue(t.Context(), decoder, request) {
		check(t, err)
	}
	extra := tallies[first+more].less(tallies[first])
	t.Logf("%d tokens take %+v", more, extra)
	if extra.kernels > 200*more || extra.copies > 0 || extra.bytesRead > 1024*more {
		t.Errorf("%d tokens take %+v", more, extra)
	}
	// The others stand between the uploads of the step's lists, or after the last layer's.
	if extra.replayed < extra.kernels*9/10 {
		t.Errorf("only %d of %d kernels were replayed", extra.replayed, extra.kernels)
	}
}

func TestClosingAGeneratorFreesItsMemory(t *testing.T) {
	s := &spy{}
	place := newPlace(t, s, nil)
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // so that no clean-up hides a leak
	g := newGenerator(t, decodertest.Random(t, nil), place)
	generated(t, g, task.Sampling{MaxTokens: 5})
	check(t, g.Close())
	const faultRecords = 1 // which the place keeps
	if live, _ := s.counts(); live > faultRecords || s.tally().graphs > 0 {
		t.Errorf("%d allocations and %d graphs are left", live, s.tally().graphs)
	}
}

func TestWhisperGivesTheCPUsText(t *testing.T) {
	place := onGPU(t)
	model := decodertest.RandomWhisper(t)
	var texts [][]task.Segment
	for _, place := range []device.Place{place, device.CPU} {
		transcriber, err := task.NewTranscriber(t.Context(), model, task.WithModelOptions(skiff.WithDevice(place)))
		check(t, err)
		defer transcriber.Close()
		var segments []task.Segment
		sound := task.NewAudio(decodertest.Babble(3), 16000)
		for segment, err := range transcriber.Transcribe(t.Context(), sound, task.TranscribeOptions{}) {
			check(t, err)
			segments = append(segments, segment)
		}
		texts = append(texts, segments)
	}
	same := func(a, b task.Segment) bool {
		return slices.Equal(a.Tokens, b.Tokens) && math.Abs(a.Confidence.Logprob-b.Confidence.Logprob) < 1e-4
	}
	if len(texts[1]) == 0 || !slices.EqualFunc(texts[0], texts[1], same) {
		t.Errorf("got %+v, want %+v", texts[0], texts[1])
	}
}
