//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/skiff/skiff/bench/internal/launch"
	"github.com/skiff/skiff/bench/internal/wav"
)

const (
	generator   = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
	embedder    = "hf:sentence-transformers/all-MiniLM-L6-v2"
	transcriber = "hf:openai/whisper-tiny"
)

// Each of these words is one token.
var vocabulary = strings.Fields("the a cat river bank law runs under over old green city money music and of train")

// words returns a text that is the same for the same seed.
func words(count, seed int) string {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	text := make([]string, count)
	for i := range text {
		text[i] = vocabulary[random.IntN(len(vocabulary))]
	}
	return strings.Join(text, " ")
}

// runSkiff runs the command in a temporary folder that has some files.
func runSkiff(files map[string][]byte, args ...string) (*os.ProcessState, error) {
	folder, err := os.MkdirTemp("", "skiff-scale")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(folder, name), content, 0o600); err != nil {
			return nil, err
		}
	}
	command := exec.Command(*skiff, args...)
	command.Path, err = filepath.Abs(command.Path)
	if err != nil {
		return nil, err
	}
	command.Dir = folder
	if output, err := command.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, output)
	}
	return command.ProcessState, nil
}

func answerPrompt(length int) (*os.ProcessState, error) {
	return runSkiff(nil, "generate", "--model", generator, "--max-tokens", "1", words(length, 0))
}

func transcribeRecording(seconds int) (*os.ProcessState, error) {
	recording, err := wav.Read(*speech)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{"speech.wav": recording.Clip(0, seconds)}
	return runSkiff(files, "transcribe", "--model", transcriber, "speech.wav")
}

// embedTable has texts of three to nine words.
func embedTable(rows int) (*os.ProcessState, error) {
	table := []byte("id,text,stars\n")
	for row := range rows {
		table = fmt.Appendf(table, "%d,%s,%d\n", row, words(3+row%7, row), row%5)
	}
	files := map[string][]byte{"table.csv": table}
	return runSkiff(files, "embed", "--model", embedder, "--file", "table.csv", "--column", "text", "-o", "vectors.npy")
}

// followSchema leaves the schema out of the prompt, with --raw, so that only compiling it and masking grow.
func followSchema(properties int) (*os.ProcessState, error) {
	type object = map[string]any
	kinds := []object{
		{"type": "string", "maxLength": 20},
		{"type": "integer", "minimum": 0, "maximum": 1000},
		{"type": "string", "format": "date"},
		{"enum": []string{"red", "green", "blue"}},
		{"type": "array", "items": object{"type": "number"}, "maxItems": 3},
	}
	fields := object{}
	for i := range properties {
		fields[fmt.Sprintf("field_%d", i)] = kinds[i%len(kinds)]
	}
	answered := min(properties, 5) // so that the answer does not grow either
	schema, err := json.Marshal(
		object{"type": "object", "properties": fields, "minProperties": answered, "maxProperties": answered})
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{"schema.json": schema}
	return runSkiff(files, "generate", "--model", generator, "--raw", "--schema", "schema.json", "As JSON:")
}

// serveStreams has each client send a prompt of its own, of 32 words, and read 64 tokens.
func serveStreams(streams int) (*os.ProcessState, error) {
	server, err := launch.Serve(*skiff, "serve", "chat="+generator)
	if err != nil {
		return nil, err
	}
	var clients sync.WaitGroup
	errs := make([]error, streams)
	for i := range streams {
		clients.Go(func() { errs[i] = readStream(server.URL, words(32, i)) })
	}
	clients.Wait()
	exit := server.Stop()
	return server.ProcessState, errors.Join(append(errs, exit)...)
}

func readStream(url, prompt string) error {
	const form = `{"prompt": %q, "temperature": 0, "min_tokens": 64, "max_tokens": 64, "stream": true}`
	body := fmt.Appendf(nil, form, prompt)
	response, err := http.Post(url+"/v1/completions", "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	events, err := io.ReadAll(response.Body)
	if err == nil && !bytes.HasSuffix(events, []byte("data: [DONE]\n\n")) {
		return fmt.Errorf("%s: %s", response.Status, events)
	}
	return err
}
