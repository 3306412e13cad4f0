package task

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

const sentenceTransformers = `
import json, sys
from sentence_transformers import SentenceTransformer
model = SentenceTransformer(sys.argv[1], device="cpu")
json.dump(model.encode(json.load(sys.stdin.buffer), batch_size=1).tolist(), sys.stdout)
`

var moreEmbedders = flag.Bool("more-embedders", false, "also compare all-mpnet-base-v2 and ModernBERT-base, of 1 GB")

func TestDefaultMatchesSentenceTransformers(t *testing.T) {
	compareWithSentenceTransformers(t, "", "sentence-transformers/all-MiniLM-L6-v2")
	if *moreEmbedders {
		for _, repository := range []string{"sentence-transformers/all-mpnet-base-v2", "answerdotai/ModernBERT-base"} {
			compareWithSentenceTransformers(t, "hf:"+repository, repository)
		}
	}
}

func compareWithSentenceTransformers(t *testing.T, model, repository string) {
	python := testenv.Python(t)
	testenv.Network(t)
	texts := []string{
		"a cat sleeps", "Café naïve: Ångström's İstanbul, e\u0301te\u0301",
		"日本語のテキストと中文。한국어", "so good 😀👍🏽 👩\u200d👩\u200d👧",
		"", " \t", "tax law",
		strings.Repeat("The quick brown fox jumps over the lazy dog. ", 20) + strings.Repeat("Then it rains. ", 200),
	}
	input, _ := json.Marshal(texts)
	peer := exec.CommandContext(t.Context(), python, "-c", sentenceTransformers, repository)
	var complaints bytes.Buffer
	peer.Stdin = bytes.NewReader(input)
	peer.Stderr = &complaints
	peer.Env = append(os.Environ(), "HF_HUB_DISABLE_TELEMETRY=1")
	output, err := peer.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &complaints)
	}
	var want [][]float32
	if err := json.Unmarshal(output, &want); err != nil {
		t.Fatal(err)
	}
	got, err := open(t, model).Embed(t.Context(), texts)
	if err != nil {
		t.Fatal(err)
	}
	for i, text := range texts {
		what := fmt.Sprintf("%s on %.30q", repository, text)
		testenv.Near(t, what, tensor.Of(got[i], len(got[i])), tensor.Of(want[i], len(want[i])), 1e-4)
	}
}
