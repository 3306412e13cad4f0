package generate

import (
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

// LongRoPE with one factor for all points is linear scaling, by the short factor or the long.
func TestALongTextSharesNothingWithAShortOne(t *testing.T) {
	const short = 100
	with := func(rope decodertest.Settings) *Decoder {
		d := load(decodertest.Random(t, decodertest.Settings{"rope_scaling": rope}), onCPU())
		t.Cleanup(d.Close)
		return d
	}
	both := with(decodertest.Settings{
		"rope_type": "longrope", "original_max_position_embeddings": short, "attention_factor": 1,
		"short_factor": slices.Repeat([]int{2}, 8), "long_factor": slices.Repeat([]int{8}, 8),
	})
	byLength := map[bool]*Decoder{
		false: with(decodertest.Settings{"rope_type": "linear", "factor": 2}),
		true:  with(decodertest.Settings{"rope_type": "linear", "factor": 8}),
	}
	// The text repeats itself, so drafts would run past the short context if they could.
	text := slices.Repeat([]int64{0, 7, 3, 9, 4}, 30)
	for _, start := range []int{short - 11, short + 20, short - 3, short} {
		length := start
		follow := func(logits []float32, _ Progress) (Choice[[]float32], error) {
			length++
			next := text[length-1 : length]
			return Choice[[]float32]{IDs: next, Ends: length == start+16, Value: slices.Clone(logits)}, nil
		}
		read := start
		for got, err := range Continue(t.Context(), both, Request[[]float32]{Prompt: text[:start], Choose: follow}) {
			want, wantErr := byLength[read > short].Logits(t.Context(), text[:read])
			if err != nil || wantErr != nil {
				t.Fatal(err, wantErr)
			}
			testenv.Near(t, "the logits", tensor.Of(got, len(got)), tensor.Of(want, len(want)), 1e-5)
			read++
		}
	}
}
