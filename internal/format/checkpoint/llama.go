package checkpoint

import (
	"cmp"
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	addDecoder("llama", "model", "ForCausalLM", func(d decoder) {
		biased := d.flag("attention_bias", false)
		llama{
			vocabulary: 32000, context: 2048, inner: 11008,
			inputBias: biased, outputBias: biased, mlpBias: d.flag("mlp_bias", false),
		}.build(d)
	})
	addDecoder("qwen2", "model", "ForCausalLM", func(d decoder) {
		llama{vocabulary: 151936, context: 32768, inner: 22016, inputBias: true}.build(d)
	})
	addDecoder("qwen3", "model", "ForCausalLM", func(d decoder) {
		biased := d.flag("attention_bias", false)
		llama{
			vocabulary: 151936, context: 32768, inner: 22016, depth: 128,
			inputBias: biased, outputBias: biased, normsHeads: true,
		}.build(d)
	})
}

// llama is from "LLaMA: Open and Efficient Foundation Language Models" (Touvron
// et al., 2023): RMS norms, rotary positions and a gated MLP, here with grouped
// queries. Its fields are where its relatives differ.
type llama struct {
	vocabulary, context, inner, depth int // for a config that states none
	inputBias, outputBias, mlpBias    bool
	normsHeads                        bool // of the queries and the keys
}

func (m llama) build(d decoder) {
	only(d.config, "use_sliding_window", false)
	width, layers := d.size("hidden_size", 4096), d.layers("num_hidden_layers", 32)
	d.context = d.size("max_position_embeddings", m.context)
	d.attendsToAll()
	turn := newRotation(d.in("rotary_emb"), d.size("head_dim", cmp.Or(m.depth, width/d.size("num_attention_heads", 32))))

	x := d.wanted(d.embed("embed_tokens", d.size("vocab_size", m.vocabulary), width, d.flag("tie_word_embeddings", false)), layers)
	for i := range layers {
		l := d.in("layers", i)
		x = l.wanted(l.Add(x, m.attention(l.in("self_attn"), rmsNorm(l.in("input_layernorm"), x), turn)), layers-1-i)
		x = l.Add(x, m.mlp(l.in("mlp"), rmsNorm(l.in("post_attention_layernorm"), x)))
	}
	d.predict(rmsNorm(d.in("norm"), x))
}

func (m llama) attention(d decoder, x value, turn rotation) value {
	heads, depth := d.size("num_attention_heads", 32), turn.depth
	groups := d.size("num_key_value_heads", heads)
	if heads%groups != 0 {
		graph.Failf("%d heads do not divide among %d num_key_value_heads", heads, groups)
	}
	qkv := d.linears(x, m.inputBias, module{"q_proj", heads * depth}, module{"k_proj", groups * depth}, module{"v_proj", groups * depth})
	q, k, v := qkv[0], qkv[1], qkv[2]
	if m.normsHeads {
		q, k = rmsNorm(d.in("q_norm"), d.shaped(q, heads, depth)), rmsNorm(d.in("k_norm"), d.shaped(k, groups, depth))
	}
	y := d.attendBack(turn.apply(d, q, heads), turn.apply(d, k, groups), v, groups, depth, 1/math.Sqrt(float64(depth)))
	return d.linears(y, m.outputBias, module{"o_proj", widthOf(x)})[0]
}

func (m llama) mlp(d decoder, x value) value {
	inner := d.size("intermediate_size", m.inner)
	halves := d.linears(x, m.mlpBias, module{"gate_proj", inner}, module{"up_proj", inner})
	return d.linears(d.Mul(d.activate("hidden_act", "silu", halves[0]), halves[1]), m.mlpBias, module{"down_proj", widthOf(x)})[0]
}

func rmsNorm(d decoder, x value) value {
	return d.Op(ops.Norm{Axes: 1, Epsilon: d.number("rms_norm_eps", 1e-6), RMS: true}, x, d.weight("weight", widthOf(x)))
}
