package main

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/embedtest"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

func TestEmbed(t *testing.T) {
	t.Chdir(embedtest.Folder(t, map[string]string{
		"1_Pooling/config.json": `{"pooling_mode": "max"}`,
		"many.txt":              strings.Repeat("a\nb c\n", chunkTexts) + "c",
		"none.txt":              "",
		"latin1.txt":            "a\ncaf\xe9\n",
	}))
	// The cosine of (3, 1, 6) and (5, 1, 8) is 64/√4140.
	succeed(t, "embed --model . a c", " 1  1.000  0.995  a\n")
	summary := succeed(t, "embed --model . --file many.txt", "the first 500 texts")
	if strings.Count(summary, "\n") > 30 {
		t.Errorf("the summary is long:\n%s", summary)
	}
	status, stdout, stderr := invoke(t, "\ufeffa\r\n\r\nb c\r\n", "embed --model . c --file - --json")
	if want := "[\n[5,1,8],\n[3,1,6],\n[2,1,3],\n[5,1,12]\n]\n"; status != 0 || stdout != want {
		t.Errorf("status %d, output %q, error %q", status, stdout, stderr)
	}
	for name, want := range map[string][]float32{
		"none.txt": {},
		"many.txt": append(slices.Repeat([]float32{3, 1, 6, 5, 1, 12}, chunkTexts), 5, 1, 8),
	} {
		succeed(t, "embed --model . -o out.npy --file "+name)
		file, err := tensorfile.Read("out.npy")
		check(t, err)
		got := file.Tensors[0].Tensor
		if got.Shape() != tensor.ShapeOf(len(want)/3, 3) || !slices.Equal(tensor.Data[float32](got), want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
	status, _, stderr = invoke(t, "", "embed --model . -o half.npy --file latin1.txt")
	_, err := os.Stat("half.npy")
	if status != exitFailure || !strings.Contains(stderr, "latin1.txt: line 2") || err == nil {
		t.Errorf("status %d, error %q, and of the output %v", status, stderr, err)
	}
}

func TestInterruptionEndsAWaitForInput(t *testing.T) {
	stdin, typist := io.Pipe()
	defer typist.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = io.WriteString(typist, "a b\n")
		_, _ = io.WriteString(typist, "c\n") // returns once the command has taken the first line
		cancel()
	}()
	args := []string{"embed", "--model", embedtest.Folder(t, nil), "--file", "-"}
	if status := execute(ctx, args, stdin, io.Discard, io.Discard); status != exitFailure {
		t.Errorf("status %d", status)
	}
}

func TestEmbedTables(t *testing.T) {
	const csv = "id,Text\r\n1,\"b\r\nc\"\r\n2,\r\n3,a\r\n"
	t.Chdir(embedtest.Folder(t, map[string]string{
		"1_Pooling/config.json": `{"pooling_mode": "max"}`,
		"rows.csv":              csv,
		"rows.jsonl":            `{"text": "b\nc"}` + "\n" + `{"text": null}` + "\n" + `{"text": "a"}`,
		"ragged.tsv":            "id\ttext\n1\ta\n2\n",
	}))
	for _, flags := range []string{"rows.csv --column text", "- --column TEXT", "rows.jsonl"} {
		status, stdout, stderr := invoke(t, csv, "embed --model . --json --file "+flags)
		if want := "[\n[5,1,12],\n[2,1,3],\n[3,1,6]\n]\n"; status != 0 || stdout != want {
			t.Errorf("%s: status %d, output %q, error %q", flags, status, stdout, stderr)
		}
	}
	for flags, want := range map[string]string{
		"rows.csv --model absent":            `rows.csv: there are several columns, "id", "Text"`,
		"ragged.tsv --column text --model .": "ragged.tsv: line 3 has only 1 of",
	} {
		status, _, stderr := invoke(t, "", "embed --file "+flags)
		if status != exitFailure || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, error %q", flags, status, stderr)
		}
	}
}

func TestEmbedWithAPromptAndDimensions(t *testing.T) {
	t.Chdir(embedtest.Folder(t, map[string]string{
		"modules.json":                      `[{"path": "", "type": "sentence_transformers.models.Transformer"}]`,
		"config_sentence_transformers.json": `{"prompts": {"query": "c "}}`,
	}))
	succeed(t, "embed --model . --prompt query --dimensions 2 --json a", "[2.75,1]")
	for flags, want := range map[string]int{
		"--prompt title": exitFailure, "--dimensions 4": exitFailure, "--sparse": exitFailure,
		"--dimensions 0": exitUsage,
	} {
		if status, _, stderr := invoke(t, "", "embed --model . a "+flags); status != want {
			t.Errorf("%s: status %d, error %q", flags, status, stderr)
		}
	}
}

func TestEmbedWithASparseModel(t *testing.T) {
	t.Chdir(embedtest.SparseFolder(t, nil))
	succeed(t, "embed --model . --json a z", "[\n"+`[{"index":3,"value":0.6931472}],`+"\n[]\n]\n")
	succeed(t, "embed --model . --prompt query a", "a (2 weights)\n   1.386  c\n   0.693  a\n")
}
