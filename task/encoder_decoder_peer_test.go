package task

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
	"github.com/skiff/skiff/tokenizer"
)

var largeBarts = flag.Bool("large-barts", false, "also compare bart-large-cnn and bart-large-mnli, of 1.6 GB each")

type encoderDecoderCase struct {
	name          string
	prompts       []string
	Config, DType string // of a model that the peer seeds and saves
	Class, Model  string
	Arrays        string
	Sources       [][]int64
	// Settings are each added to the model's generation config in turn.
	Settings []string
}

const lighthouse = "The lighthouse at the harbour's mouth was built in 1823 by a café owner from Brest, who had " +
	"lost two brothers on the rocks. It burned whale oil until 1870 and paraffin until 1931, when a cable was laid " +
	"from the town. The last keeper left in 1988. On Tuesday the council voted to spend 2 million euros on " +
	"repairing the tower, whose stairs have been closed since a storm cracked them last winter. The work is to begin " +
	"in May and take eighteen months, the mayor said, and the light will stay on throughout. Fishermen welcomed the " +
	"decision, but some councillors said that the money should go to the school, whose roof also leaks."

func seededEncoderDecoders(t *testing.T) []encoderDecoderCase {
	seeded := func(name, class, dtype, config string, settings ...string) encoderDecoderCase {
		dir := t.TempDir()
		decodertest.WritePlainTokenizer(t, dir)
		return encoderDecoderCase{
			name: name, Class: class, DType: dtype, Model: dir, Settings: settings,
			Config:  `{"vocab_size": 260, "eos_token_id": 256, "decoder_start_token_id": 257, ` + config + "}",
			prompts: []string{lighthouse[:150] + "<end>.<end>", "A<end>b<end>", lighthouse[200:240] + "<end><end>"},
		}
	}
	const (
		t5     = `"d_model": 24, "d_kv": 7, "num_heads": 3, "d_ff": 40, "num_layers": 2`
		bart   = `"d_model": 24, "encoder_layers": 3, "decoder_layers": 2, "max_position_embeddings": 160, ` + halves
		greedy = `{"min_new_tokens": 32, "max_new_tokens": 32}`
		long   = `{"num_beams": 3, "min_length": 70, "max_length": 80, "repetition_penalty": 1.3}`
	)
	return []encoderDecoderCase{
		seeded("T5", "T5ForConditionalGeneration", "float32", t5, greedy, long),
		seeded("T5 1.1", "T5ForConditionalGeneration", "bfloat16", t5+`, "feed_forward_proj": "gated-gelu",
			"tie_word_embeddings": false, "num_decoder_layers": 1,
			"relative_attention_num_buckets": 14, "relative_attention_max_distance": 27`, greedy),
		seeded("T5's encoder", "T5EncoderModel", "float16", t5+`, "feed_forward_proj": "gated-silu"`),
		seeded("T5 with no head", "T5Model", "float32", t5+`, "feed_forward_proj": "gelu"`),
		seeded("BART", "BartForConditionalGeneration", "float32", bart+`, "forced_eos_token_id": 256`, greedy, long,
			`{"max_length": 12, "min_length": 6, "forced_bos_token_id": 9, "no_repeat_ngram_size": 2}`,
			`{"num_beams": 4, "max_length": 24}`,
			`{"num_beams": 4, "max_length": 24, "length_penalty": 2.0, "early_stopping": true}`,
			`{"num_beams": 4, "max_length": 24, "length_penalty": 2.0, "early_stopping": false}`,
			`{"num_beams": 4, "max_length": 24, "length_penalty": 2.0, "early_stopping": "never"}`,
			`{"num_beams": 2, "max_length": 24, "length_penalty": -0.5, "min_length": 5, "eos_token_id": [256, 7]}`,
			`{"num_beams": 5, "max_new_tokens": 9, "forced_bos_token_id": 9, "no_repeat_ngram_size": 1}`),
		seeded("BART, untied", "BartForConditionalGeneration", "float16", bart+`, "tie_word_embeddings": false,
			"scale_embedding": true, "activation_function": "relu", "forced_eos_token_id": null`, greedy),
		seeded("BART's classifier", "BartForSequenceClassification", "float32", bart+`, "num_labels": 4`),
		seeded("BART's answers", "BartForQuestionAnswering", "float32", bart),
		seeded("BART with no head", "BartModel", "float32", bart),
	}
}

const halves = `"encoder_attention_heads": 3, "decoder_attention_heads": 2,
	"encoder_ffn_dim": 40, "decoder_ffn_dim": 20`

func publishedEncoderDecoders() []encoderDecoderCase {
	published := func(model, class string, prompts []string, settings ...string) encoderDecoderCase {
		return encoderDecoderCase{name: model, Model: "hf:" + model, Class: class, prompts: prompts, Settings: settings}
	}
	const greedy = `{"min_new_tokens": 32, "max_new_tokens": 32, "num_beams": 1}`
	prompts := []string{"summarize: " + lighthouse, "translate English to German: The house is wonderful."}
	cases := []encoderDecoderCase{
		published("google/flan-t5-small", "T5ForConditionalGeneration", prompts, greedy,
			`{"num_beams": 4, "max_length": 24, "no_repeat_ngram_size": 3, "length_penalty": 2.0}`),
		published("google-t5/t5-small", "T5ForConditionalGeneration", prompts, greedy),
	}
	if *largeBarts {
		pairs := []string{lighthouse + "</s></s>This is about politics.", "It rains.</s></s>It is sunny."}
		cases = append(cases,
			published("facebook/bart-large-cnn", "BartForConditionalGeneration", []string{lighthouse}, greedy, `{}`),
			published("facebook/bart-large-mnli", "BartForSequenceClassification", pairs))
	}
	return cases
}

func TestEncoderDecodersMatchTransformers(t *testing.T) {
	python := testenv.Python(t)
	testenv.Network(t)
	cases := slices.Concat(seededEncoderDecoders(t), publishedEncoderDecoders())
	for i := range cases {
		c := &cases[i]
		c.Arrays = filepath.Join(t.TempDir(), "arrays.safetensors")
		words := sure(loadTokenizer(t.Context(), sure(new(locate.Finder).Find(c.Model))))
		for _, prompt := range c.prompts {
			c.Sources = append(c.Sources, sure(words.Encode(prompt, tokenizer.EncodeOptions{})).IDs)
		}
	}
	var complaints bytes.Buffer
	peer := exec.CommandContext(t.Context(), python, filepath.Join("testdata", "encoder_decoders.py"))
	peer.Stdin = bytes.NewReader(sure(json.Marshal(cases)))
	peer.Stderr = &complaints
	peer.Env = append(os.Environ(), "HF_HUB_DISABLE_TELEMETRY=1")
	output, err := peer.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &complaints)
	}
	var answers [][][][]int64 // by case, settings and prompt
	if err := json.Unmarshal(output, &answers); err != nil || len(answers) != len(cases) {
		t.Fatalf("%d answers to %d cases: %v", len(answers), len(cases), err)
	}
	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			compareOutputs(t, c)
			if c.Settings != nil {
				compareTexts(t, c, answers[i])
			}
		})
	}
}

func compareOutputs(t *testing.T, c encoderDecoderCase) {
	inputs, want := map[string]*tensor.Tensor{}, map[string]*tensor.Tensor{}
	for _, named := range sure(tensorfile.Read(c.Arrays)).Tensors {
		if named.Tensor.DType() == tensor.Int64 {
			inputs[named.Name] = named.Tensor
		} else {
			want[named.Name] = named.Tensor
		}
	}
	site := sure(new(locate.Finder).Find(c.Model))
	model := sure(skiff.Load(sure(site.Model(t.Context()))))
	defer model.Close()
	got := sure(model.Run(t.Context(), inputs))
	for name := range want {
		testenv.Near(t, name, got[name], want[name], 1e-4)
	}
}

// compareTexts writes all of a case's texts at once, so that they share passes.
func compareTexts(t *testing.T, c encoderDecoderCase, want [][][]int64) {
	loaded := openGenerator(t, c.Model)
	var texts sync.WaitGroup
	for i, settings := range c.Settings {
		g := withSettings(t, loaded, settings)
		sampling := sure(g.Sampling(Overrides{}))
		for j, prompt := range c.prompts {
			texts.Go(func() {
				got := record(g.Generate(t.Context(), prompt, sampling))
				if !slices.Equal(got.ids, want[i][j]) {
					t.Errorf("%s, prompt %d:\ngot  %v, %v\nwant %v", settings, j, got.ids, got.err, want[i][j])
				}
			})
		}
	}
	texts.Wait()
}

// withSettings returns a generator of the same model, with more in its generation config.
func withSettings(t *testing.T, loaded *Generator, settings string) *Generator {
	g := *loaded
	g.config = generationConfig{hasEncoder: true}
	for _, text := range [][]byte{sure(json.Marshal(loaded.config.all)), []byte(settings)} {
		if err := json.Unmarshal(text, &g.config); err != nil {
			t.Fatal(err)
		}
	}
	return &g
}
