package checkpoint

import (
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// distilBERT is Sanh et al., "DistilBERT, a distilled version of BERT" (2019): BERT
// with no token types and no pooler.
func distilBERT(n net, head string) {
	const epsilon = 1e-12
	only(n.config, "is_causal", false)
	width, heads := n.size("dim", 768), n.size("n_heads", 12)
	ids := n.input("input_ids", tensor.Int64, batch, sequence)
	mask := n.padding(n.optional("attention_mask", 1))

	e := n.in("embeddings")
	x := e.embedding("word_embeddings", ids, n.size("vocab_size", 30522), width)
	x = e.Add(x, e.embedding("position_embeddings", e.positions(ids), n.size("max_position_embeddings", 512), width))
	x = e.layerNorm("LayerNorm", x, epsilon)

	for i := range n.layers("n_layers", 6) {
		l := n.in("transformer.layer", i)
		a := l.in("attention")
		y := a.attend(a.linear("q_lin", x, width), a.linear("k_lin", x, width), a.linear("v_lin", x, width), heads, mask)
		x = l.layerNorm("sa_layer_norm", l.Add(a.linear("out_lin", y, width), x), epsilon)
		y = l.activate("activation", "gelu", l.linear("ffn.lin1", x, n.size("hidden_dim", 3072)))
		x = l.layerNorm("output_layer_norm", l.Add(l.linear("ffn.lin2", y, width), x), epsilon)
	}

	if head == sequenceClassifier {
		p := n.in("pre_classifier")
		n.output("logits", n.linear("classifier", p.Op(ops.Relu, n.linear("pre_classifier", p.first(x), width)), n.labels()))
		return
	}
	n.tokenHead(head, x)
}
