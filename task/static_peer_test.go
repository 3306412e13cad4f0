package task

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

func TestStaticTablesMatchTheirLibraries(t *testing.T) {
	python, root := testenv.Python(t), t.TempDir()
	testenv.Network(t)
	texts := []string{
		"a cat sleeps", "", "😀", "so good 😀 [SEP] Café naïve 日本語", "aaaaaaeeeeeettttttoooooossssss",
		strings.Repeat("😀 a ", 400) + strings.Repeat("b ", 400), // the limit counts unknown tokens too
		strings.Repeat("international développement ", 100) + strings.Repeat("understanding ", 600),
	}
	input, _ := json.Marshal(texts)
	peer := exec.CommandContext(t.Context(), python, filepath.Join("testdata", "static.py"), root)
	peer.Stdin = bytes.NewReader(input)
	peer.Env = append(os.Environ(), "HF_HUB_DISABLE_TELEMETRY=1")
	if output, err := peer.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, name := range []string{"usual", "int8", "shared-rows", "float16", "unigram", "sentence-transformers"} {
		t.Run(name, func(t *testing.T) {
			var want [][]float32
			must(t, readJSON(locate.File{Path: filepath.Join(root, name, "want.json")}, &want))
			got, err := open(t, filepath.Join(root, name)).Embed(t.Context(), texts)
			must(t, err)
			for i, text := range texts {
				what := text[:min(len(text), 12)]
				testenv.Near(t, what, tensor.Of(got[i], len(got[i])), tensor.Of(want[i], len(want[i])), 1e-4)
			}
		})
	}
}
