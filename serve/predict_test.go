package serve_test

import (
	"encoding/json"
	"log/slog"
	"math"
	"net/http"
	"strings"
	"testing"

	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/serve"
	"github.com/skiff/skiff/tensor"
)

func predictor(t testing.TB, files tiny.Files) *serve.Server {
	critic := load(t, tiny.Critic().Folder(t, files))
	s, err := serve.New(map[string]serve.Model{"critic": critic}, serve.Config{Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	return s
}

func TestPredict(t *testing.T) {
	s := predictor(t, nil)
	chance := func(lead, tokens float64) float64 { return 1 / (1 + math.Exp(-tiny.Praise(lead, tokens))) }
	const long = `"good good so so so so so good"`
	for body, want := range map[string][]float64{
		`"good"`:                      {chance(1, 3)},
		`"good", "raw_scores": true`:  {tiny.Praise(1, 3)},
		`["good", "good"]`:            {chance(2, 5)},
		`[ ["good"], ["so", "good"]]`: {chance(1, 3), chance(1, 5)},
		long:                          {chance(2, 8)},
		long + `, "truncation_direction": "Left"`: {chance(1, 8)},
	} {
		w := call(t.Context(), s, "/predict", `{"inputs": `+body+"}")
		reply := w.Body.String()
		if len(want) == 1 {
			reply = "[" + reply + "]"
		}
		var got [][]struct {
			Score float64
			Label string
		}
		if err := json.Unmarshal([]byte(reply), &got); err != nil || len(got) != len(want) {
			t.Fatalf("%s: got %s: %v", body, reply, err)
		}
		for i, row := range got {
			if len(row) != 2 || row[0].Label != "good" || math.Abs(row[0].Score-want[i]) > 1e-5 {
				t.Errorf("%s: got %s, want good with %v", body, reply, want)
			}
		}
	}
	malformed := []string{`[]`, `[[]]`, `""`, `3`, `null`, `["a", "b", "c"]`, `[["a"], "b"]`, `["a", ["b"]]`}
	for _, inputs := range malformed {
		w := call(t.Context(), s, "/predict", `{"inputs": `+inputs+"}")
		expect(t, w, http.StatusBadRequest, "inputs", `"error_type":"Validation"`)
	}
	w := call(t.Context(), s, "/predict", `{"truncate": false, "inputs": `+long+"}")
	expect(t, w, http.StatusRequestEntityTooLarge, "the limit is 8")
}

const fourLabels = `, "id2label": {"0": "a", "1": "b", "2": "c", "3": "d"}`

func TestPredictWithManyClasses(t *testing.T) {
	w := tiny.CriticWeights()
	w["classifier.weight"] = tensor.Zeros(tensor.Float32, 4, 2)
	w["classifier.bias"] = tensor.Zeros(tensor.Float32, 4)
	config := tiny.CriticConfig(fourLabels)
	s := predictor(t, tiny.Files{"config.json": config, "model.safetensors": w.File()})
	many := `{"inputs": [["good"]` + strings.Repeat(`, ["bad"]`, 300) + "]}"
	expect(t, call(t.Context(), s, "/predict", many), http.StatusOK, `{"score":0.25,"label":"d"}]]`)
}

func TestPredictFollowsTheProblemType(t *testing.T) {
	w := tiny.CriticWeights()
	w["classifier.weight"] = tensor.Zeros(tensor.Float32, 4, 2)
	w["classifier.bias"] = tensor.Zeros(tensor.Float32, 4)
	for problem, score := range map[string]string{"multi_label_classification": "0.5", "regression": "0"} {
		config := tiny.CriticConfig(fourLabels + `, "problem_type": "` + problem + `"`)
		s := predictor(t, tiny.Files{"config.json": config, "model.safetensors": w.File()})
		reply := call(t.Context(), s, "/predict", `{"inputs": "good"}`)
		expect(t, reply, http.StatusOK, `{"score":`+score+`,"label":"d"}]`)
	}
}

func FuzzPredict(f *testing.F) {
	s := predictor(f, nil)
	f.Add(`{"inputs": [["good"], ["so", "bad"]], "truncate": false}`)
	f.Fuzz(func(t *testing.T, body string) {
		if w := call(t.Context(), s, "/predict", body); w.Code >= http.StatusInternalServerError {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
	})
}
