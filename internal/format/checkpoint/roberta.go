package checkpoint

import (
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// roberta is Liu et al., "RoBERTa: A Robustly Optimized BERT Pretraining
// Approach" (2019), and XLM-R too. It is BERT but for its positions and its head.
func roberta(n net, head string) {
	ids := n.input("input_ids", tensor.Int64, batch, sequence)

	// As in fairseq, padding stands at the position that is its id, and the other
	// tokens count on from there.
	e := n.in("embeddings")
	pad := ops.Scalar(tensor.Int64, float64(within("pad_token_id", setting(n.config, "pad_token_id", 1), 0, maxSize)))
	counted := e.Cast(e.Op(ops.NotEqual, ids, pad), tensor.Int64)
	positions := e.Add(e.Mul(e.Op(ops.CumSum{}, counted, ops.Scalar(tensor.Int64, 1)), counted), pad)

	vocabulary := 50265
	if n.text("model_type", "") == "xlm-roberta" {
		vocabulary = 30522
	}
	x := n.bertEncoder(ids, positions, n.size("vocab_size", vocabulary))
	if head == sequenceClassifier {
		c := n.in("classifier")
		n.output("logits", c.linear("out_proj", c.Apply(ops.Tanh, c.linear("dense", c.first(x), widthOf(x))), n.labels()))
		return
	}
	n.tokenHead(head, x)
}
