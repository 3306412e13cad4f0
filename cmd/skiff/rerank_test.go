package main

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
)

// chance is the probability that tiny.Critic gives to good.
func chance(lead, tokens float64) float64 { return 1 / (1 + math.Exp(-tiny.Praise(lead, tokens))) }

func TestRerank(t *testing.T) {
	t.Chdir(tiny.Critic().Folder(t, nil))
	want := fmt.Sprintf("%.4f  2  good\n%.4f  1  bad\n", chance(1, 5), chance(-1, 5))
	if got := succeed(t, "rerank --model . query bad good"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	_, stdout, stderr := invoke(t, "so so\ngood <good>\n", "rerank --model . query bad --file - --top 1 --json")
	var got []struct {
		Index        int
		Score, Logit float64
		Text         string
	}
	err := json.Unmarshal([]byte(stdout), &got)
	if err != nil || len(got) != 1 || got[0].Index != 2 || got[0].Text != "good <good>" ||
		math.Abs(got[0].Score-chance(2, 8)) > 1e-5 || math.Abs(got[0].Logit-tiny.Praise(2, 8)) > 1e-5 {
		t.Errorf("output %q, error %q", stdout, stderr)
	}
	for _, line := range []string{"rerank", "rerank query", "rerank query text --top -1"} {
		if status, _, _ := invoke(t, "", line); status != exitUsage {
			t.Errorf("%s: status %d", line, status)
		}
	}
}

func TestHubCheckpoints(t *testing.T) {
	weights := tiny.CriticWeights()
	head := tiny.Weights{"classifier.bias": weights["classifier.bias"]}
	delete(weights, "classifier.bias")
	serveAsHub(t, tiny.Critic().Folder(t, tiny.Files{
		"model.safetensors": "", "a.safetensors": weights.File(), "b.safetensors": head.File(),
		"model.safetensors.index.json": `{"weight_map": {
			"classifier.weight": "a.safetensors", "classifier.bias": "b.safetensors"}}`,
		"onnx/model.onnx":   "not to be read",
		"whole/config.json": tiny.CriticConfig(""), "whole/model.safetensors": tiny.CriticWeights().File(),
		"pickle/config.json": tiny.CriticConfig(""),
		"albert/config.json": `{"model_type": "albert"}`,
	}))
	for _, offline := range []string{"", "1"} {
		t.Setenv("HF_HUB_OFFLINE", offline)
		succeed(t, "rerank --model hf:org/model query good", fmt.Sprintf("%.4f", chance(1, 5)))
		succeed(t, "inspect hf:org/model/whole/config.json", "checkpoint, bert", "logits")
		succeed(t, "bench hf:org/model --runs 1 --shape input_ids=1,4")
		for folder, want := range map[string]string{"pickle": "pytorch_model.bin", "albert": `"albert"`} {
			status, _, stderr := invoke(t, "", "inspect hf:org/model/"+folder+"/config.json")
			if status != exitFailure || !strings.Contains(stderr, want) {
				t.Errorf("%s: status %d, error %q", folder, status, stderr)
			}
		}
	}
}

func TestBlankTextsAreNotRanked(t *testing.T) {
	t.Chdir(tiny.Critic().Folder(t, tiny.Files{"rows.tsv": "n\ttext\n1\t\n2\tbad\n3\t \n4\tgood\n", "blank.txt": "\n"}))
	want := fmt.Sprintf("%.4f  4  good\n%.4f  2  bad\n", chance(1, 5), chance(-1, 5))
	if got := succeed(t, "rerank --model . query --file rows.tsv --column text"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := succeed(t, "rerank --model . query --file blank.txt --json"); got != "[]\n" {
		t.Errorf("got %q", got)
	}
}
