package task

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

type ggufCase struct {
	name        string
	Task, Quant string
	Repo        string         // of the tokenizer, and of the model unless that is seeded
	Config      string         // of a seeded model
	Keys        map[string]any // that the converter writes for this architecture alone
	PartTensors int            // in each file, or 0 for one file
	Texts       []string
	Folder      string
}

func ggufCases() []ggufCase {
	const (
		smol, gpt2   = "HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"
		miniLM, xlmr = "sentence-transformers/all-MiniLM-L6-v2", "FacebookAI/xlm-roberta-base"

		decoder = `{"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4,
			"num_key_value_heads": 2, "bos_token_id": null, "eos_token_id": null, "pad_token_id": null, `
		small = decoder + `"vocab_size": 300, `
		gemma = `"model_type": "gemma3_text", "num_hidden_layers": 6, "head_dim": 32, "query_pre_attn_scalar": 32,
			"sliding_window": 10, `
		roberta = `{"model_type": "xlm-roberta", "vocab_size": 250002, "hidden_size": 32, "intermediate_size": 64,
			"num_hidden_layers": 2, "num_attention_heads": 2, "type_vocab_size": 1, "num_labels": 1}`
		encoder = `{"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 3, "num_attention_heads": 2, `
		modern  = encoder + `"model_type": "modernbert", "local_attention": 8, `
	)
	type keys = map[string]any
	cases := []ggufCase{
		{name: "SmolLM2", Task: "generate", Quant: "Q8_0", Repo: smol},
		{name: "SmolLM2", Task: "generate", Quant: "Q4_0", Repo: smol},
		{name: "distilgpt2", Task: "generate", Quant: "Q8_0", Repo: gpt2},
		{name: "distilgpt2", Task: "generate", Quant: "Q4_0", Repo: gpt2},
		{name: "Llama with biases", Task: "generate", Quant: "Q5_0", Repo: gpt2, Config: small + `"model_type": "llama",
			"attention_bias": true, "mlp_bias": true, "tie_word_embeddings": true,
			"rope_parameters": {"rope_type": "linear", "rope_theta": 1e4, "factor": 3.0}}`},
		{name: "Llama 3 in parts", Task: "generate", Quant: "BF16", Repo: gpt2, PartTensors: 8,
			Config: small + `"model_type": "llama", "head_dim": 32,
			"rope_parameters": {"rope_type": "llama3", "rope_theta": 5e4, "factor": 8.0,
			"low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}}`},
		{name: "Qwen2", Task: "generate", Quant: "Q4_1", Repo: gpt2, Config: small + `"model_type": "qwen2"}`},
		{name: "Qwen3", Task: "generate", Quant: "Q5_1", Repo: gpt2,
			Config: small + `"model_type": "qwen3", "head_dim": 32}`},
		{name: "GPT-2", Task: "generate", Quant: "F16", Repo: gpt2,
			Config: `{"model_type": "gpt2", "n_embd": 45, "n_head": 3, "n_layer": 2}`},
		{name: "Qwen3 with YaRN", Task: "generate", Quant: "F16", Repo: gpt2, Config: small + `"model_type": "qwen3",
			"rope_parameters": {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 256,
			"beta_fast": 8}, "head_dim": 32}`,
			Keys: keys{"rope.scaling.original_context_length": 256, "rope.scaling.yarn_beta_fast": 8}},
		{name: "SmolLM3", Task: "generate", Quant: "Q8_0", Repo: gpt2,
			Config: small + `"model_type": "smollm3", "num_hidden_layers": 4}`},
		{name: "Granite", Task: "generate", Quant: "Q4_0", Repo: gpt2, Config: small + `"model_type": "granite",
			"embedding_multiplier": 3, "attention_multiplier": 0.5, "residual_multiplier": 0.75, "logits_scaling": 4}`,
			Keys: keys{"embedding_scale": 3, "attention.scale": 0.5, "residual_scale": 0.75, "logit_scale": 4}},
		{name: "Phi-3", Task: "generate", Quant: "Q8_0", Repo: gpt2, Config: small + `"model_type": "phi3",
			"sliding_window": 9, "original_max_position_embeddings": 32, "partial_rotary_factor": 0.25,
			"rope_parameters": {"rope_type": "longrope", "short_factor": [1, 2], "long_factor": [3, 9],
			"attention_factor": 1.25}}`,
			Keys: keys{
				"attention.sliding_window": 9, "rope.scaling.original_context_length": 32,
				"rope.scaling.attn_factor": 1.25,
			}},
		{name: "Gemma 3", Task: "generate", Quant: "Q8_0", Repo: gpt2, Config: small + gemma +
			`"rope_scaling": {"rope_type": "linear", "factor": 8.0}, "rope_local_base_freq": 90.0}`,
			Keys: keys{"attention.sliding_window": 10, "rope.freq_base_swa": 90}},
		{name: "LFM2", Task: "generate", Quant: "Q8_0", Repo: gpt2,
			Config: small + `"model_type": "lfm2", "full_attn_idxs": [1], "block_multiple_of": 32}`,
			Keys:   keys{"attention.head_count_kv": []int{0, 2}, "shortconv.l_cache": 3, "feed_forward_length": 64}},
		{name: "Qwen3.5", Task: "generate", Quant: "Q8_0", Repo: gpt2, Config: small + `"model_type": "qwen3_5_text",
			"head_dim": 32, "full_attention_interval": 2, "linear_key_head_dim": 8, "linear_value_head_dim": 16,
			"linear_num_key_heads": 2, "linear_num_value_heads": 6}`,
			Keys: keys{
				"ssm.conv_kernel": 4, "ssm.state_size": 8, "ssm.group_count": 2, "ssm.time_step_rank": 6,
				"ssm.inner_size": 96, "attention.recurrent_layers": []bool{true, false},
			}},
		{name: "Qwen3's experts", Task: "generate", Quant: "Q8_0", Repo: gpt2,
			Config: small + `"model_type": "qwen3_moe", "num_experts": 5, "num_experts_per_tok": 2,
			"moe_intermediate_size": 32, "norm_topk_prob": true}`,
			Keys: keys{"expert_count": 5, "expert_used_count": 2, "expert_feed_forward_length": 32}},

		{name: "EmbeddingGemma", Task: "embed", Quant: "Q8_0", Repo: gpt2,
			Config: decoder + gemma + `"use_bidirectional_attention": true, "vocab_size": 50257}`,
			Keys:   keys{"attention.sliding_window": 10}},
		{name: "Qwen3-Reranker", Task: "score", Quant: "Q8_0", Repo: gpt2,
			Config: decoder + `"model_type": "qwen3", "head_dim": 32, "vocab_size": 50257}`,
			Keys:   keys{"pooling_type": 4, "classifier.output_labels": []string{"yes", "no"}}},
		{name: "Nomic", Task: "embed", Quant: "F32", Repo: miniLM, Config: encoder + `"model_type": "nomic_bert"}`,
			Keys: keys{"rope.freq_base": 1000}},
		{name: "ModernBERT", Task: "embed", Quant: "Q8_0", Repo: miniLM,
			Config: modern + `"global_attn_every_n_layers": 2, "local_rope_theta": 70, "hidden_activation": "silu"}`,
			Keys: keys{
				"attention.sliding_window": 8, "attention.sliding_window_pattern": 2, "rope.freq_base_swa": 70,
				"hidden_activation": "silu",
			}},
		{name: "MiniLM", Task: "embed", Quant: "Q8_0", Repo: miniLM},
		{name: "XLM-R", Task: "embed", Quant: "F16", Repo: xlmr, Config: roberta},
		{name: "Qwen3", Task: "embed", Quant: "Q8_0", Repo: gpt2,
			Config: decoder + `"model_type": "qwen3", "head_dim": 32, "vocab_size": 50257}`},
		{name: "XLM-R", Task: "score", Quant: "Q8_0", Repo: xlmr, Config: roberta},
		{name: "DistilBERT", Task: "score", Quant: "F16", Repo: miniLM, Config: `{"model_type": "distilbert",
			"dim": 32, "hidden_dim": 64, "n_layers": 2, "n_heads": 2, "num_labels": 1}`},
	}
	for i, c := range cases {
		cases[i].Texts = []string{"The history of the lighthouse begins in 1823, when a café owner from Bergen " +
			"asked the town to pay for a lamp on the rocks. Three ships had been lost there in one winter, and " +
			"the fishermen would no longer sail at night. The council refused, so she built the tower herself."}
		if c.Task == "score" {
			cases[i].Texts = append(cases[i].Texts, "Who built it?")
		}
	}
	return cases
}

func TestGGUFMatchesTransformers(t *testing.T) {
	python := testenv.Python(t)
	testenv.Network(t)
	cases := ggufCases()
	for i := range cases {
		cases[i].Folder = t.TempDir()
	}
	input, _ := json.Marshal(cases)
	peer := exec.CommandContext(t.Context(), python, filepath.Join("testdata", "gguf_files.py"))
	peer.Stdin = bytes.NewReader(input)
	peer.Env = append(os.Environ(), "HF_HUB_DISABLE_TELEMETRY=1", "TQDM_DISABLE=1")
	if output, err := peer.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, c := range cases {
		t.Run(c.Task+" "+c.name+" "+c.Quant, func(t *testing.T) {
			answer, err := tensorfile.Read(filepath.Join(c.Folder, "answer.safetensors"))
			must(t, err)
			arrays := map[string]*tensor.Tensor{}
			for _, named := range answer.Tensors {
				arrays[named.Name] = named.Tensor
			}
			ids, want := arrays["input_ids"], arrays["result"]
			testenv.Near(t, "at high precision", c.run(t, ids, device.High), want, 1e-4)

			// At normal precision, quantised products may round their inputs.
			switch got := c.run(t, ids, device.Normal); c.Task {
			case "generate":
				divergence := meanDivergence(got, want)
				t.Logf("the mean KL divergence is %.2g", divergence)
				if !(divergence <= 0.01) {
					t.Errorf("the mean KL divergence is %v, want at most 0.01", divergence)
				}
			case "embed":
				if cosine := testenv.Cosine(floats(got), floats(want)); !(cosine >= 0.999) {
					t.Errorf("the cosine is %v, want at least 0.999", cosine)
				}
			}
		})
	}
}

func (c ggufCase) run(t *testing.T, ids *tensor.Tensor, precision device.Precision) *tensor.Tensor {
	option := skiff.WithPrecision(precision)
	switch c.Task {
	case "embed":
		e, err := NewEmbedder(t.Context(), c.Folder, WithModelOptions(option))
		must(t, err)
		defer e.Close()
		vectors, err := e.Embed(t.Context(), c.Texts)
		must(t, err)
		return tensor.Of(vectors[0], e.Dim())
	case "score":
		r, err := NewReranker(t.Context(), c.Folder, WithModelOptions(option))
		must(t, err)
		defer r.Close()
		matches, err := r.Rerank(t.Context(), c.Texts[0], c.Texts[1:])
		must(t, err)
		return tensor.Of([]float32{float32(matches[0].Logit)}, 1, 1)
	}
	model, err := skiff.Load(c.Folder, option)
	must(t, err)
	defer model.Close()
	outputs, err := model.Run(t.Context(), map[string]*tensor.Tensor{"input_ids": ids})
	must(t, err)
	return outputs["logits"]
}

// meanDivergence returns the mean over positions of Σ p·log(p/q), for the softmax p of want and q of got.
func meanDivergence(got, want *tensor.Tensor) float64 {
	width := want.Shape().At(-1)
	positions := want.Shape().Size() / width
	total := 0.0
	for i := range positions {
		logP := logProbabilities(floats(want)[i*width:][:width])
		logQ := logProbabilities(floats(got)[i*width:][:width])
		for id := range logP {
			total += math.Exp(logP[id]) * (logP[id] - logQ[id])
		}
	}
	return total / float64(positions)
}

func logProbabilities(logits []float32) []float64 {
	largest := float64(slices.Max(logits))
	sum := 0.0
	for _, x := range logits {
		sum += math.Exp(float64(x) - largest)
	}
	logs := make([]float64, len(logits))
	for i, x := range logits {
		logs[i] = float64(x) - largest - math.Log(sum)
	}
	return logs
}
