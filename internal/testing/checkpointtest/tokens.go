package checkpointtest

import (
	"math"

	"github.com/skiff/skiff/tensor"
)

// wordByWord is Critic without attention, and with another head. The state of good is (Weight, -Weight),
// that of bad the opposite, and that of any other token zeros. The vocabulary also has ##s.
func wordByWord(config, head string, weights, bias []float32) Files {
	w := CriticWeights()
	w["bert.encoder.layer.0.attention.self.value.weight"] = tensor.Zeros(tensor.Float32, 2, 2)
	for _, name := range []string{"classifier", "bert.pooler.dense"} {
		delete(w, name+".weight")
		delete(w, name+".bias")
	}
	w[head+".weight"] = tensor.Of(weights, len(bias), 2)
	w[head+".bias"] = tensor.Of(bias, len(bias))
	return Files{
		"config.json": CriticConfig(config), "model.safetensors": w.File(),
		"vocab.txt": "[PAD]\n[UNK]\n[CLS]\n[SEP]\n##s\ngood\nbad\n",
	}
}

// weight is 1 after three norms, each of which takes x to x/√(x²+1).
const weight = 0.5

// Tagger labels good as B-PER and bad as I-PER, each with the probability TaggerScore, and all else as O.
func Tagger() Files {
	const config = `, "architectures": ["BertForTokenClassification"],
		"id2label": {"0": "O", "1": "B-PER", "2": "I-PER"}`
	return wordByWord(config, "classifier", []float32{0, 0, 4, 0, 0, 4}, []float32{1, 0, 0})
}

// TaggerScore is the softmax of the logits 1, 2 and -2.
var TaggerScore = math.Exp(4*weight) / (math.E + math.Exp(4*weight) + math.Exp(-4*weight))

// Pointer answers from good to bad. A start's logit is 10 for good and -10 for bad, and an end's the opposite.
func Pointer() Files {
	const config = `, "architectures": ["BertForQuestionAnswering"]`
	return wordByWord(config, "qa_outputs", []float32{10 / weight, 0, 0, 10 / weight}, []float32{0, 0})
}

// Reasoner is Critic with the labels of natural language inference: Praise is the logit of entailment.
func Reasoner() Files {
	files := Critic()
	files["config.json"] = CriticConfig(`, "id2label": {"0": "not_entailment", "1": "entailment"}`)
	return files
}
