package task

import (
	"fmt"
	"image"
	"image/draw"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/media/picture"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tokenizer"
)

// These tests hold real models at low precision to the same models at high precision, which
// other tests hold to PyTorch.

const (
	minCosine         = 0.99
	maxPerplexityRise = 0.02
)

const prose = `The harbour lies at the mouth of a slow river, and for three hundred years its people have lived
by the tide. In winter the boats stay in, and the nets are mended in long sheds behind the quay. In spring the
first herring come, and with them the buyers from the city, who stand in the cold at five in the morning and
argue about prices. The lighthouse was built in 1823, after a storm took eleven ships in one night. Its keeper
wrote down the weather every four hours for forty years, and scientists still use his notebooks. Today most of
the town's money comes from visitors. They walk along the sea wall, eat fish and chips, and take the ferry to
the island, where there is nothing but grass, sheep and a ruined chapel. Some of them stay, buy a cottage, and
are called newcomers for the rest of their lives. The school has ninety children, and the council meets on the
first Monday of each month to talk about parking.`

func at(precision device.Precision) Option { return WithModelOptions(skiff.WithPrecision(precision)) }

func checkCosine(t *testing.T, what string, got, want []float32) {
	t.Helper()
	cosine := testenv.Cosine(got, want)
	t.Logf("%.30q: %.4f", what, cosine)
	if !(cosine >= minCosine) || slices.Equal(got, want) {
		t.Errorf("%.30q: the cosine is %v, want at least %v from other numbers", what, cosine, minCosine)
	}
}

func TestLowPrecisionKeepsEmbeddings(t *testing.T) {
	testenv.Network(t)
	texts := append(strings.Split(prose, ". ")[:4], prose, "", "tax", "日本語のテキスト 😀", "x = f(y[0]) + 1e-4;")
	for _, name := range []string{"hf:sentence-transformers/all-MiniLM-L6-v2", "hf:intfloat/e5-small-v2"} {
		embed := func(precision device.Precision) [][]float32 {
			embedder, err := NewEmbedder(t.Context(), name, at(precision))
			must(t, err)
			defer embedder.Close()
			vectors, err := embedder.Embed(t.Context(), texts)
			must(t, err)
			return vectors
		}
		got, want := embed(device.Low), embed(device.High)
		for i, text := range texts {
			checkCosine(t, text, got[i], want[i])
		}
	}
}

// photographs are scikit-learn's two, whole and in parts.
func photographs(t *testing.T) (all []image.Image) {
	const findFolder = "import importlib.util; print(importlib.util.find_spec('sklearn').submodule_search_locations[0])"
	folder, err := exec.CommandContext(t.Context(), testenv.Python(t), "-c", findFolder).Output()
	must(t, err)
	for _, name := range []string{"china.jpg", "flower.jpg"} {
		file, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(folder)), "datasets", "images", name))
		must(t, err)
		whole, err := DecodeImage(file)
		must(t, err)
		all = append(all, whole)
		for _, corner := range []image.Point{{0, 0}, {380, 160}} {
			part := image.NewRGBA(image.Rect(0, 0, 260, 260))
			draw.Draw(part, part.Bounds(), whole, corner, draw.Src)
			all = append(all, part)
		}
	}
	return all
}

func TestLowPrecisionKeepsImageLogits(t *testing.T) {
	testenv.Network(t)
	images := photographs(t)
	for _, name := range []string{"hf:microsoft/resnet-50", "hf:google/vit-base-patch16-224"} {
		logits := func(precision device.Precision) (all [][]float32) {
			c, err := NewImageClassifier(t.Context(), name, at(precision))
			must(t, err)
			defer c.Close()
			for _, m := range images {
				rgb, err := picture.From(m)
				must(t, err)
				pixels, err := c.processor.settings.pixels(rgb)
				must(t, err)
				outputs, err := c.model.Run(t.Context(), map[string]*tensor.Tensor{pixelInput: pixels})
				must(t, err)
				all = append(all, floats(outputs["logits"]))
			}
			return all
		}
		got, want := logits(device.Low), logits(device.High)
		for i := range images {
			checkCosine(t, fmt.Sprint(i, " ", name), got[i], want[i])
		}
	}
}

// surprise returns the negative logarithm of a token's probability.
func surprise(logits []float32, token int64) float64 {
	sum := 0.0
	for _, logit := range logits {
		sum += math.Exp(float64(logit - logits[token]))
	}
	return math.Log(sum)
}

// perplexity takes the logits that follow each beginning of a text.
func perplexity(ids []int64, logitsAfter func(length int) []float32) float64 {
	total := 0.0
	for n := 1; n < len(ids); n++ {
		total += surprise(logitsAfter(n), ids[n])
	}
	return math.Exp(total / float64(len(ids)-1))
}

// loadedPerplexity runs the whole text at once, through skiff.Load.
func loadedPerplexity(t *testing.T, name string, ids []int64, precision device.Precision) float64 {
	site, err := new(locate.Finder).Find(name)
	must(t, err)
	path, err := site.Model(t.Context())
	must(t, err)
	model, err := skiff.Load(path, skiff.WithPrecision(precision))
	must(t, err)
	defer model.Close()
	outputs, err := model.Run(t.Context(), map[string]*tensor.Tensor{
		"input_ids":      tensor.Of(ids, 1, len(ids)),
		"attention_mask": tensor.Of(slices.Repeat([]int64{1}, len(ids)), 1, len(ids)),
	})
	must(t, err)
	logits := floats(outputs["logits"])
	vocabulary := len(logits) / len(ids)
	return perplexity(ids, func(n int) []float32 { return logits[(n-1)*vocabulary:][:vocabulary] })
}

func TestLowPrecisionKeepsPerplexity(t *testing.T) {
	testenv.Network(t)
	for _, name := range []string{"hf:distilbert/distilgpt2", defaultGenerator} {
		g := openGenerator(t, name, at(device.Low))
		ids, err := g.encode(strings.ReplaceAll(prose, "\n", " "), tokenizer.EncodeOptions{})
		must(t, err)
		stepwise := perplexity(ids, func(n int) []float32 {
			logits, err := g.decoder.Logits(t.Context(), ids[:n])
			must(t, err)
			return logits
		})
		want := loadedPerplexity(t, name, ids, device.High)
		loaded := loadedPerplexity(t, name, ids, device.Low)
		for how, got := range map[string]float64{"a task": stepwise, "Load": loaded} {
			t.Logf("%s through %s: %.4f of %.2f", name, how, got/want, want)
			if !(math.Abs(got/want-1) <= maxPerplexityRise) {
				t.Errorf("%s through %s: the perplexity is %v, and %v at high precision", name, how, got, want)
			}
		}
	}
}
