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

	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

// pairTemplate has the form of Qwen3-Reranker's.
const pairTemplate = `{%- set said = messages | selectattr("role", "eq", "system") | map(attribute="content") -%}
<|im_start|>{{ said | first | default("Judge") }}
Q: {{ messages | selectattr("role", "eq", "query") | map(attribute="content") | first }}
D: {{ messages | selectattr("role", "eq", "document") | map(attribute="content") | first }}<|im_end|>
{% if add_generation_prompt %}Now{% endif %}<think>

`

const conversationTemplate = `{% for m in messages if m.role == "user" %}{{ m.content }}{% endfor %}<think>`

type decoderTask struct {
	name string
	// Job is embed, rerank, or qwen for reranking as Qwen3-Reranker's model card does.
	Job, Class, Tokenizer, Config string
	Template, Prompt              string
	// Modules has sentence-transformers save its own files, with a Pooling module of that mode if it embeds.
	Modules string
	Folder  string
}

func decoderTasks() []decoderTask {
	const (
		qwen  = `"model_type": "qwen3", "head_dim": 16`
		gemma = `"model_type": "gemma3_text", "head_dim": 8, "sliding_window": 7, "sliding_window_pattern": 2`
		delta = `"model_type": "qwen3_5_text", "head_dim": 16, "full_attention_interval": 2, "linear_key_head_dim": 8,
			"linear_value_head_dim": 8, "linear_num_key_heads": 1, "linear_num_value_heads": 2`
		phi = `"model_type": "phi3", "partial_rotary_factor": 0.5, "original_max_position_embeddings": 24,
			"rope_parameters": {"rope_type": "longrope", "short_factor": [1, 1.5], "long_factor": [3, 9]}`
		causal, classifier = "ForCausalLM", "ForSequenceClassification"
	)
	return []decoderTask{
		{name: "Qwen3-Embedding", Job: "embed", Class: causal, Config: qwen, Modules: "lasttoken"},
		{name: "EmbeddingGemma", Job: "embed", Tokenizer: "Gemma", Modules: "mean",
			Config: gemma + `, "use_bidirectional_attention": true`},
		{name: "Qwen3.5", Job: "embed", Tokenizer: "Qwen3_5", Config: delta, Modules: "lasttoken"},
		{name: "LongRoPE", Job: "embed", Config: phi, Modules: "mean"},
		{name: "GPT-2", Job: "embed", Config: `"model_type": "gpt2"`, Modules: "weightedmean"},

		{name: "Qwen3-Reranker's first release", Job: "qwen", Class: causal, Config: qwen,
			Template: conversationTemplate},
		{name: "its conversion", Job: "qwen", Class: classifier, Config: qwen + `, "num_labels": 1`,
			Template: conversationTemplate},
		{name: "Qwen3-Reranker", Job: "rerank", Class: causal, Config: qwen + `, "tie_word_embeddings": true`,
			Template: pairTemplate, Prompt: "Find lamps", Modules: "saved"},
		{name: "a template alone", Job: "rerank", Class: causal, Tokenizer: "Qwen3_5", Config: delta,
			Template: pairTemplate},
		{name: "a classifier with a template", Job: "rerank", Class: classifier, Config: qwen + `, "num_labels": 1`,
			Template: pairTemplate, Modules: "saved"},
		{name: "a classifier of plain pairs", Job: "rerank", Class: classifier, Tokenizer: "Gemma",
			Config: gemma + `, "num_labels": 1`},
	}
}

func TestDecodersEmbedAndRerankAsSentenceTransformersDo(t *testing.T) {
	python := testenv.Python(t)
	input := struct {
		Query string
		Texts []string
		Cases []decoderTask
	}{
		Query: "Who lit it?",
		Texts: []string{"yes", "A café owner  from Bergen, नमस्ते", "", strings.Repeat("The lamp was lit. ", 40)},
		Cases: decoderTasks(),
	}
	for i := range input.Cases {
		input.Cases[i].Folder = t.TempDir()
	}
	encoded, _ := json.Marshal(input)
	var complaints bytes.Buffer
	peer := exec.CommandContext(t.Context(), python, filepath.Join("testdata", "decoder_tasks.py"))
	peer.Stdin = bytes.NewReader(encoded)
	peer.Stderr = &complaints
	peer.Env = append(os.Environ(), "HF_HUB_DISABLE_TELEMETRY=1", "TQDM_DISABLE=1")
	output, err := peer.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &complaints)
	}
	var answers [][]float32
	must(t, json.Unmarshal(output, &answers))
	for i, c := range input.Cases {
		t.Run(c.Job+" "+c.name, func(t *testing.T) {
			got := c.run(t, input.Query, input.Texts)
			testenv.Near(t, "the results", tensor.Of(got, len(got)), tensor.Of(answers[i], len(answers[i])), 1e-4)
		})
	}
}

func (c decoderTask) run(t *testing.T, query string, texts []string) []float32 {
	if c.Job == "embed" {
		vectors, err := open(t, c.Folder).Embed(t.Context(), texts)
		must(t, err)
		return slices.Concat(vectors...)
	}
	return rerankLogits(t, c.Folder, query, texts...)
}
