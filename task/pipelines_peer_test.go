package task

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image/png"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/media/picture"
	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensorfile"
)

var processorFiles = []string{
	`{"feature_extractor_type": "ViTFeatureExtractor", "size": 50}`,
	`{"image_processor_type": "ViTImageProcessor", "size": {"height": 30, "width": 70},
		"resample": 1, "do_rescale": false, "image_std": 9.0}`,
	`{"feature_extractor_type": "ConvNextFeatureExtractor", "size": 57,
		"crop_pct": 0.9, "image_mean": [0.1, 0.2, 0.7]}`,
	`{"image_processor_type": "ConvNextImageProcessor"}`,
	`{"image_processor_type": "DeiTImageProcessor", "do_normalize": false}`,
	`{"image_processor_type": "MobileNetV2ImageProcessor", "size": 45, "crop_size": 40}`,
}

// checkered has hard edges, which a wrong filter or a shifted crop would move.
func checkered(width, height, side int) picture.RGB {
	m := picture.RGB{Width: width, Height: height}
	for y := range height {
		for x := range width {
			light := (x/side + y/side) % 2
			m.Pix = append(m.Pix, byte(255*light), byte(light*255*y/height), byte(255*x/width))
		}
	}
	return m
}

type peerLabels []struct {
	Label string
	Score float64
}

func (want peerLabels) check(t *testing.T, what any, got []Label) {
	t.Helper()
	if got[0].Name != want[0].Label {
		t.Errorf("%.30v: the best is %v, want %v", what, got[0], want[0])
	}
	for _, w := range want {
		matches := func(l Label) bool { return l.Name == w.Label && math.Abs(l.Score-w.Score) <= 0.01 }
		if !slices.ContainsFunc(got, matches) {
			t.Errorf("%.30v: got %v, want %v", what, got[:len(want)], want)
		}
	}
}

func TestDefaultsMatchTransformers(t *testing.T) {
	python := testenv.Python(t)
	testenv.Network(t)
	const query = "How many people live in Berlin?"
	texts := []string{
		"I loved every minute.",
		"Berlin has 3,520,031 registered inhabitants.",
		"Café naïve [SEP] 日本語, not BAD at all 😀",
		"Berlin is known for its museums.",
		" ",
		strings.Repeat("It was dull. ", 100) + strings.Repeat("People live there. ", 100),
	}
	images := []picture.RGB{checkered(333, 250, 41), checkered(97, 401, 9), checkered(20, 21, 7)}
	imageFiles := []string{}
	for _, m := range images {
		var file bytes.Buffer
		must(t, png.Encode(&file, m))
		imageFiles = append(imageFiles, filepath.Join(t.TempDir(), "image.png"))
		must(t, os.WriteFile(imageFiles[len(imageFiles)-1], file.Bytes(), 0o666))
	}
	var processors []string
	for _, file := range processorFiles {
		processors = append(processors, tiny.Files{preprocessorFile: file}.Folder(t, nil))
	}
	request, _ := json.Marshal(map[string]any{
		"Query": query, "Texts": texts, "Images": imageFiles, "Processors": processors,
		"Reranker":  defaultReranker[len("hf:"):],
		"TextModel": defaultTextClassifier[len("hf:"):], "ImageModel": defaultImageClassifier[len("hf:"):],
	})
	peer := exec.CommandContext(t.Context(), python, "testdata/pipelines.py")
	var complaints bytes.Buffer
	peer.Stdin = bytes.NewReader(request)
	peer.Stderr = &complaints
	peer.Env = append(os.Environ(), "HF_HUB_DISABLE_TELEMETRY=1")
	output, err := peer.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &complaints)
	}
	var want struct {
		Logits        []float64
		Texts, Images []peerLabels
	}
	must(t, json.Unmarshal(output, &want))

	t.Run("rerank", func(t *testing.T) {
		matches, err := opened(t, NewReranker, "").Rerank(t.Context(), query, texts)
		must(t, err)
		if len(matches) != len(texts) || matches[0].Index != 1 {
			t.Errorf("got %v", matches)
		}
		for _, m := range matches {
			if math.Abs(m.Logit-want.Logits[m.Index]) > 1e-4*slices.Max(want.Logits) {
				t.Errorf("got %v, want the logit %v", m, want.Logits[m.Index])
			}
		}
	})
	t.Run("texts", func(t *testing.T) {
		labels, err := opened(t, NewTextClassifier, "").Classify(t.Context(), texts)
		must(t, err)
		for i, text := range texts {
			want.Texts[i].check(t, text, labels[i])
		}
	})
	t.Run("images", func(t *testing.T) {
		classifier := opened(t, NewImageClassifier, "")
		for i, m := range images {
			labels, err := classifier.Classify(t.Context(), m)
			must(t, err)
			want.Images[i].check(t, m.Bounds(), labels)
		}
	})
	for i, dir := range processors {
		t.Run(fmt.Sprint("processor ", i), func(t *testing.T) { comparePixels(t, dir, images) })
	}
}

// comparePixels allows far less than one level in 255, so every byte must be Pillow's.
func comparePixels(t *testing.T, dir string, images []picture.RGB) {
	site, _, err := locate.With[Option](t.Context(), dir, nil)
	must(t, err)
	files := &settingsReader{ctx: t.Context(), site: site}
	p := files.preprocessor("")
	must(t, files.err)
	want, err := tensorfile.Read(filepath.Join(dir, "want.npz"))
	must(t, err)
	for i, m := range images {
		got, err := p.pixels(m)
		must(t, err)
		testenv.Near(t, m.Bounds().String(), got, want.Tensors[i].Tensor, 1e-5)
	}
}
