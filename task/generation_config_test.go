package task

import (
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/decodertest"
)

func configured(t *testing.T, config decodertest.Settings) *Generator {
	dir := decodertest.Reciting(t, "abc", decodertest.End, decodertest.Settings{"top_k": 7})
	if config != nil {
		decodertest.WriteJSON(t, filepath.Join(dir, generationFile), config)
	}
	return openGenerator(t, dir)
}

func TestSamplingFollowsTheModel(t *testing.T) {
	type settings = decodertest.Settings
	sampled := settings{"do_sample": true, "temperature": 0.7, "top_p": 0.8, "top_k": 20, "repetition_penalty": 1.1}
	for name, test := range map[string]struct {
		config settings
		given  Overrides
		want   Sampling
	}{
		"nothing stated": {settings{}, Overrides{}, Sampling{TopK: 50, TopP: 1}},
		"no file":        {nil, Overrides{}, Sampling{TopK: 7, TopP: 1}},
		"sampled": {sampled, Overrides{},
			Sampling{Temperature: 0.7, TopK: 20, TopP: 0.8, RepetitionPenalty: 1.1}},
		"made greedy": {sampled, Overrides{Temperature: new(0.0)},
			Sampling{TopK: 20, TopP: 0.8, RepetitionPenalty: 1.1}},
		"do_sample is off": {settings{"temperature": 0.6}, Overrides{}, Sampling{TopK: 50, TopP: 1}},
		"turned on": {settings{"temperature": 0.6}, Overrides{TopK: new(0)},
			Sampling{Temperature: 0.6, TopP: 1}},
		"lengths": {settings{"max_length": 9, "max_new_tokens": 4}, Overrides{},
			Sampling{TopK: 50, TopP: 1, MaxTokens: 4}},
		"max_length":       {settings{"max_length": 9}, Overrides{}, Sampling{TopK: 50, TopP: 1, MaxLength: 9}},
		"unsampled cutoff": {settings{"typical_p": 0.5, "num_beams": 1}, Overrides{}, Sampling{TopK: 50, TopP: 1}},
		"lists": {
			settings{
				"stop_strings": "x", "suppress_tokens": []int{5}, "bad_words_ids": [][]int{{1, 2}, {decodertest.End}},
			},
			Overrides{},
			Sampling{TopK: 50, TopP: 1, Stop: []string{"x"}, Banned: [][]int64{{1, 2}, {5}}},
		},
	} {
		got, err := configured(t, test.config).Sampling(test.given)
		if err != nil || !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	for name, value := range (settings{"num_beams": 4, "typical_p": 0.5, "sequence_bias": []any{[]any{[]int{1}, 2}}}) {
		_, err := configured(t, settings{name: value, "do_sample": true}).Sampling(Overrides{})
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestLengthSettings(t *testing.T) {
	g := configured(t, decodertest.Settings{"do_sample": true, "temperature": 100})
	for _, test := range []struct {
		sampling Sampling
		want     int
	}{{Sampling{}, 3}, {Sampling{MaxLength: 3}, 2}, {Sampling{MinTokens: 5}, 6}} {
		if got := record(g.Generate(t.Context(), "a", test.sampling)); got.err != nil || len(got.ids) != test.want {
			t.Errorf("%+v gives %v, %v; want %d tokens", test.sampling, got.ids, got.err, test.want)
		}
	}
}
