package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/decodertest"
)

func TestTuneAndMerge(t *testing.T) {
	model := decodertest.Random(t, nil)
	t.Chdir(t.TempDir())
	rows := "ask,response\n"
	for i := range 10 {
		rows += fmt.Sprintf("question %d,yes\n", i)
	}
	write(t, "rows.csv", []byte(rows))
	tune := "tune --data rows.csv -o bot --model " + model
	status, stdout, stderr := invoke(t, "", tune+" --column prompt=ask --rate 0.02 --epochs 20")
	if status != 0 || !strings.Contains(stdout, "100.0%") || !strings.Contains(stderr, "step 40 of 40") {
		t.Fatalf("status %d:\n%s%s", status, stdout, stderr)
	}
	succeed(t, "merge bot/adapter -o merged")
	wantFailure(t, "inspect bot/adapter", "skiff merge")
	for _, result := range []string{"bot", "bot/adapter", "merged"} {
		status, stdout, stderr := invoke(t, "", "generate --max-tokens 9 question --model "+result)
		if stdout != "yes\n" {
			t.Errorf("%s: status %d: %q %s", result, status, stdout, stderr)
		}
	}
	for line, want := range map[string]int{
		tune: exitFailure, "merge bot -o other": exitFailure, "merge bot/adapter -o bot": exitFailure,
		"tune -o bot": exitUsage, tune + " --epochs 0": exitUsage, tune + " --full --lora-rank 4": exitUsage,
	} {
		if status, _, stderr := invoke(t, "", line); status != want {
			t.Errorf("%s: status %d: %s", line, status, stderr)
		}
	}
}
