package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func idx(data []byte, dims ...uint32) []byte {
	header, _ := binary.Append(nil, binary.BigEndian, append([]uint32{0x800 + uint32(len(dims))}, dims...))
	return append(header, data...)
}

// stripes makes data in which each class is a white band, with gzipped images and plain labels.
func stripes(t *testing.T) settings {
	const rows = 70
	images, labels := make([]byte, rows*side*side), make([]byte, rows)
	for row := range rows {
		labels[row] = byte(row % classes)
		copy(images[(row*side+2*(row%classes))*side:], bytes.Repeat([]byte{255}, 2*side))
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(idx(images, rows, side, side))
	check(t, err)
	check(t, w.Close())
	folder := t.TempDir()
	for _, name := range []string{"train", "t10k"} {
		check(t, os.WriteFile(filepath.Join(folder, name+"-images-idx3-ubyte.gz"), packed.Bytes(), 0o666))
		check(t, os.WriteFile(filepath.Join(folder, name+"-labels-idx1-ubyte"), idx(labels, rows), 0o666))
	}
	return settings{data: folder, out: filepath.Join(folder, "model.onnx"), epochs: 4}
}

// expiring is cancelled once it has been asked some times.
type expiring struct {
	context.Context
	left *int
}

func (c expiring) Err() error {
	*c.left--
	if *c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestResumesToTheSameFiles(t *testing.T) {
	var progress strings.Builder
	log.SetOutput(&progress)
	defer log.SetOutput(os.Stderr)
	whole, resumed := stripes(t), stripes(t)
	check(t, run(t.Context(), whole, io.Discard))
	err := run(expiring{t.Context(), new(9)}, resumed, io.Discard)
	if err == nil || !strings.Contains(err.Error(), "interrupted") {
		t.Fatalf("the error is %v", err)
	}
	check(t, run(t.Context(), resumed, io.Discard))
	if !strings.Contains(progress.String(), "resuming") || strings.Contains(progress.String(), "step 0") {
		t.Errorf("it did not resume midway: %q", &progress)
	}
	for _, suffix := range []string{".onnx", ".checkpoint.safetensors", ".loss.svg"} {
		want, err := os.ReadFile(whole.beside(suffix))
		check(t, err)
		if got, err := os.ReadFile(resumed.beside(suffix)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s differs: %v", suffix, err)
		}
	}
}

func TestDamagedFiles(t *testing.T) {
	for want, labels := range map[string][]byte{
		"reading its header":       nil,
		"not an IDX file":          []byte("some other file"),
		"the 4000000000 bytes":     idx([]byte{1}, 4e9),
		"70 images, but 1 labels":  idx([]byte{1}, 1),
		"the label 10, want 0 to ": idx(slices.Repeat([]byte{10}, 70), 70),
	} {
		s := stripes(t)
		check(t, os.WriteFile(filepath.Join(s.data, "t10k-labels-idx1-ubyte"), labels, 0o666))
		if err := run(t.Context(), s, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want one with %q", err, want)
		}
	}
}

func TestONNXRuntimeRunsTheExport(t *testing.T) {
	python, s := testenv.Python(t), stripes(t)
	s.epochs = 20
	check(t, run(t.Context(), s, io.Discard))
	score := exec.CommandContext(t.Context(), python, "accuracy.py", s.data, s.out)
	score.Stderr = os.Stderr
	printed, err := score.Output()
	check(t, err)
	if share, err := strconv.ParseFloat(strings.TrimSpace(string(printed)), 64); err != nil || share < 0.9 {
		t.Errorf("the accuracy is %s", printed)
	}
}
