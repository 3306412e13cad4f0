package models

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
)

// assembly is all that a model's graphs are built from.
type assembly struct {
	architecture
	settings settings
	head     head
	layers.Blueprint
}

// assemble builds the graphs, with any adapter that the use has.
func (a assembly) assemble(use format.Use) *format.Model {
	var saved *savedAdapter
	if use.Adapter != nil {
		saved = openAdapter(use.Adapter, a.base)
		a.Adapter, a.Weights = saved, adaptedWeights{a.Weights, saved}
	}
	var model *format.Model
	if use.Tuning != nil {
		model = a.forTuning(*use.Tuning)
	} else {
		model = a.withDropoutOnDemand(func(whole *format.Model) *format.Model { return whole })
	}
	if saved != nil {
		saved.checkAllUsed()
	}
	return model
}

// withDropoutOnDemand returns the graph that choose makes of the model's, which has the same with dropout as a variant.
func (a assembly) withDropoutOnDemand(choose func(*format.Model) *format.Model) *format.Model {
	model := choose(a.build(a.settings, a.head, a.Build))
	if model.OnDemand == nil {
		model.OnDemand = map[string]func() *format.Model{}
	}
	model.OnDemand[format.WithDropout] = func() *format.Model {
		dropping := a.Blueprint
		dropping.Dropout = true
		return choose(a.build(a.settings, a.head, dropping.Build))
	}
	return model
}

func (a assembly) forTuning(t format.Tuning) *format.Model {
	if a.Adapter != nil && t.Job != format.AsItIs {
		a.settings.refusef("it is an adapter: merge it into its model, and tune that")
	}
	weights := &tunedWeights{
		Weights: a.Weights, tuning: t, base: a.base, made: map[string]value{},
		poolerIsHead:   a.settings.modelType() == "deberta-v2",
		keepsLastLayer: a.head.class == sequenceClassifier && slices.Equal(a.settings.labels(), t.Labels),
		deviation:      lookUp(a.settings, "initializer_range", 0.02),
	}
	a.Weights = weights
	a.settings, a.head = a.retargeted(t)
	if a.head.class == noHead || a.head.class == onlyEncoder {
		weights.base = ""
	}
	var fresh *newAdapter
	if t.LoRA != nil {
		fresh = &newAdapter{
			LoRA: *t.LoRA, weights: weights, made: map[string]*layers.LowRank{}, matched: map[string]bool{},
		}
		a.Adapter = fresh
	}
	noted := &notedAdapter{Adapter: a.Adapter, weights: weights}
	if a.Adapter != nil {
		a.Adapter = noted
	}

	a.Differentiable = true
	model := a.withDropoutOnDemand(trainedGraph)
	if fresh != nil {
		fresh.checkAllMatched()
	}
	config, err := json.MarshalIndent(a.settings, "", "  ")
	graph.Check(err)
	model.Contents = &format.Contents{Config: config, Weights: weights.saved, Changes: noted.changes}
	return model
}

// trainedGraph returns a model's packed graph if it has one, with only its first output.
func trainedGraph(whole *format.Model) *format.Model {
	chosen := cmp.Or(whole.Variants[format.Packed], whole)
	return &format.Model{
		Format: chosen.Format, Inputs: chosen.Inputs, Outputs: chosen.Outputs[:1], Context: whole.Context,
		Graph: graph.New(chosen.Graph.Inputs, chosen.Graph.Outputs[:1]),
	}
}

// retargeted returns the settings that the tuned checkpoint will have, and the head to train.
func (a assembly) retargeted(t format.Tuning) (settings, head) {
	s := a.settings.without("torch_dtype", "_name_or_path")
	s.set("dtype", "float32")
	family := strings.TrimSuffix(s.class(), a.head.class)
	withClass := func(class string) {
		if !slices.Contains(a.heads, class) || a.hasTwoHalves {
			s.refusef("the architecture %s cannot be tuned for this job", s.modelType())
		}
		s.set("architectures", []string{family + class})
	}
	switch t.Job {
	case format.Classifying:
		withClass(sequenceClassifier)
		s = s.withLabels(t.Labels)
		return s, head{class: sequenceClassifier, labels: len(t.Labels)}
	case format.Embedding:
		withClass(noHead)
		return s, head{class: noHead}
	case format.Answering:
		if !a.generates || a.hasTwoHalves || a.head.class != a.heads[0] {
			s.refusef("this %.60s is not a chat model", cmp.Or(s.class(), s.modelType()))
		}
		return s, head{class: answerScorer}
	}
	if slices.Contains(stateHeads, a.head.class) && s.class() != "" {
		s.set("architectures", []string{family + noHead}) // the head of pre-training is left off
		return s, head{class: noHead}
	}
	return s, a.head
}

// labels returns a classifier's, in order.
func (s settings) labels() []string {
	byID := lookUp[map[int]string](s, "id2label", nil)
	labels := make([]string, len(byID))
	for id := range labels {
		labels[id] = byID[id]
	}
	return labels
}

func (s settings) withLabels(labels []string) settings {
	s = s.without("num_labels")
	byID, ids := map[string]string{}, map[string]int{}
	for id, label := range labels {
		byID[strconv.Itoa(id)], ids[label] = label, id
	}
	s.set("id2label", byID)
	s.set("label2id", ids)
	s.set("problem_type", "single_label_classification")
	// A cross-encoder's would be applied to the new logits.
	return s.without("sbert_ce_default_activation_function", "sentence_transformers")
}
