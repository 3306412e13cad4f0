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
		if strings.Contains(config, "gemma3") { // its own class would replace the tokenizer's steps
			plain := decodertest.Settings{"tokenizer_class": "TokenizersBackend"}
			decodertest.WriteJSON(t, filepath.Join(dir, "tokenizer_config.json"), plain)
		}
		config = `{"vocab_size": 260, "bos_token_id": null, "eos_token_id": null, "pad_token_id": null, ` + config + "}"
		prompt := strings.Repeat("Seeded weights say little. ", 10)
		return decoderCase{name: name, Config: config, DType: dtype, Model: dir, Prompt: prompt}
	}
	const small = `"hidden_size": 48, "intermediate_size": 80, "num_hidden_layers": 2,
		"num_attention_heads": 6, "num_key_value_heads": 2, `
	const longRope = `"partial_rotary_factor": 0.75,
		"rope_parameters": {"rope_type": "longrope", "short_factor": [1, 1.2, 2], "long_factor": [1.5, 4, 20]}`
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
		seeded("Qwen2, with windows", "float32", small+`"model_type": "qwen2",
			"use_sliding_window": true, "sliding_window": 5, "max_window_layers": 1`),
		seeded("Qwen3, with YaRN", "float32", small+`"model_type": "qwen3", "head_dim": 32, "sliding_window": 70,
			"use_sliding_window": true, "layer_types": ["sliding_attention", "full_attention"],
			"rope_parameters": {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512}`),
		seeded("Granite, with YaRN's rarer settings", "bfloat16", small+`"model_type": "granite", "mlp_bias": true,
			"embedding_multiplier": 3, "attention_multiplier": 0.2, "residual_multiplier": 0.7, "logits_scaling": 4,
			"rope_parameters": {"rope_type": "yarn", "rope_theta": 50.0, "factor": 8.0, "truncate": false,
			"original_max_position_embeddings": 64, "beta_fast": 6, "beta_slow": 2, "mscale": 2, "mscale_all_dim": 1}`),
		seeded("Mistral", "float16", small+`"model_type": "mistral", "sliding_window": 6, "head_dim": 10`),
		seeded("Mistral, with no window", "float32", small+`"model_type": "mistral", "sliding_window": null`),
		seeded("SmolLM3", "float32", small+`"model_type": "smollm3", "no_rope_layer_interval": 2,
			"use_sliding_window": true, "sliding_window": 4, "attention_bias": true`),
		seeded("Gemma 3", "bfloat16", small+`"model_type": "gemma3_text", "head_dim": 12, "sliding_window": 5,
			"sliding_window_pattern": 2, "query_pre_attn_scalar": 30, "final_logit_softcapping": 3.0,
			"rope_local_base_freq": 90.0, "rope_scaling": {"rope_type": "linear", "factor": 8.0},
			"tie_word_embeddings": false`),
		seeded("Phi-3, on a long text", "float32", small+`"model_type": "phi3", "sliding_window": 7,
			"original_max_position_embeddings": 8, `+longRope),
		seeded("Phi-3, on a text that becomes long", "bfloat16", small+`"model_type": "phi3",
			"original_max_position_embeddings": 290, `+longRope),
		seeded("LFM2", "float32", small+`"model_type": "lfm2", "full_attn_idxs": [1], "block_multiple_of": 8,
			"tie_word_embeddings": false`),
		seeded("LFM2, with biases", "bfloat16", small+`"model_type": "lfm2", "conv_bias": true, "conv_L_cache": 4,
			"layer_types": ["full_attention", "conv"], "block_auto_adjust_ff_dim": false`),
		seeded("Qwen3.5", "float32", small+`"model_type": "qwen3_5_text", "head_dim": 16, "linear_key_head_dim": 12,
			"linear_value_head_dim": 20, "linear_num_key_heads": 2, "linear_num_value_heads": 6,
			"full_attention_interval": 2`),
		seeded("Qwen3's experts", "bfloat16", small+`"model_type": "qwen3_moe", "num_experts": 5,
			"num_experts_per_tok": 2, "moe_intermediate_size": 24, "norm_topk_prob": true`),
		seeded("Qwen3's experts, in one layer", "float32", small+`"model_type": "qwen3_moe", "num_experts": 4,
			"num_experts_per_tok": 3, "moe_intermediate_size": 12, "mlp_only_layers": [1],
			"use_sliding_window": true, "sliding_window": 9`),
		seeded("Gemma 3 that sees", "float32", `"model_type": "gemma3", "mm_tokens_per_image": 1,
			"text_config": {`+small+`"vocab_size": 260, "head_dim": 8, "sliding_window": 5, "eos_token_id": null},
			"vision_config": {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1,
			"num_attention_heads": 1, "image_size": 2, "patch_size": 2}`),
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
