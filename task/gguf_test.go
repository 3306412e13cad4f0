package task

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/gguftest"
	"github.com/skiff/skiff/internal/testing/testenv"
)

type metadata = gguftest.Metadata

// amongOtherFiles returns a folder and a file in it, beside which lies all that would change a checkpoint.
// Only the file has an adapter beside it, since that would make the folder's name the adapter's.
func amongOtherFiles(t *testing.T, f *gguftest.File) []string {
	all := files{
		"model.gguf": string(f.Bytes()), "config.json": `{"model_type": "llama", "id2label": {"0": "x"}}`,
		"tokenizer.json": "?", "tokenizer_config.json": "?", "generation_config.json": "?", "modules.json": "?",
		"chat_template.jinja": "?", "1_Pooling/config.json": "?",
	}
	folder := testenv.Folder(t, all)
	all["adapter_config.json"] = "?"
	return []string{folder, filepath.Join(testenv.Folder(t, all), "model.gguf")}
}

func TestGGUFGeneratesWhatItsCheckpointDoes(t *testing.T) {
	messages := []Message{{Role: "user", Content: "Say <turn> and <end>"}}
	sampling := Sampling{MaxTokens: 8}
	for _, dir := range []string{decodertest.Random(t, nil), decodertest.RandomGPT2(t, nil)} {
		original := openGenerator(t, dir)
		f := gguftest.Decoder(t, dir)
		unnamed := filepath.Join(testenv.Folder(t, files{"sha256-0": string(f.Bytes())}), "sha256-0")
		for _, model := range append(amongOtherFiles(t, f), testenv.Folder(t, f.Split("m", 2)), unnamed) {
			g := openGenerator(t, model)
			got := record(g.Reply(t.Context(), messages, sampling))
			want := record(original.Reply(t.Context(), messages, sampling))
			// The count of the prompt's tokens shows that those in the message stayed text.
			if got.err != nil || !slices.Equal(got.ids, want.ids) || got.last.Usage.Prompt != want.last.Usage.Prompt {
				t.Errorf("%s: got %+v, want %+v", model, got, want)
			}
		}
	}
}

func TestGGUFEndsATextAtEachEndToken(t *testing.T) {
	tokens := slices.Clone(gguftest.ByteTokenizer()["tokenizer.ggml.tokens"].([]string))
	tokens[decodertest.End] = "<|eot_id|>"
	dir := decodertest.Reciting(t, ">ab", decodertest.End, nil)
	for want, cases := range map[Finish][]metadata{
		FinishLength: {nil},
		FinishStop: {
			{"tokenizer.ggml.eos_token_id": decodertest.End}, {"tokenizer.ggml.eot_token_id": decodertest.End},
			{"tokenizer.ggml.eom_token_id": decodertest.End}, {"tokenizer.ggml.tokens": tokens},
			{"tokenizer.ggml.eos_token_ids": []int32{decodertest.End}},
		},
	} {
		for _, stated := range cases {
			f := gguftest.Decoder(t, dir).With(metadata{"tokenizer.ggml.eot_token_id": nil}).With(stated)
			got := record(openGenerator(t, f.Save(t)).Generate(t.Context(), ">", Sampling{MaxTokens: 5}))
			if strings.Join(got.pieces, "") != "ab" || got.last.Finish != want {
				t.Errorf("%.60v: got %+v", stated, got)
			}
		}
	}
}

func TestGGUFSampling(t *testing.T) {
	const prefix = "general.sampling."
	dir := decodertest.Random(t, nil)
	samplingOf := func(stated metadata) (Sampling, error) {
		f := gguftest.Decoder(t, dir)
		for key, value := range stated {
			f.Metadata[prefix+key] = value
		}
		return openGenerator(t, f.Save(t)).Sampling(Overrides{})
	}
	for _, c := range []struct {
		stated metadata
		want   Sampling
	}{
		{metadata{"mirostat": 2, "penalty_last_n": 64}, Sampling{TopK: 50, TopP: 1}},
		{metadata{"top_k": int32(-1), "mirostat": 0}, Sampling{Temperature: 1, TopP: 1}},
		{metadata{"penalty_repeat": float32(1.1), "penalty_last_n": 0}, Sampling{TopK: 50, TopP: 1}},
		{
			metadata{"temp": float32(0.6), "top_k": 20, "top_p": float32(0.95), "min_p": 0.1, "penalty_repeat": 1.1},
			Sampling{Temperature: 0.6, TopK: 20, TopP: 0.95, MinP: 0.1, RepetitionPenalty: 1.1},
		},
	} {
		if got, err := samplingOf(c.stated); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%v: got %+v, %v", c.stated, got, err)
		}
	}
	for key, value := range (metadata{"mirostat": 2, "xtc_probability": 0.5, "penalty_last_n": 64, "sequence": "x"}) {
		_, err := samplingOf(metadata{"temp": 1.0, "penalty_repeat": 1.1, key: value})
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), prefix+key) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

func TestGGUFEmbeds(t *testing.T) {
	const text = "good good bad good good good good good" // it is cut to the context of 8
	for _, c := range []struct {
		stated  metadata
		pooling string
		modules []string
	}{
		{nil, "mean", nil},
		{metadata{"bert.pooling_type": 1}, "mean", []string{"Normalize"}},
		{metadata{"bert.pooling_type": 2, "bert.normalize_embeddings": false}, "cls", nil},
	} {
		original := tiny.Critic().Folder(t, tiny.Files{
			"config.json":           tiny.CriticConfig(`, "architectures": ["BertModel"]`),
			"modules.json":          modules(append([]string{"Transformer", "Pooling"}, c.modules...)...),
			"1_Pooling/config.json": fmt.Sprintf(`{"pooling_mode": %q}`, c.pooling),
		})
		want, err := opened(t, NewEmbedder, original).Embed(t.Context(), []string{text})
		must(t, err)
		for _, model := range amongOtherFiles(t, gguftest.Encoder().With(c.stated)) {
			got, err := opened(t, NewEmbedder, model).Embed(t.Context(), []string{text})
			if err != nil || !within(got[0], want[0], 1e-6) {
				t.Errorf("%v: got %v, %v, want %v", c.stated, got, err, want)
			}
		}
	}
}

func TestGGUFClassifiesAndReranks(t *testing.T) {
	for _, model := range amongOtherFiles(t, gguftest.Critic()) {
		labels, err := opened(t, NewTextClassifier, model).Classify(t.Context(), []string{"Good good bad"})
		good := logistic(tiny.Praise(1, 5))
		if err != nil || !sameLabels(labels[0], []Label{{"good", good}, {"bad", 1 - good}}) {
			t.Errorf("got %v, %v, want %v for good", labels, err, good)
		}
		matches, err := opened(t, NewReranker, model).Rerank(t.Context(), "good", []string{"bad", "good"})
		if err != nil || matches[0].Index != 1 || math.Abs(matches[0].Logit-tiny.Praise(2, 5)) > 1e-5 {
			t.Errorf("got %v, %v", matches, err)
		}
	}
}

func TestGGUFOfAnotherKindIsRefused(t *testing.T) {
	llama := func(stated metadata) string {
		return gguftest.Decoder(t, decodertest.Random(t, nil)).With(stated).Save(t)
	}
	generate := func(model string) error { _, err := NewGenerator(t.Context(), model); return err }
	embed := func(model string) error { _, err := NewEmbedder(t.Context(), model); return err }
	pooling := func(kind int) string { return gguftest.Encoder().With(metadata{"bert.pooling_type": kind}).Save(t) }
	pointer := testenv.Folder(t, files{"m.gguf": "version https://git-lfs.github.com/spec/v1\n"})
	for want, err := range map[string]error{
		"bert model embeds or scores":        generate(pooling(1)),
		"llama model embeds or scores":       generate(llama(metadata{"llama.pooling_type": 3})),
		`tokenizer.ggml.pre is "viking"`:     generate(llama(metadata{"tokenizer.ggml.pre": "viking"})),
		"several models (a.gguf, b.gguf)":    generate(testenv.Folder(t, files{"a.gguf": "GGUF", "b.gguf": "GGUF"})),
		"Git LFS pointer":                    generate(pointer),
		"m.gguf: the file is a Git LFS":      embed(filepath.Join(pointer, "m.gguf")),
		"pooling_type is that of a reranker": embed(pooling(4)),
		"pooling_type 9 is not supported":    embed(pooling(9)),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
