package main

import (
	"os"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/embedtest"
)

func wantUsageError(t *testing.T, line, want string) {
	t.Helper()
	status, stdout, stderr := invoke(t, "", line)
	if status != exitUsage || stdout != "" || !strings.Contains(stderr, want) {
		t.Errorf("%q: status %d, output %q, error %q; want %q", line, status, stdout, stderr, want)
	}
}

func TestAFilesNameIsNoText(t *testing.T) {
	t.Chdir(embedtest.Folder(t, map[string]string{"rows.CSV": "text\na\n", "notes": "a\n", "b/c": ""}))
	for line, want := range map[string]string{
		"embed a rows.CSV":      `"rows.CSV" names a file: put --file before it`,
		"embed notes":           "or give --text",
		"embed misspelt.txt":    "names a file",
		"embed ./b":             "names a file",
		"embed -":               "give --file -",
		"embed a --column text": "--column needs --file",
		"rerank a notes":        "names a file",
		"rerank cat.JPG a":      "names an image",
		"classify rows.CSV":     "put --file before it",
		"classify a lines.txt":  "put --file before it",
	} {
		wantUsageError(t, line+" --model .", want)
	}
	succeed(t, "embed --model . b", "1.000  b\n")
	succeed(t, "embed --model . --text notes cat.png", "  notes\n", "  cat.png\n")
	if err := refuseFileName("the numbers are in report.csv"); err != nil {
		t.Error(err)
	}
}

func TestTextsMustBeUTF8(t *testing.T) {
	t.Chdir(embedtest.Folder(t, nil))
	for line, want := range map[string]string{
		"embed a caf\xe9":                      `argument 2, "caf\xe9", is not UTF-8`,
		"embed --file a.csv --column \xe9":     `--column, "\xe9"`,
		"rerank \xe9 a":                        "argument 1",
		"classify \xe9":                        "argument 1",
		"generate \xe9":                        "argument 1",
		"generate a --system \xe9":             "--system",
		"generate a --stop b --stop c\xe2\x82": `--stop, "c\xe2\x82"`,
	} {
		wantUsageError(t, line+" --model .", want)
	}
	wantUsageError(t, "run . --set x=\xe9", "--set")
	for _, line := range []string{"classify \xe9.png", "ocr \xe9.png", "inspect \xe9", "embed a --model \xe9"} {
		if status, _, stderr := invoke(t, "", line); status != exitFailure {
			t.Errorf("%q: status %d, error %q", line, status, stderr)
		}
	}
	if os.WriteFile("caf\xe9.txt", []byte("a\n"), 0o666) == nil { // some file systems refuse the name
		succeed(t, "embed --model . --file caf\xe9.txt -o \xe9.npy")
	}
}
