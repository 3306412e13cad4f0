package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/ptest"

	"github.com/skiff/skiff/internal/testing/embedtest"
	"github.com/skiff/skiff/internal/testing/testenv"
)

func TestMain(m *testing.M) { ptest.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTinyModel(t *testing.T) { compareWithCommand(t, embedtest.Folder(t, nil)) }

func TestDefaultModel(t *testing.T) {
	testenv.Network(t)
	compareWithCommand(t, "")
}

func compareWithCommand(t *testing.T, model string) {
	dir := t.TempDir()
	texts := []string{"", "b naïve\n猫 a"}
	for i := range 100 {
		texts = append(texts, strings.Repeat("a cat ", i%7)+strings.Repeat("c b ", i/7))
	}
	var paths []string
	for i, text := range texts {
		paths = append(paths, filepath.Join(dir, fmt.Sprintf("%d.txt", i)))
		check(t, os.WriteFile(paths[i], []byte(strings.Repeat("\ufeff", i%2)+text), 0o666))
	}
	goArgs := slices.Concat([]string{"run", "./cmd/skiff", "embed", "--json", "--model", model, "--"}, texts)
	command := exec.CommandContext(t.Context(), "go", goArgs...)
	command.Dir, command.Stderr = "../../..", os.Stderr
	printed, err := command.Output()
	check(t, err)
	var want [][]float32
	check(t, json.Unmarshal(printed, &want))

	output := filepath.Join(dir, "vectors.jsonl")
	ptest.RunAndValidate(t, pipeline(model, filepath.Join(dir, "*.txt"), output))
	written, err := os.ReadFile(output)
	check(t, err)
	got := map[string][]float32{}
	for line := range bytes.Lines(written) {
		var r record
		check(t, json.Unmarshal(line, &r))
		got[r.File] = r.Vector
	}
	if lines := bytes.Count(written, []byte("\n")); lines != len(texts) {
		t.Errorf("got %d lines, want %d", lines, len(texts))
	}
	for i, path := range paths {
		if !slices.EqualFunc(got[path], want[i], func(a, b float32) bool { return math.Abs(float64(a-b)) <= 1e-6 }) {
			t.Errorf("%q: got %v, want %v", texts[i], got[path], want[i])
		}
	}
}
