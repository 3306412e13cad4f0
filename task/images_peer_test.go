package task

import (
	"encoding/json"
	"flag"
	"fmt"
	"image"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

var moreImageModels = flag.Bool("more-image-models", false, "also compare SigLIP and four more of timm's, of 1 GB")

// imageCase is a model's folder, with the PNG files and the labels that its library was given.
type imageCase struct {
	dir    string
	images []image.Image
	labels []string
}

func TestImageModelsMatchTheirLibraries(t *testing.T) {
	python, root := testenv.Python(t), t.TempDir()
	testenv.Network(t)
	args := []string{"testdata/images.py", root, "facebook/dinov2-small", "timm/resnet18.a1_in1k"}
	if *moreImageModels {
		args = append(args, "google/siglip-base-patch16-224", "timm/resnet50.a1_in1k", "timm/efficientnet_b0.ra_in1k",
			"timm/mobilenetv3_small_100.lamb_in1k", "timm/convnext_tiny.fb_in1k")
	}
	if out, err := exec.CommandContext(t.Context(), python, args...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	var c imageCase
	for i := range 2 {
		file, err := os.ReadFile(filepath.Join(root, fmt.Sprint(i, ".png")))
		must(t, err)
		m, err := DecodeImage(file)
		must(t, err)
		c.images = append(c.images, m)
	}
	labels, err := os.ReadFile(filepath.Join(root, "labels.json"))
	must(t, err)
	must(t, json.Unmarshal(labels, &c.labels))
	configs, _ := filepath.Glob(filepath.Join(root, "*", "config.json"))
	if len(configs) < 27 {
		t.Fatalf("there are only %d checkpoints", len(configs))
	}
	for _, config := range configs {
		c.dir = filepath.Dir(config)
		t.Run(filepath.Base(c.dir), func(t *testing.T) {
			c.checkNetwork(t)
			checks := map[string]func(*testing.T, *tensor.Tensor){
				"pixels": c.checkPixels, "image": c.checkImageVectors, "text": c.checkTextVectors,
				"logits": c.checkLabels, "zero_shot": c.checkZeroShot,
			}
			for name, want := range c.arrays(t, "tasks.npz") {
				checks[name](t, want)
			}
		})
	}
}

func (c imageCase) arrays(t *testing.T, name string) map[string]*tensor.Tensor {
	file, err := tensorfile.Read(filepath.Join(c.dir, name))
	must(t, err)
	arrays := map[string]*tensor.Tensor{}
	for _, named := range file.Tensors {
		arrays[named.Name] = named.Tensor
	}
	return arrays
}

func (c imageCase) checkNetwork(t *testing.T) {
	model, err := skiff.Load(c.dir)
	must(t, err)
	defer model.Close()
	got, err := model.Run(t.Context(), c.arrays(t, "in.npz"))
	must(t, err)
	want := c.arrays(t, "want.npz")
	if len(got) != len(want) {
		t.Fatalf("got %v, want %d outputs", model.Outputs(), len(want))
	}
	for name := range want {
		testenv.Near(t, name, got[name], want[name], 1e-4)
	}
}

// checkPixels allows a level of 255 for the rounding in each of a resize's two passes.
func (c imageCase) checkPixels(t *testing.T, want *tensor.Tensor) {
	p, err := NewImageProcessor(t.Context(), c.dir)
	must(t, err)
	got, err := p.Pixels(c.images...)
	must(t, err)
	if got.Shape() != want.Shape() {
		t.Fatalf("the pixels are %v, want %v", got.Meta(), want.Meta())
	}
	twoLevels := 2.001 / 255 / slices.Min(p.settings.Deviation)
	for i, x := range floats(want) {
		if math.Abs(float64(x-floats(got)[i])) > twoLevels {
			t.Fatalf("pixel %d is %v, want %v", i, floats(got)[i], x)
		}
	}
}

func checkCosines(t *testing.T, what string, got [][]float32, want *tensor.Tensor, least float64) {
	for i, row := range slices.Collect(slices.Chunk(floats(want), want.Shape().At(1))) {
		cosine := testenv.Cosine(got[i], row)
		t.Logf("%s %d has a cosine of %.7f", what, i, cosine)
		if !(cosine >= least) {
			t.Errorf("want at least %v", least)
		}
	}
}

func (c imageCase) checkImageVectors(t *testing.T, want *tensor.Tensor) {
	e, err := NewImageEmbedder(t.Context(), c.dir)
	must(t, err)
	defer e.Close()
	got, err := e.Embed(t.Context(), c.images)
	must(t, err)
	checkCosines(t, "image", got, want, 0.9995)
}

func (c imageCase) checkTextVectors(t *testing.T, want *tensor.Tensor) {
	e, err := NewEmbedder(t.Context(), c.dir)
	must(t, err)
	defer e.Close()
	sentences := generic.Map(c.labels, func(label string) string { return "This is a photo of " + label + "." })
	got, err := e.Embed(t.Context(), sentences)
	must(t, err)
	checkCosines(t, "text", got, want, 0.999999)
}

func (c imageCase) checkLabels(t *testing.T, logits *tensor.Tensor) {
	classifier, err := NewImageClassifier(t.Context(), c.dir)
	must(t, err)
	defer classifier.Close()
	got, err := classifier.Classify(t.Context(), c.images[0])
	must(t, err)
	want := softmax(floats(logits)[:len(got)])
	best := slices.Index(want, slices.Max(want))
	if got[0].Name != classifier.classes.name(best) || math.Abs(got[0].Score-want[best]) > 0.01 {
		t.Errorf("got %v, want class %d with %v", got[0], best, want[best])
	}
}

func (c imageCase) checkZeroShot(t *testing.T, logits *tensor.Tensor) {
	classifier, err := NewZeroShotImageClassifier(t.Context(), c.dir)
	must(t, err)
	defer classifier.Close()
	for i, row := range slices.Collect(slices.Chunk(floats(logits), len(c.labels))) {
		for _, apart := range []bool{false, classifier.calibrated} {
			got, err := classifier.Classify(t.Context(), c.images[i], c.labels, ZeroShotOptions{MultiLabel: apart})
			must(t, err)
			for _, label := range got {
				at := slices.Index(c.labels, label.Name)
				want := generic.Pick(apart, sigmoid(float64(row[at])), softmax(row)[at])
				if math.Abs(label.Score/want-1) > 0.01 {
					t.Errorf("image %d: got %v, want %v", i, label, want)
				}
			}
		}
	}
}
