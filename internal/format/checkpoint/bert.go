package checkpoint

import (
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// bert is Devlin et al., "BERT: Pre-training of Deep Bidirectional Transformers
// for Language Understanding" (2018).
func bert(n net, head string) {
	ids := n.input("input_ids", tensor.Int64, batch, sequence)
	x := n.bertEncoder(ids, n.positions(ids), n.size("vocab_size", 30522))
	if head == sequenceClassifier {
		n.output("logits", n.linear("classifier", n.pooler(x), n.labels()))
		return
	}
	n.tokenHead(head, x)
}

func (n net) bertEncoder(ids, positions value, vocabulary int) value {
	only(n.config, "position_embedding_type", "absolute")
	only(n.config, "is_decoder", false)
	only(n.config, "is_causal", false)
	only(n.config, "add_cross_attention", false)
	width, heads, epsilon := n.size("hidden_size", 768), n.size("num_attention_heads", 12), n.number("layer_norm_eps", 1e-12)
	mask, types := n.padding(n.optional("attention_mask", 1)), n.optional("token_type_ids", 0)

	e := n.in("embeddings")
	x := e.embedding("word_embeddings", ids, vocabulary, width)
	x = e.Add(x, e.embedding("token_type_embeddings", types, n.size("type_vocab_size", 2), width))
	x = e.Add(x, e.embedding("position_embeddings", positions, n.size("max_position_embeddings", 512), width))
	x = e.layerNorm("LayerNorm", x, epsilon)

	for i := range n.layers("num_hidden_layers", 12) {
		l := n.in("encoder.layer", i)
		a := l.in("attention.self")
		y := a.attend(a.linear("query", x, width), a.linear("key", x, width), a.linear("value", x, width), heads, mask)
		x = l.layerNorm("attention.output.LayerNorm", l.Add(l.linear("attention.output.dense", y, width), x), epsilon)
		y = l.activate("hidden_act", "gelu", l.linear("intermediate.dense", x, n.size("intermediate_size", 3072)))
		x = l.layerNorm("output.LayerNorm", l.Add(l.linear("output.dense", y, width), x), epsilon)
	}
	return x
}

func (n net) pooler(x value) value {
	n = n.in("pooler")
	return n.Apply(ops.Tanh, n.linear("dense", n.first(x), widthOf(x)))
}
