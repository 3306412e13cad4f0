package endtoend_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

func TestGreedyTokensWithOwnCache(t *testing.T) {
	const count = 20
	prompt := []int64{464, 1402, 8848, 1364, 262} // "The small boat left the"
	first := exported(t, "distilgpt2-torchscript-eager")
	later := exported(t, "distilgpt2-step-torchscript-eager")
	args := []string{"greedy", first, later, strconv.Itoa(count)}
	for _, id := range prompt {
		args = append(args, strconv.FormatInt(id, 10))
	}
	want := peerFeedback[int64](t, args...)

	mask := func(n int) *tensor.Tensor { return tensor.Of(slices.Repeat([]int64{1}, n), 1, n) }
	outputs := run(t, loadExported(t, first), tensors{
		"input_ids": tensor.Of(prompt, 1, len(prompt)), "attention_mask": mask(len(prompt)),
	})
	step, got := loadExported(t, later), []int64{likeliestNext(outputs["logits"])}
	for past := len(prompt); len(got) < count; past++ {
		inputs := tensors{
			"input_ids":      tensor.Of(got[len(got)-1:], 1, 1),
			"position_ids":   tensor.Of([]int64{int64(past)}, 1, 1),
			"attention_mask": mask(past + 1),
		}
		for name, cache := range outputs {
			if layer, ok := strings.CutPrefix(name, "present"); ok {
				inputs["past_key_values"+layer] = cache
			}
		}
		outputs = run(t, step, inputs)
		got = append(got, likeliestNext(outputs["logits"]))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got tokens %v, want %v", got, want)
	}
}

func TestVoiceActivityWithOwnState(t *testing.T) {
	const context, chunk = 64, 512
	path := exported(t, "silero-vad")
	recording := filepath.Join(filepath.Dir(exported(t, "piper")), "sentence.want.npz")
	want := peerFeedback[float32](t, "voice", path, recording)
	if slices.Min(want) > 0.5 || slices.Max(want) < 0.5 {
		t.Fatalf("the recording should hold both speech and silence, and its probabilities are %v", want)
	}
	model, sound := loadExported(t, path), tensor.Data[float32](readTensors(t, recording)["output"])
	state := tensor.Of(make([]float32, 2*128), 2, 1, 128)
	var got []float32
	for ; len(sound) >= context+chunk; sound = sound[chunk:] {
		outputs := run(t, model, tensors{
			"input": tensor.Of(sound[:context+chunk], 1, context+chunk),
			"state": state,
			"sr":    tensor.Scalar[int64](16000),
		})
		state = outputs["stateN"]
		got = append(got, tensor.Data[float32](outputs["output"])...)
	}
	testenv.Near(t, "probabilities", floats(got...), floats(want...), 1e-4)
}

// exported returns the path of a model, or skips the test if the benchmark was not asked for it.
func exported(t *testing.T, name string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("real models are too slow for -short")
	}
	path := filepath.Join(testenv.Models(t), name, "model.onnx")
	if _, err := os.Stat(path); err != nil {
		t.Skipf("run bench/run --export-only --only %s", name)
	}
	return path
}

func loadExported(t *testing.T, path string) *skiff.Model {
	t.Helper()
	model, err := skiff.Load(path, skiff.WithThreads(2))
	check(t, err)
	t.Cleanup(func() { check(t, model.Close()) })
	return model
}

func peerFeedback[T any](t *testing.T, args ...string) (values []T) {
	t.Helper()
	command := exec.CommandContext(t.Context(), testenv.Python(t), append([]string{"-m", "bench.feedback"}, args...)...)
	command.Dir = "../../.."
	command.Stderr = t.Output()
	text, err := command.Output()
	check(t, err)
	check(t, json.Unmarshal(text, &values))
	return values
}

func likeliestNext(logits *tensor.Tensor) int64 {
	all := tensor.Data[float32](logits)
	last := all[len(all)-logits.Shape().At(2):]
	return int64(slices.Index(last, slices.Max(last)))
}
