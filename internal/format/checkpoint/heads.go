package checkpoint

import (
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

const (
	sequenceClassifier = "ForSequenceClassification"
	tokenClassifier    = "ForTokenClassification"
	answerFinder       = "ForQuestionAnswering"
	imageClassifier    = "ForImageClassification"
)

// A head that served only in pre-training is left off, as AutoModel does: such a
// checkpoint is wanted for its states.
var (
	textHeads  = []string{"Model", "ForMaskedLM", "ForPreTraining", sequenceClassifier, tokenClassifier, answerFinder}
	imageHeads = []string{"Model", imageClassifier}
)

// tokenHead adds the outputs of those heads that all text encoders have alike.
func (n net) tokenHead(head string, x value) {
	switch head {
	case tokenClassifier:
		n.output("logits", n.linear("classifier", x, n.labels()))
	case answerFinder:
		both := n.linear("qa_outputs", x, 2)
		for i, name := range []string{"start_logits", "end_logits"} {
			n.output(name, n.in("qa_outputs").Op(ops.Gather{Axis: 2}, both, ops.Scalar(tensor.Int64, float64(i))))
		}
	default:
		n.output("last_hidden_state", x)
		// For a pooler that was not saved, transformers makes up a random one.
		if n.holds("pooler.dense.weight") {
			n.output("pooler_output", n.pooler(x))
		}
	}
}
