package checkpoint

import (
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() { addDecoder("gpt2", "transformer", "LMHeadModel", gpt2) }

// gpt2 is from "Language Models are Unsupervised Multitask Learners" (Radford et
// al., 2019): learned positions, and a layer norm before each half of a layer.
func gpt2(d decoder) {
	only(d.config, "add_cross_attention", false)
	width, layers, epsilon := d.size("n_embd", 768), d.layers("n_layer", 12), d.number("layer_norm_epsilon", 1e-5)
	d.context = d.size("n_positions", d.size("max_position_embeddings", 1024))
	d.attendsToAll()

	x := d.embed("wte", d.size("vocab_size", 50257), width, d.flag("tie_word_embeddings", true))
	x = d.wanted(d.Add(x, d.embedding("wpe", d.places, d.context, width)), layers)
	for i := range layers {
		l := d.in("h", i)
		x = l.wanted(l.Add(x, gpt2Attention(l.in("attn"), l.layerNorm("ln_1", x, epsilon), i)), layers-1-i)
		inner := conv1D(l.in("mlp.c_fc"), l.layerNorm("ln_2", x, epsilon), d.size("n_inner", 4*width))
		x = l.Add(x, conv1D(l.in("mlp.c_proj"), l.activate("activation_function", "gelu_new", inner), width))
	}
	d.predict(d.layerNorm("ln_f", x, epsilon))
}

func gpt2Attention(d decoder, x value, layer int) value {
	width, heads, scale := widthOf(x), d.size("n_head", 12), 1.0
	if width%heads != 0 {
		graph.Failf("a width of %d does not divide into %d heads", width, heads)
	}
	if d.flag("scale_attn_weights", true) {
		scale /= math.Sqrt(float64(width / heads))
	}
	if d.flag("scale_attn_by_inverse_layer_idx", false) {
		scale /= float64(layer + 1)
	}
	qkv := d.split(conv1D(d.in("c_attn"), x, 3*width), -1, width, width, width)
	return conv1D(d.in("c_proj"), d.attendBack(qkv[0], qkv[1], qkv[2], heads, width/heads, scale), width)
}

// conv1D is GPT-2's linear layer, whose weights are [inputs, outputs].
func conv1D(d decoder, x value, outputs int) value {
	return d.Add(d.multiply(ops.MatMul{}, x, d.stored("weight", widthOf(x), outputs)), d.weight("bias", outputs))
}
