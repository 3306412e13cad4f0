package task

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/ranks"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/internal/tuning"
	"github.com/skiff/skiff/tensor"
)

// peerRun is what PyTorch needs to follow a run.
type peerRun struct {
	Job, Start, Result string
	Examples           []Example
	Batches            [][]int
	Rate               float64
	Adapter            bool
}

// beforeTraining saves the weights that a run starts from, and finds its batches.
func beforeTraining(t *testing.T, settings Tuning) peerRun {
	run := peerRun{Start: t.TempDir(), Result: settings.Folder, Examples: settings.Examples, Rate: settings.Rate}
	settings.Folder = run.Start
	r := sure(newTuner(t.Context(), settings, ranks.Alone{}, nil))
	defer r.close()
	must(t, r.prepare(t.Context()))
	must(t, r.save(t.Context()))
	run.Job, run.Adapter = jobName(r.job), r.lora != nil
	started := sure(r.learner.Start(tuning.Plan{Epochs: settings.Epochs, Batch: settings.Batch}, r.rows))
	placeOf := func(row tuning.Row) int {
		return slices.IndexFunc(r.rows, func(other tuning.Row) bool { return &other.Texts[0] == &row.Texts[0] })
	}
	for step := range started.Steps() {
		run.Batches = append(run.Batches, generic.Map(started.Batch(step), placeOf))
	}
	return run
}

func TestTuningFollowsPyTorch(t *testing.T) {
	root := t.TempDir()
	llama := decodertest.Random(t, decodertest.Settings{"dtype": "bfloat16", "tie_word_embeddings": true})
	peer := exec.CommandContext(t.Context(), testenv.Python(t), "testdata/tuning.py", root, llama)
	testenv.Network(t)
	var complaints bytes.Buffer
	peer.Stderr = &complaints
	requests, replies := sure(peer.StdinPipe()), json.NewDecoder(sure(peer.StdoutPipe()))
	must(t, peer.Start())
	defer func() { _, _ = requests.Close(), peer.Wait() }()
	receive := func(into any) {
		if err := replies.Decode(into); err != nil {
			t.Fatalf("%v: %v\n%s", err, peer.Wait(), &complaints)
		}
	}
	near := func(t *testing.T, what string, got, want []float32) {
		t.Helper()
		testenv.Near(t, what, tensor.Of(got, len(got)), tensor.Of(want, len(want)), 1e-4)
	}

	var ofPEFT []float32
	receive(&ofPEFT)
	merged := t.TempDir()
	must(t, Merge(t.Context(), filepath.Join(root, "peft"), merged))
	near(t, "PEFT's adapter", someLogits(t, filepath.Join(root, "peft")), ofPEFT)
	near(t, "PEFT's adapter, merged", someLogits(t, merged), ofPEFT)

	in := func(name string) string { return filepath.Join(root, name) }
	cases := map[string]Tuning{
		"MiniLM as a classifier":   {Model: in("MiniLM"), Examples: labelled(20), Rate: 5e-5},
		"MiniLM as an embedder":    {Model: in("MiniLM"), Examples: paired(20, false), Rate: 3e-5},
		"a classifier with LoRA":   {Model: in("bert"), Examples: labelled(20), LoRA: &LoRA{}},
		"DistilBERT with LoRA":     {Model: in("distilbert"), Examples: labelled(20), LoRA: &LoRA{}},
		"an embedder with modules": {Model: in("modules"), Examples: paired(20, true)},
		"an embedder with none":    {Model: in("roberta"), Examples: paired(20, false)},
		"an embedder with LoRA":    {Model: in("mpnet"), Examples: paired(20, false), LoRA: &LoRA{}},
		"a chat model with LoRA":   {Model: llama, Examples: chats(20), Rate: 5e-3},
		"a whole chat model":       {Model: llama, Examples: chats(20), Full: true},
	}
	for _, kind := range []string{"bert", "distilbert", "roberta", "mpnet", "modernbert", "deberta-v2", "electra"} {
		cases[kind] = Tuning{Model: in(kind), Examples: labelled(20)}
	}
	for name, settings := range cases {
		settings.Folder, settings.HeldOut = t.TempDir(), new(0.0)
		settings.Epochs, settings.Batch, settings.Rate = 4, 4, cmp.Or(settings.Rate, 1e-3)
		run := beforeTraining(t, settings)
		result := sure(Tune(t.Context(), settings))
		must(t, json.NewEncoder(requests).Encode(run))
		var want struct {
			Losses  []float64
			Outputs [][]float32 // of the checkpoint, and of any adapter
		}
		receive(&want)
		t.Run(name, func(t *testing.T) {
			worst := 0.0
			for step, loss := range want.Losses {
				worst = max(worst, math.Abs(loss-result.Losses[step]))
			}
			t.Logf("from %.3f to %.3f, within %.0e", want.Losses[0], want.Losses[19], worst)
			if !(worst <= 1e-3) {
				t.Errorf("the losses are\n%.5f, want\n%.5f", result.Losses, want.Losses)
			}
			for i, outputs := range want.Outputs {
				model := filepath.Join(run.Result, []string{".", adapterFolder}[i])
				near(t, model, outputsOf(t, model, run), outputs)
			}
		})
	}
}

func outputsOf(t *testing.T, model string, run peerRun) (all []float32) {
	texts := generic.Map(run.Examples, func(e Example) string { return e.Text + e.Positive })
	switch run.Job {
	case "classifier":
		for _, labels := range sure(opened(t, NewTextClassifier, model).Classify(t.Context(), texts)) {
			slices.SortFunc(labels, func(a, b Label) int { return cmp.Compare(a.Name, b.Name) })
			all = append(all, generic.Map(labels, func(l Label) float32 { return float32(l.Score) })...)
		}
		return all
	case "embedder":
		return slices.Concat(sure(open(t, model).EmbedDocuments(t.Context(), texts))...)
	}
	return someLogits(t, model)
}
