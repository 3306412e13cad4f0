package task

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
)

const sentenceTransformers = `
import json, sys
from sentence_transformers import SentenceTransformer
model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
json.dump(model.encode(json.load(sys.stdin.buffer)).tolist(), sys.stdout)
`

func TestDefaultMatchesSentenceTransformers(t *testing.T) {
	python := testenv.Python(t)
	testenv.Network(t)
	texts := []string{
		"a cat sleeps", "Café naïve: Ångström's İstanbul, e\u0301te\u0301",
		"日本語のテキストと中文。한국어", "so good 😀👍🏽 👩\u200d👩\u200d👧",
		"", " \t", "tax law",
		strings.Repeat("The quick brown fox jumps over the lazy dog. ", 20) + strings.Repeat("Then it rains. ", 200),
	}
	input, _ := json.Marshal(texts)
	peer := exec.CommandContext(t.Context(), python, "-c", sentenceTransformers)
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
	got, err := open(t, "").Embed(t.Context(), texts)
	if err != nil {
		t.Fatal(err)
	}
	for i, text := range texts {
		// The largest element of a vector is over 0.1, so this is within 1e-4 of it.
		if !within(got[i], want[i], 1e-5) {
			t.Errorf("%.30q: got %v..., want %v...", text, got[i][:4], want[i][:4])
		}
	}
}
