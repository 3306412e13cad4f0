package main

import (
	"os"
	"strings"
	"testing"
)

func TestConvert(t *testing.T) {
	enterSamples(t)
	want := succeed(t, "run model.onnx --json -i x.npy")
	for _, output := range []string{"out.onnx", "model.onnx"} {
		succeed(t, "convert model.onnx -o "+output)
		succeed(t, "run --json -i x.npy "+output, want)
	}
}

func TestConvertFaults(t *testing.T) {
	enterSamples(t)
	for _, c := range []struct {
		line   string
		status int
		want   string
	}{
		{"convert model.onnx", exitUsage, "-o model.onnx"},
		{"convert model.onnx -o out.mnn", exitUsage, "only .onnx"},
		{"convert absent.onnx -o out.onnx", exitFailure, "absent.onnx"},
		{"convert odd.onnx -o out.onnx", exitFailure, "unsupported operators: Twirl, Whirl"},
		{"convert model.onnx -o absent/out.onnx", exitFailure, "out.onnx"},
	} {
		if status, _, stderr := invoke(t, "", c.line); status != c.status || !strings.Contains(stderr, c.want) {
			t.Errorf("%s: got status %d and %q, want %d and %q", c.line, status, stderr, c.status, c.want)
		}
	}
	if _, err := os.Stat("out.onnx"); err == nil {
		t.Error("a failure left a file")
	}
}
