package models

import (
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/tensor"
)

// tunedWeights are a checkpoint's, with new ones for a head that it lacks. Those
// that are trained are float32, and have the names under which they will be saved.
type tunedWeights struct {
	layers.Weights
	tuning format.Tuning
	// base is the prefix of the weights that are not the head's, or "" for a class that has no head.
	base string
	// poolerIsHead says that the classifier has the pooler, and not the base model.
	poolerIsHead bool
	// keepsLastLayer says that a classifier has the labels that it is tuned for.
	keepsLastLayer bool
	deviation      float64 // of new weights

	made  map[string]value
	saved []format.SavedWeight
}

func firstPart(name string) string {
	first, _, _ := strings.Cut(name, ".")
	return first
}

// isClassifierHead reports whether a weight or a module is one that only a classifier needs.
func isClassifierHead(name string) bool {
	heads := []string{"classifier", "pre_classifier", "classification_head", "head", "pooler", "score"}
	return slices.Contains(heads, firstPart(name))
}

// otherHeads begin the names of the other weights that lie outside the base model.
var otherHeads = []string{"lm_head", "proj_out", "qa_outputs", "final_logits_bias"}

// fullName returns the name that a weight or a module has in transformers' class.
func (w *tunedWeights) fullName(name string) string {
	isInHead := isClassifierHead(name) && (firstPart(name) != "pooler" || w.poolerIsHead)
	if w.base == "" || isInHead || slices.Contains(otherHeads, firstPart(name)) {
		return name
	}
	return w.base + "." + name
}

func (w *tunedWeights) Get(name string, dims []int) value {
	if w.made[name] != nil {
		return w.made[name]
	}
	isHead := w.tuning.Job == format.Classifying && isClassifierHead(name)
	weight := format.SavedWeight{Name: w.fullName(name)}
	weight.IsTrained = isHead || w.tuning.Job != format.AsItIs && w.tuning.LoRA == nil
	switch {
	case isHead && (!w.Has(name) || format.IsLastLayer(name) && !w.keepsLastLayer):
		weight.Value = w.draw(weight.Name, w.firstContents(name, dims), dims...)
	case weight.IsTrained:
		weight.Value = widened(weight.Name, w.Weights.Get(name, dims), dims)
	default:
		weight.Value = w.Weights.Get(name, dims)
	}
	w.made[name] = weight.Value
	w.saved = append(w.saved, weight)
	return weight.Value
}

// A distribution draws one element of a new weight.
type distribution func(*rand.Rand) float64

func constant(x float64) distribution { return func(*rand.Rand) float64 { return x } }

func uniform(bound float64) distribution {
	return func(r *rand.Rand) float64 { return bound * (2*r.Float64() - 1) }
}

// firstContents are those that transformers gives a head.
func (w *tunedWeights) firstContents(name string, dims []int) distribution {
	switch {
	case strings.HasSuffix(name, ".bias"):
		return constant(0)
	case len(dims) == 1: // the scale of a norm
		return constant(1)
	}
	return func(r *rand.Rand) float64 { return w.deviation * r.NormFloat64() }
}

// draw returns a new weight, whose contents depend on the seed and its name alone.
func (w *tunedWeights) draw(name string, next distribution, dims ...int) value {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name)) // a hash takes all
	return floatsNamed(name, dims, func(floats []float32) {
		random := rand.New(rand.NewPCG(uint64(w.tuning.Seed), hash.Sum64()))
		for i := range floats {
			floats[i] = float32(next(random))
		}
	})
}

// widened returns a stored weight as float32, since a step is too small for fewer bits to hold.
func widened(name string, stored value, dims []int) value {
	if stored.DType == tensor.Float32 {
		return &graph.Value{Type: stored.Type, Constant: stored.Constant, Name: name}
	}
	return floatsNamed(name, dims, func(floats []float32) {
		for i, x := range graph.Values[float64](stored.Constant.Load(memory.DefaultBudget())) {
			floats[i] = float32(x)
		}
	})
}

func floatsNamed(name string, dims []int, fill func([]float32)) value {
	v := graph.Deferred(tensor.Float32, dims, 1, func(dst []byte) error {
		array := graph.Array{DType: tensor.Float32, Dims: dims, Bytes: dst}
		fill(array.Floats())
		return nil
	})
	v.Name = name
	return v
}
