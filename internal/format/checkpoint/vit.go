package checkpoint

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// vit is Dosovitskiy et al., "An Image is Worth 16x16 Words" (2020).
func vit(n net, head string) {
	only(n.config, "is_causal", false)
	width, heads, epsilon := n.size("hidden_size", 768), n.size("num_attention_heads", 12), n.number("layer_norm_eps", 1e-12)
	channels, image, patch := n.size("num_channels", 3), n.sides("image_size", 224), n.sides("patch_size", 16)
	patches := within("the number of patches", min(image[0]/patch[0], 1<<15)*min(image[1]/patch[1], 1<<15), 1, maxSize)
	pixels := n.input("pixel_values", tensor.Float32, batch, graph.Int(channels), graph.Int(image[0]), graph.Int(image[1]))

	e, p := n.in("embeddings"), n.in("embeddings.patch_embeddings.projection")
	cut := ops.Conv{Window: ops.Window{Strides: patch}, Groups: 1}
	x := p.Op(cut, p.Transpose(pixels, 0, 2, 3, 1), p.weight("weight", width, channels, patch[0], patch[1]))
	x = p.ReshapeTo(p.Add(x, p.weight("bias", width)), p.Dim(pixels, 0), ops.Ints(patches, width))
	class := e.Op(ops.Expand{}, e.weight("cls_token", 1, 1, width), e.Concat(0, e.Dim(pixels, 0), ops.Ints(1, width)))
	x = e.Add(e.Concat(1, class, x), e.weight("position_embeddings", 1, 1+patches, width))

	qkv := net.project
	if n.flag("qkv_bias", true) {
		qkv = net.linear
	}
	for i := range n.layers("num_hidden_layers", 12) {
		l := n.in("encoder.layer", i)
		a, y := l.in("attention.attention"), l.layerNorm("layernorm_before", x, epsilon)
		y = a.attend(qkv(a, "query", y, width), qkv(a, "key", y, width), qkv(a, "value", y, width), heads)
		x = l.Add(l.linear("attention.output.dense", y, width), x)
		y = l.linear("intermediate.dense", l.layerNorm("layernorm_after", x, epsilon), n.size("intermediate_size", 3072))
		x = l.Add(l.linear("output.dense", l.activate("hidden_act", "gelu", y), width), x)
	}
	x = n.layerNorm("layernorm", x, epsilon)

	if head == imageClassifier {
		n.output("logits", n.linear("classifier", n.in("classifier").first(x), n.labels()))
		return
	}
	n.output("last_hidden_state", x)
	if p := n.in("pooler"); p.holds("dense.weight") {
		n.output("pooler_output", p.activate("pooler_act", "tanh", p.linear("dense", p.first(x), n.size("pooler_output_size", width))))
	}
}
