package task

import (
	"context"
	"image"
	"image/color"
	"image/draw"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/tensor"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func opened[T io.Closer](t *testing.T, load func(context.Context, string, ...Option) (T, error), model string) T {
	t.Helper()
	job, err := load(t.Context(), model)
	must(t, err)
	t.Cleanup(func() { _ = job.Close() })
	return job
}

func sameLabels(got, want []Label) bool {
	same := func(a, b Label) bool { return a.Name == b.Name && math.Abs(a.Score-b.Score) < 1e-5 }
	return slices.EqualFunc(got, want, same)
}

func logistic(x float64) float64 { return 0.5 + math.Tanh(x/2)/2 }

// criticWith has a row of weights for each class.
func criticWith(labels string, rows ...float32) tiny.Files {
	w := tiny.CriticWeights()
	w["classifier.weight"] = tensor.Of(rows, len(rows)/2, 2)
	w["classifier.bias"] = tensor.Zeros(tensor.Float32, len(rows)/2)
	return tiny.Files{"config.json": tiny.CriticConfig(`, "id2label": null, ` + labels), "model.safetensors": w.File()}
}

func TestTextScoresFollowTheConfig(t *testing.T) {
	logit := tiny.Praise(1, 5)
	p := logistic(logit)
	problem := func(name string) tiny.Files {
		return tiny.Files{"config.json": tiny.CriticConfig(`, "problem_type": "` + name + `"`)}
	}
	for name, c := range map[string]struct {
		changes tiny.Files
		want    []Label
	}{
		"softmax":     {nil, []Label{{"good", p}, {"bad", 1 - p}}},
		"multi-label": {problem("multi_label_classification"), []Label{{"good", p}, {"bad", 0.5}}},
		"regression":  {problem("regression"), []Label{{"good", logit}, {"bad", 0}}},
		"one class":   {criticWith(`"num_labels": 1`, 1, 0), []Label{{"LABEL_0", p}}},
		"cased": {tiny.Files{"tokenizer_config.json": `{"do_lower_case": false}`},
			[]Label{{"bad", 0.5}, {"good", 0.5}}},
	} {
		classifier := opened(t, NewTextClassifier, tiny.Critic().Folder(t, c.changes))
		got, err := classifier.Classify(t.Context(), []string{strings.Repeat("bad ", 99), "Góod bad good"})
		if err != nil || !sameLabels(got[1], c.want) {
			t.Errorf("%s: got %v, %v; want %v second", name, got, err, c.want)
		}
	}
}

func TestRerankOrdersPairs(t *testing.T) {
	// With the query and three special tokens, there is room for four words.
	texts := []string{"bad", "good so so", "", "good good good good bad bad", "good"}
	want := []Match{
		{3, 0, tiny.Praise(4, 8)},
		{4, 0, tiny.Praise(1, 5)},
		{1, 0, tiny.Praise(1, 7)},
		{2, 0, 0},
		{0, 0, tiny.Praise(-1, 5)},
	}
	for _, changes := range []tiny.Files{nil, criticWith(`"num_labels": 1`, 1, 0)} {
		reranker := opened(t, NewReranker, tiny.Critic().Folder(t, changes))
		got, err := reranker.Rerank(t.Context(), "query", texts)
		if err != nil || !slices.EqualFunc(got, want, func(a, b Match) bool {
			return a.Index == b.Index && math.Abs(a.Logit-b.Logit) < 1e-5 && math.Abs(a.Score-logistic(b.Logit)) < 1e-5
		}) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
		if got, err := reranker.Rerank(t.Context(), "query", nil); len(got) > 0 || err != nil {
			t.Errorf("of no texts: got %v, %v", got, err)
		}
	}
}

func crossEncoder(more string) tiny.Files {
	return tiny.Files{
		"modules.json":                      modules("Transformer"),
		"config_sentence_transformers.json": `{"model_type": "CrossEncoder", ` + more + "}",
	}
}

func TestOnlyARerankerTakesACrossEncodersSettings(t *testing.T) {
	changes := crossEncoder(`"prompts": {"q": "good good "}, "default_prompt_name": "q"`)
	changes["sentence_bert_config.json"] = `{"max_seq_length": 7}`
	dir := tiny.Critic().Folder(t, changes)
	// The query's first two words and the text's first two are left.
	matches, err := opened(t, NewReranker, dir).Rerank(t.Context(), "bad", []string{"so bad bad"})
	if err != nil || math.Abs(matches[0].Logit-tiny.Praise(1, 7)) > 1e-5 {
		t.Errorf("got %v, %v; want the logit %v", matches, err, tiny.Praise(1, 7))
	}
	p := logistic(tiny.Praise(1, 8))
	labels, err := opened(t, NewTextClassifier, dir).Classify(t.Context(), []string{"so so so so so good"})
	if err != nil || !sameLabels(labels[0], []Label{{"good", p}, {"bad", 1 - p}}) {
		t.Errorf("got %v, %v; want %v for good", labels, err, p)
	}
}

func TestImagesAreCroppedToTheirMiddle(t *testing.T) {
	classifier := opened(t, NewImageClassifier, tiny.Painter().Folder(t, nil))
	total := math.Exp(1) + math.Exp(0.2) + 1
	want := []Label{{"blue", math.Exp(1) / total}, {"red", math.Exp(0.2) / total}, {"green", 1 / total}}
	for _, size := range []image.Point{{200, 64}, {64, 64}, {1, 100_000}} {
		m := image.NewRGBA(image.Rectangle{Max: size})
		draw.Draw(m, m.Rect, image.NewUniform(color.RGBA{0, 255, 0, 255}), image.Point{}, draw.Src)
		middle := m.Rect.Inset(min(size.X, size.Y) / 16)
		draw.Draw(m, middle, image.NewUniform(color.RGBA{51, 0, 255, 255}), image.Point{}, draw.Src)
		if got, err := classifier.Classify(t.Context(), m); err != nil || !sameLabels(got, want) {
			t.Errorf("%v: got %v, %v; want %v", size, got, err, want)
		}
	}
	for _, m := range []image.Image{nil, image.NewGray(image.Rectangle{})} {
		if _, err := classifier.Classify(t.Context(), m); err == nil {
			t.Errorf("%v has labels", m)
		}
	}
}

func TestWrongClassifiersAreRefusedByName(t *testing.T) {
	refuses := func(want string, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
	for want, changes := range map[string]tiny.Files{
		"it has 3 classes": criticWith(`"num_labels": 3`, 1, 0, 1, 0, 1, 0),
		"does not score whole texts": {
			"config.json": tiny.CriticConfig(`, "architectures": ["BertForTokenClassification"]`),
		},
		"activation_fn torch.nn.Tanh": crossEncoder(`"activation_fn": "torch.nn.Tanh"`),
		"needs a tokenizer.json":      {"vocab.txt": ""},
		"vocab.txt has no [PAD]":      {"vocab.txt": "good\n"},
		"BertJapaneseTokenizer":       {"tokenizer_config.json": `{"tokenizer_class": "BertJapaneseTokenizer"}`},
	} {
		_, err := NewReranker(t.Context(), tiny.Critic().Folder(t, changes))
		refuses(want, err)
	}
	for want, file := range map[string]string{
		"needs a preprocessor_config.json": "",
		"DonutImageProcessor":              `{"image_processor_type": "DonutImageProcessor"}`,
		"resample 4":                       `{"resample": 4}`,
		"size: want":                       `{"size": {"longest_edge": 9}}`,
		"crop_pct is 0":                    `{"crop_pct": 0}`,
		"image_std":                        `{"image_std": [1, 0, 1]}`,
	} {
		_, err := NewImageClassifier(t.Context(), tiny.Painter().Folder(t, tiny.Files{preprocessorFile: file}))
		refuses(want, err)
	}
	_, err := NewImageClassifier(t.Context(), tiny.Critic().Folder(t, tiny.Files{preprocessorFile: processorFiles[0]}))
	refuses("want the input pixel_values", err)
}
