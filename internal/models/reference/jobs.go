package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/grad"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models"
)

// job is something that a command does with a model.
type job struct {
	name, command, goName string
	// defaults are the constants of package task that name its default models.
	defaults string
	// class is the one that a checkpoint must have, or "" for the architecture's first.
	class string
	use   format.Use
	// needs says whether the graphs that are built for that class and use can serve. It is nil if none can.
	needs func(*format.Model) bool
}

const sequenceClassifier = "ForSequenceClassification"

var jobs = []job{
	{
		name: "generate text", command: "generate", goName: "Generator", defaults: "defaultGenerator",
		needs: func(m *format.Model) bool {
			hasCache := m.Variants[format.Decoder] != nil || m.Variants[format.BeamDecoder] != nil
			return hasCache && m.Inputs[0].Name == "input_ids"
		},
	},
	{
		name: "embed text", command: "embed", goName: "Embedder", defaults: "defaultEmbedder",
		use: format.Use{States: true}, needs: fromTo("input_ids", "last_hidden_state", "text_embeds"),
	},
	{
		name: "sparse vectors", command: "embed --sparse", goName: "SparseEmbedder",
		needs: func(m *format.Model) bool { return m.OnDemand[format.MaskedLM] != nil },
	},
	{
		name: "rerank", command: "rerank", goName: "Reranker", defaults: "defaultReranker",
		class: sequenceClassifier, needs: fromTo("input_ids", "logits"),
	},
	{
		name: "classify text", command: "classify", goName: "TextClassifier", defaults: "defaultTextClassifier",
		class: sequenceClassifier, needs: fromTo("input_ids", "logits"),
	},
	// These two are ways to use a text classifier, so the table of architectures does not repeat them.
	{
		name: "classify text with your own labels", command: "classify --labels", goName: "ZeroShotClassifier",
		defaults: "defaultInferenceModel",
	},
	{
		name: "classify a pair of texts", command: "classify --pair", goName: "PairClassifier",
		defaults: "defaultInferenceModel",
	},
	{
		name: "find entities", command: "entities", goName: "EntityFinder", defaults: "defaultEntityFinder",
		class: "ForTokenClassification", needs: fromTo("input_ids", "logits"),
	},
	{
		name: "answer questions", command: "answer", goName: "Answerer", defaults: "defaultAnswerer",
		class: "ForQuestionAnswering", needs: fromTo("input_ids", "start_logits"),
	},
	{
		name: "classify images", command: "classify", goName: "ImageClassifier", defaults: "defaultImageClassifier",
		class: "ForImageClassification", needs: fromTo("pixel_values", "logits"),
	},
	{
		name: "classify images with your own labels", command: "classify --labels",
		goName: "ZeroShotImageClassifier", defaults: "defaultImageLabeller",
		use: format.Use{Images: true}, needs: fromTo("pixel_values", "logit_scale"),
	},
	{
		name: "embed images", command: "embed", goName: "ImageEmbedder", defaults: "defaultImageEmbedder",
		use: format.Use{Images: true}, needs: fromTo("pixel_values", "image_embeds", "pooler_output"),
	},
	{
		name: "detect objects", command: "detect", goName: "Detector", defaults: "defaultDetector",
		class: "ForObjectDetection", needs: fromTo("pixel_values", "pred_boxes"),
	},
	// OCR takes Paddle, ONNX or MNN files, and no checkpoint.
	{name: "read text in images", command: "ocr", goName: "OCR", defaults: "defaultLineFinder defaultRecognizer"},
	{
		name: "transcribe speech", command: "transcribe", goName: "Transcriber", defaults: "defaultTranscriber",
		needs: fromTo("input_features", "logits"),
	},
	{
		name: "tune a classifier or an embedder", command: "tune", goName: "Tune", defaults: "defaultEmbedder",
		use:   format.Use{Tuning: &format.Tuning{Job: format.Classifying, Labels: []string{"no", "yes"}}},
		needs: hasGradients,
	},
	{
		name: "tune a chat model", command: "tune", goName: "Tune", defaults: "defaultGenerator",
		use: format.Use{Tuning: &format.Tuning{Job: format.Answering}}, needs: hasGradients,
	},
}

// fromTo asks for a graph whose first input has a name, and which gives one of some outputs.
func fromTo(input string, outputs ...string) func(*format.Model) bool {
	return func(m *format.Model) bool {
		isWanted := func(p format.Port) bool { return slices.Contains(outputs, p.Name) }
		return m.Inputs[0].Name == input && slices.ContainsFunc(m.Outputs, isWanted)
	}
}

// hasGradients reports whether a gradient can go from a graph's output back to all the weights that are trained.
func hasGradients(m *format.Model) bool {
	var trained []*graph.Value
	for _, weight := range m.Contents.Weights {
		if weight.IsTrained {
			trained = append(trained, weight.Value)
		}
	}
	// A result has the type of its gradient, and so can stand for it.
	results := []*graph.Value{m.Graph.Outputs[0].Value}
	return graph.Try(func() { grad.Pull(results, results, trained, nil) }) == nil
}

// jobsOf builds an architecture as each job would, and returns the jobs that it serves.
func jobsOf(entry models.Entry) ([]job, error) {
	var served []job
	for _, j := range jobs {
		if j.needs == nil {
			continue
		}
		model, err := imagine(entry.ModelType, j)
		switch {
		case errors.Is(err, errors.ErrUnsupported):
		case err != nil:
			return nil, fmt.Errorf("%s, to %s: %w", entry.ModelType, j.name, err)
		case j.needs(model):
			served = append(served, j)
		}
	}
	if len(served) == 0 {
		return nil, fmt.Errorf("%s serves no job: add one to jobs.go, or its usualSettings to names.go",
			entry.ModelType)
	}
	return served, nil
}

func imagine(modelType string, j job) (*format.Model, error) {
	settings := map[string]any{"model_type": modelType}
	maps.Copy(settings, usualSettings[modelType])
	if j.class != "" {
		settings["architectures"] = []string{j.class}
	}
	config, err := json.Marshal(settings)
	if err != nil {
		return nil, err
	}
	return models.Imagine(config, j.use)
}
