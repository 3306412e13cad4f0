package skiffbeam

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/passert"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/ptest"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/testing/embedtest"
	"github.com/skiff/skiff/tensor"
)

func TestMain(m *testing.M) { ptest.Main(m) }

func init() {
	register.Function1x3(timedText)
	register.Function4x1(describeVector)
	register.Function1x2(rowsOf)
	register.Function2x1(describeOutputs)
}

func timedText(i int) (beam.EventTime, int, string) {
	return mtime.FromMilliseconds(int64(i) * 1000), i, strings.Repeat("a ", i)
}

func describeVector(w beam.Window, at beam.EventTime, key int, vector []float32) string {
	return fmt.Sprintf("%d at %v in %v: %v", key, at, w, vector[2])
}

func largestBatch(result beam.PipelineResult) (largest int64) {
	for _, d := range result.Metrics().AllMetrics().Distributions() {
		largest = max(largest, d.Result().Max)
	}
	return largest
}

func TestEmbedKeepsKeysTimesAndWindows(t *testing.T) {
	config := Config{Model: embedtest.Folder(t, nil), BatchSize: 2}
	// The last number of embedtest's vector is the sum of the ids: 3 + 3 for each "a".
	for _, c := range []struct {
		windows *window.Fn
		largest int64
		want    []any
	}{
		{window.NewGlobalWindows(), 2, []any{"1 at 1000 in [*]: 6", "2 at 2000 in [*]: 9", "5 at 5000 in [*]: 18"}},
		{window.NewSlidingWindows(2*time.Second, 4*time.Second), 1, []any{
			"1 at 1000 in [-2000:2000): 6", "1 at 1000 in [0:4000): 6", "2 at 2000 in [0:4000): 9",
			"2 at 2000 in [2000:6000): 9", "5 at 5000 in [2000:6000): 18", "5 at 5000 in [4000:8000): 18",
		}},
	} {
		p, s := beam.NewPipelineWithRoot()
		texts := beam.WindowInto(s, c.windows, beam.ParDo(s, timedText, beam.Create(s, 1, 2, 5)))
		lines := beam.ParDo(s, describeVector, Embed(s, config, texts))
		passert.Equals(s, beam.WindowInto(s, window.NewGlobalWindows(), lines), c.want...)
		if got := largestBatch(ptest.RunAndValidate(t, p)); got != c.largest {
			t.Errorf("%v: the largest batch had %d elements, want %d", c.windows, got, c.largest)
		}
	}
}

// rowsOf reads "1 2;3 4" as a matrix, and gives each row a word.
func rowsOf(text string) (string, Tensors) {
	words := strings.Split(text, ";")
	var numbers []float32
	for _, r := range strings.NewReplacer(";", "", " ", "").Replace(text) {
		numbers = append(numbers, float32(r-'0'))
	}
	return text, Tensors{"x": tensor.Of(numbers, len(words), -1), "words": tensor.Of(words, -1)}
}

func describeOutputs(key string, outputs Tensors) string {
	return fmt.Sprintf("%s: %v %q", key, tensor.Data[float32](outputs["y"]), tensor.Data[string](outputs["same"]))
}

// inferPipeline runs a node from x to y. The first dimension of y is yRows, and that of every other port is rows.
func inferPipeline(
	t *testing.T, rows, yRows any, batchSize int, node onnxtest.Part, elements ...any,
) (*beam.Pipeline, beam.PCollection) {
	path := filepath.Join(t.TempDir(), "model.onnx")
	model := onnxtest.Model(17,
		onnxtest.Input("x", tensor.Float32, rows, "m"), onnxtest.Input("words", tensor.String, rows),
		node, onnxtest.Node("Identity", "words", "same"),
		onnxtest.Output("y", tensor.Float32, yRows, "j"), onnxtest.Output("same", tensor.String, rows))
	if err := os.WriteFile(path, model, 0o666); err != nil {
		t.Fatal(err)
	}
	p, s := beam.NewPipelineWithRoot()
	outputs := Infer(s, Config{Model: path, BatchSize: batchSize}, beam.ParDo(s, rowsOf, beam.Create(s, elements...)))
	return p, beam.ParDo(s, describeOutputs, beam.Reshuffle(s, outputs)) // through the coder
}

func TestInferJoinsWhatIsAlike(t *testing.T) {
	p, lines := inferPipeline(t, "n", "i", 8, onnxtest.Node("Neg", "x", "y"), "1 2", "7", "3 4;5 6", "8;9")
	passert.Equals(p.Root(), lines,
		`1 2: [-1 -2] ["1 2"]`, `7: [-7] ["7"]`, `3 4;5 6: [-3 -4 -5 -6] ["3 4" "5 6"]`, `8;9: [-8 -9] ["8" "9"]`)
	if got := largestBatch(ptest.RunAndValidate(t, p)); got != 4 {
		t.Errorf("the largest batch had %d elements, want 4", got)
	}
}

func TestInferWithAFixedBatch(t *testing.T) {
	p, lines := inferPipeline(t, 1, "i", 8, onnxtest.Node("Neg", "x", "y"), "1", "2")
	passert.Equals(p.Root(), lines, `1: [-1] ["1"]`, `2: [-2] ["2"]`)
	ptest.RunAndValidate(t, p)
}

func TestInferJoinsByDefaultOnlyUnderOneName(t *testing.T) {
	p, lines := inferPipeline(t, "batch", "i", 0, onnxtest.Node("Transpose", "x", "y"), "1 2", "3 4")
	passert.Equals(p.Root(), lines, `1 2: [1 2] ["1 2"]`, `3 4: [3 4] ["3 4"]`)
	ptest.RunAndValidate(t, p)

	p, _ = inferPipeline(t, "Batch_size", "Batch_size", 0, onnxtest.Node("Neg", "x", "y"), "1 2", "3 4")
	if got := largestBatch(ptest.RunAndValidate(t, p)); got != 2 {
		t.Errorf("the largest batch had %d elements, want 2", got)
	}
}

// The softmax of one step is 1. Joined in time, two equal steps would each get a half.
func TestInferKeepsSequencesApartByDefault(t *testing.T) {
	overTime := onnxtest.Node("Softmax", "x", "y", onnxtest.Attr("axis", 0))
	p, lines := inferPipeline(t, "time", "time", 0, overTime, "1", "1")
	passert.Equals(p.Root(), lines, `1: [1] ["1"]`, `1: [1] ["1"]`)
	ptest.RunAndValidate(t, p)
}

func TestInferRefusesOutputsThatLoseTheBatch(t *testing.T) {
	p, _ := inferPipeline(t, "n", "i", 8, onnxtest.Node("Transpose", "x", "y"), "1 2 3", "4 5 6")
	if err := ptest.Run(p); err == nil || !strings.Contains(err.Error(), "set BatchSize to 1") {
		t.Errorf("got %v", err)
	}
}

func TestModelsLoadOnce(t *testing.T) {
	var s shelf[int]
	loads := 0
	load := func() (int, error) {
		loads++
		if loads == 1 {
			return 0, errors.New("not yet")
		}
		return loads, nil
	}
	for i, c := range []struct {
		config Config
		want   int
	}{{Config{}, 0}, {Config{}, 2}, {Config{BatchSize: 5}, 2}, {Config{Threads: 1}, 3}} {
		if got, err := s.get(c.config, load); got != c.want || (err != nil) != (i == 0) {
			t.Errorf("call %d: got load %d and %v, want load %d", i, got, err, c.want)
		}
	}
}

func TestAFirstPortOfAnyRank(t *testing.T) {
	ports := []skiff.Port{{AnyRank: true}, {Shape: tensor.ShapeOf(-1), DimNames: []string{"n"}}}
	if hasBatch(ports, false) || !hasBatch(ports, true) {
		t.Error("want a batch only if one is promised")
	}
}
