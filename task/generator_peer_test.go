package task

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

type decoderCase struct {
	name                  string
	Config, DType         string // of a model that the peer seeds and saves
	Model, Prompt, Arrays string
	Messages              []Message
}

type decoderAnswer struct {
	Greedy, Penalised, Reply []int64
	Rendered                 string
}

// spacedTemplate leans on what transformers sets up: trimmed blocks, named tokens, filters and Python's methods.
const spacedTemplate = `{%- set state = namespace(turns=0) %}
{% if tools is not none or messages[0].role != 'system' %}unexpected{% endif %}
{% for message in messages[1:] %}
    {% if message['role'] == 'user' %}
        {% set state.turns = state.turns + 1 %}
[{{ state.turns }}] {{ message.content | trim | tojson }}
    {% else %}
        {{- message.content.split('.')[0].upper() + eos_token }}
    {% endif %}
{% endfor %}
{% if add_generation_prompt %}{{ messages[0].content }}:{% endif %}
>
`

func TestDecodersMatchTransformers(t *testing.T) {
	python := testenv.Python(t)
	testenv.Network(t)
	seeded := func(name, dtype, config string) decoderCase {
		dir := t.TempDir()
		decodertest.WriteTokenizer(t, dir)
		config = `{"vocab_size": 260, "bos_token_id": null, "eos_token_id": null, ` + config + "}"
		prompt := strings.Repeat("Seeded weights say little. ", 5)
		return decoderCase{name: name, Config: config, DType: dtype, Model: dir, Prompt: prompt}
	}
	const small = `"hidden_size": 48, "intermediate_size": 80, "num_hidden_layers": 2,
		"num_attention_heads": 6, "num_key_value_heads": 2, `
	const story = "The history of the lighthouse begins in 1823, when a café owner from"
	talk := []Message{
		{Role: "system", Content: "Be brief"},
		{Role: "user", Content: ` Say "café" <b> `},
		{Role: "assistant", Content: "Café. Anything else?"},
		{Role: "user", Content: "Why is the sky blue?"},
	}
	cases := []decoderCase{
		seeded("Llama with biases", "float32", small+`"model_type": "llama",
			"attention_bias": true, "mlp_bias": true, "tie_word_embeddings": true`),
		seeded("Llama 3", "bfloat16", small+`"model_type": "llama", "head_dim": 32,
			"rope_parameters": {"rope_type": "llama3", "rope_theta": 5e4,
			"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}`),
		seeded("Llama, stretched", "float16", small+`"model_type": "llama",
			"rope_parameters": {"rope_type": "linear", "rope_theta": 1e4, "factor": 3.0}`),
		seeded("Qwen2", "bfloat16", small+`"model_type": "qwen2", "tie_word_embeddings": true`),
		seeded("Qwen3", "float32", small+`"model_type": "qwen3", "head_dim": 16`),
		seeded("GPT-2", "float16", `"model_type": "gpt2",
			"n_embd": 45, "n_head": 3, "n_layer": 2, "scale_attn_by_inverse_layer_idx": true`),
		{name: "distilgpt2", Model: "hf:distilbert/distilgpt2", Prompt: story},
		{name: "SmolLM2", Model: defaultGenerator, Prompt: story, Messages: talk[1:]},
	}
	cases[0].Messages = talk
	templatePath := filepath.Join(cases[0].Model, "chat_template.jinja")
	if err := os.WriteFile(templatePath, []byte(spacedTemplate), 0o666); err != nil {
		t.Fatal(err)
	}
	for i := range cases {
		cases[i].Arrays = filepath.Join(t.TempDir(), "arrays.safetensors")
	}
	input, _ := json.Marshal(cases)
	var complaints bytes.Buffer
	peer := exec.CommandContext(t.Context(), python, filepath.Join("testdata", "decoders.py"))
	peer.Stdin = bytes.NewReader(input)
	peer.Stderr = &complaints
	peer.Env = append(os.Environ(), "HF_HUB_DISABLE_TELEMETRY=1")
	output, err := peer.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &complaints)
	}
	var answers []decoderAnswer
	if err := json.Unmarshal(output, &answers); err != nil || len(answers) != len(cases) {
		t.Fatalf("%d answers to %d cases: %v", len(answers), len(cases), err)
	}
	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			compareLogits(t, c)
			compareTokens(t, c, answers[i])
		})
	}
}

func compareLogits(t *testing.T, c decoderCase) {
	file, err := tensorfile.Read(c.Arrays)
	if err != nil {
		t.Fatal(err)
	}
	arrays := map[string]*tensor.Tensor{}
	for _, named := range file.Tensors {
		arrays[named.Name] = named.Tensor
	}
	want := arrays["logits"]
	delete(arrays, "logits")
	site, err := new(locate.Finder).Find(c.Model)
	if err != nil {
		t.Fatal(err)
	}
	path, err := site.Model(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	model, err := skiff.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	outputs, err := model.Run(t.Context(), arrays)
	if err != nil {
		t.Fatal(err)
	}
	got, mask := tensor.Data[float32](outputs["logits"]), tensor.Data[int64](arrays["attention_mask"])
	for i := range got { // the logits of padding mean nothing, but must be finite
		got[i] *= float32(mask[i/want.Shape().At(2)])
	}
	testenv.Near(t, "the logits", outputs["logits"], want, 1e-4)
}

func compareTokens(t *testing.T, c decoderCase, want decoderAnswer) {
	g := openGenerator(t, c.Model)
	sampling := Sampling{MaxTokens: 32}
	got := record(g.Generate(t.Context(), c.Prompt, sampling))
	if len(got.ids) != 32 || !slices.Equal(got.ids, want.Greedy) {
		t.Errorf("got %v, %v, want %v", got.ids, got.err, want.Greedy)
	}
	if c.Messages != nil {
		if got, err := g.template.render(t.Context(), c.Messages, nil, nil); got.String != want.Rendered {
			t.Errorf("the template gives %q, %v, want %q", got.String, err, want.Rendered)
		}
		if got := record(g.Reply(t.Context(), c.Messages, sampling)); !slices.Equal(got.ids, want.Reply) {
			t.Errorf("the reply is %v, %v, want %v", got.ids, got.err, want.Reply)
		}
	}
	sampling.RepetitionPenalty = 1.5
	if c.Config != "" {
		if got := record(g.Generate(t.Context(), c.Prompt, sampling)); !slices.Equal(got.ids, want.Penalised) {
			t.Errorf("with a penalty: got %v, %v, want %v", got.ids, got.err, want.Penalised)
		}
	}
}
