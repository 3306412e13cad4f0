package task

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

type whisperCase struct {
	Config, DType string // of a model that the peer seeds and saves
	Model, Arrays string
	Requests      []whisperRequest
}

type whisperRequest struct {
	Language, Prompt string
	Translate        bool
}

type peerSegment struct {
	Start, End float64
	Tokens     []int64
}

func seededWhisper(t *testing.T, dtype string, mels int, more string) whisperCase {
	dir := t.TempDir()
	decodertest.WriteWhisperFiles(t, dir, mels)
	config := fmt.Sprintf(`{"vocab_size": %d, "num_mel_bins": %d, "max_source_positions": 200, "d_model": 24,
		"max_target_positions": 90, "encoder_layers": 2, "decoder_layers": 3, "pad_token_id": 256, "bos_token_id": 256,
		"eos_token_id": 256, "decoder_start_token_id": 257, %s %s}`, decodertest.WhisperVocabulary, mels, halves, more)
	return whisperCase{Config: config, DType: dtype, Model: dir}
}

func TestWhispersMatchTransformers(t *testing.T) {
	python, exported := testenv.Python(t), testenv.Models(t)
	testenv.Network(t)
	cases := []whisperCase{
		seededWhisper(t, "float16", 128, `, "scale_embedding": true`),
		seededWhisper(t, "float32", 13, `, "tie_word_embeddings": false, "activation_function": "relu"`),
		{Model: "hf:openai/whisper-tiny", Requests: []whisperRequest{
			{}, {Language: "de", Translate: true}, {Language: "en", Prompt: "A harbour, in British spelling."},
		}},
	}
	for i := range cases {
		cases[i].Arrays = filepath.Join(t.TempDir(), "arrays.safetensors")
	}
	var complaints bytes.Buffer
	peer := exec.CommandContext(t.Context(), python, filepath.Join("testdata", "whispers.py"))
	peer.Stdin = bytes.NewReader(sure(json.Marshal(cases)))
	peer.Stderr = &complaints
	peer.Env = append(os.Environ(), "HF_HUB_DISABLE_TELEMETRY=1", "PYTHONPATH=..", "SKIFF_MODELS="+exported)
	output, err := peer.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &complaints)
	}
	var answers [][][]peerSegment // by case and request
	if err := json.Unmarshal(output, &answers); err != nil || len(answers) != len(cases) {
		t.Fatalf("%d answers to %d cases: %v", len(answers), len(cases), err)
	}
	for i, c := range cases {
		arrays := map[string]*tensor.Tensor{}
		for _, named := range sure(tensorfile.Read(c.Arrays)).Tensors {
			arrays[named.Name] = named.Tensor
		}
		transcriber := openTranscriber(t, c.Model)
		compareWhisperNumbers(t, transcriber, c.Model, arrays)
		for j, request := range c.Requests {
			compareSegments(t, transcriber, tensor.Data[float32](arrays["samples"]), request, answers[i][j])
		}
	}
}

func compareWhisperNumbers(t *testing.T, transcriber *Transcriber, name string, want map[string]*tensor.Tensor) {
	features := sure(transcriber.spectrograms.of(t.Context(), tensor.Data[float32](want["samples"])))
	got := tensor.Of(features, 1, transcriber.spectrograms.Mels, transcriber.spectrograms.Frames)
	testenv.Near(t, name+": features", got, want["input_features"], 1e-4)

	model := sure(skiff.Load(sure(sure(new(locate.Finder).Find(name)).Model(t.Context()))))
	defer model.Close()
	inputs := map[string]*tensor.Tensor{"input_features": got, "decoder_input_ids": want["decoder_input_ids"]}
	testenv.Near(t, name+": logits", sure(model.Run(t.Context(), inputs))["logits"], want["logits"], 1e-4)

	ids := tensor.Data[int64](want["decoder_input_ids"])
	var logits []float32
	task := generate.Task{Sound: features, Start: ids[:1], Beams: 1, Longest: len(ids) + 1}
	step := func(p []generate.Prediction, _ generate.Progress) ([]generate.Branch, error) {
		logits = append(logits, p[0].Logits...)
		if next := len(logits) / len(p[0].Logits); next < len(ids) {
			return []generate.Branch{{IDs: ids[next : next+1]}}, nil
		}
		return nil, nil
	}
	if err := generate.Explore(t.Context(), transcriber.model, task, step); err != nil {
		t.Fatal(err)
	}
	stepped := tensor.Of(logits, 1, len(ids), len(logits)/len(ids))
	testenv.Near(t, name+": logits, step by step", stepped, want["logits"], 1e-4)
}

func compareSegments(t *testing.T, transcriber *Transcriber, samples []float32, r whisperRequest, want []peerSegment) {
	options := TranscribeOptions{Language: r.Language, Translate: r.Translate, Prompt: r.Prompt}
	got := sure(transcribeAll(t.Context(), transcriber, samples, options))
	seconds := float64(len(samples)) / speechRate
	agrees := func(s Segment, p peerSegment) bool {
		misses := math.Abs(s.Start.Seconds()-p.Start) + math.Abs(s.End.Seconds()-min(p.End, seconds))
		return misses < 1e-3 && slices.Equal(s.Tokens, p.Tokens)
	}
	if len(want) == 0 || !slices.EqualFunc(got, want, agrees) {
		t.Errorf("%+v: got %+v, want %+v", r, got, want)
	}
}

func TestWhisperMakesUpNoWordsInHiss(t *testing.T) {
	testenv.Network(t)
	random := rand.New(rand.NewPCG(1, 1))
	hiss := hush(20)
	for i := range hiss {
		hiss[i] = float32(0.002 * random.NormFloat64())
	}
	transcriber := openTranscriber(t, "hf:openai/whisper-tiny")
	if segments := sure(transcribeAll(t.Context(), transcriber, hiss, TranscribeOptions{})); len(segments) > 0 {
		t.Errorf("got %+v", segments)
	}
}
