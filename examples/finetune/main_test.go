package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/testing/testenv"
)

// peer prints the classes that ONNX Runtime gives to texts that the data lacks.
const peer = `
import sys, numpy, onnx, onnxruntime, tokenizers
onnx.checker.check_model(sys.argv[1], full_check=True)
words = tokenizers.Tokenizer.from_file(sys.argv[2])
words.enable_padding()
texts = words.encode_batch(["I want a refund of that charge.", "Is the package on its way?", "I cannot log in."])
ids = numpy.array([t.ids for t in texts])
mask = numpy.array([t.attention_mask for t in texts])
feed = {"input_ids": ids, "attention_mask": mask}
print(onnxruntime.InferenceSession(sys.argv[1]).run(["scores"], feed)[0].argmax(1))
`

func TestLearnsAndExports(t *testing.T) {
	testenv.Network(t)
	python := testenv.Python(t)
	s := settings{data: "requests.tsv", out: filepath.Join(t.TempDir(), "classifier.onnx"), epochs: 4}
	var results strings.Builder
	if err := run(t.Context(), s, &results); err != nil || !strings.HasPrefix(results.String(), "9 of 9") {
		t.Fatal(&results, err)
	}
	client, err := hub.New()
	if err != nil {
		t.Fatal(err)
	}
	vocabulary, err := client.File(t.Context(), repository, "tokenizer.json")
	if err != nil {
		t.Fatal(err)
	}
	printed, err := exec.CommandContext(t.Context(), python, "-c", peer, s.out, vocabulary).CombinedOutput()
	if err != nil || !strings.Contains(string(printed), "[0 1 2]") {
		t.Errorf("ONNX Runtime gave %s (%v), want [0 1 2]", printed, err)
	}
}
