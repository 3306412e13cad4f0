package format

import (
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/graph"
)

// Job is what a checkpoint is to be tuned for. It decides the head, and so the graph's one output.
type Job int

const (
	// AsItIs keeps the model's own graph and head, and trains nothing.
	AsItIs Job = iota
	// Embedding gives the states of the tokens.
	Embedding
	// Classifying gives the logits of each text's labels.
	Classifying
	// Answering gives the logits that follow some wanted tokens.
	Answering
)

// Tuning asks for the graph that trains a checkpoint, and for its [Contents].
type Tuning struct {
	Job Job
	// Labels are a classifier's. Its last layer is made anew, unless it has these very labels.
	Labels []string
	// LoRA, if set, freezes all but a classifier's head, and adds an adapter.
	LoRA *LoRA
	// Seed and its name decide a new weight's first contents.
	Seed int64
}

// LoRA is the settings of a new adapter, which mean what PEFT's do.
type LoRA struct {
	Rank           int
	Alpha, Dropout float64
	// Targets are the ends of the names of the linear layers to adapt. None means all those of the numbered layers.
	Targets []string
}

// Contents are all that a checkpoint of a model would hold. Names are those of transformers' class.
type Contents struct {
	// Config is its config.json, or nil if the model is from a GGUF file.
	Config  []byte
	Weights []SavedWeight
	// Changes are an adapter's, which the Weights do not include.
	Changes []LowRank
}

// SavedWeight is a weight, whose value has its name if it is trained.
type SavedWeight struct {
	Name      string
	Value     *graph.Value
	IsTrained bool
}

// LowRank is an adapter's change to one module's weight: Scale·B·A, or its transpose if InputsFirst is set.
// A and B have PEFT's names.
type LowRank struct {
	Module      string
	A, B        *graph.Value
	Scale       float64
	InputsFirst bool
}

// IsLastLayer reports whether a classifier's weight has a row for each label.
func IsLastLayer(weight string) bool {
	last := []string{"classifier", "classifier.out_proj", "classification_head.out_proj", "score"}
	return slices.Contains(last, strings.TrimSuffix(strings.TrimSuffix(weight, ".weight"), ".bias"))
}
