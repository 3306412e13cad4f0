package task

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

func TestDetectorsMatchTheirPeers(t *testing.T) {
	python, dir := testenv.Python(t), t.TempDir()
	testenv.Network(t)
	peer := exec.CommandContext(t.Context(), python, "testdata/detectors.py", dir)
	var complaints bytes.Buffer
	peer.Stderr = &complaints
	peer.Env = append(os.Environ(), "HF_HUB_DISABLE_TELEMETRY=1", "TQDM_DISABLE=1")
	output, err := peer.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &complaints)
	}
	var cases []struct {
		Model     string
		Threshold float64
		Objects   []Object
	}
	if err := json.Unmarshal(output, &cases); err != nil || len(cases) != 4 {
		t.Fatalf("got %d cases: %v", len(cases), err)
	}
	file, err := os.ReadFile(filepath.Join(dir, "photo.png"))
	if err != nil {
		t.Fatal(err)
	}
	photo, err := DecodeImage(file)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		t.Run(filepath.Base(c.Model), func(t *testing.T) {
			if len(c.Objects) == 0 {
				t.Fatal("the peer found nothing")
			}
			got, err := detect(t, c.Model, photo, DetectOptions{Threshold: &c.Threshold})
			if err != nil {
				t.Fatal(err)
			}
			expectObjects(t, got, c.Objects, 1)
		})
	}
	checkPublishedDETR(t, filepath.Join(dir, "detr.npz"))
}

// checkPublishedDETR gives the network the very pixels that transformers had.
func checkPublishedDETR(t *testing.T, arrays string) {
	want, err := tensorfile.Read(arrays)
	if err != nil {
		t.Fatal(err)
	}
	d, err := NewDetector(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	got, err := d.model.Run(t.Context(), map[string]*tensor.Tensor{pixelInput: want.Get(pixelInput)})
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"logits", boxesOutput} {
		testenv.Near(t, name, got[name], want.Get(name), 1e-4)
	}
}
