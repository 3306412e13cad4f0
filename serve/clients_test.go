package serve_test

import (
	"bytes"
	"encoding/json"
	"iter"
	"log/slog"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/embedtest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/serve"
	"github.com/skiff/skiff/task"
	"github.com/skiff/skiff/tensor"
)

const clientKey = "sesame"

// runClient runs a script of testdata against a server of some models.
func runClient(t *testing.T, script string, models map[string]serve.Model, want any) {
	t.Helper()
	config := serve.Config{APIKey: clientKey, MaxBody: 4 << 20, Logger: slog.New(slog.DiscardHandler)}
	handler, err := serve.New(models, config)
	check(t, err)
	server := httptest.NewServer(handler)
	defer server.Close()
	runScript(t, script, server.Listener.Addr().String(), want)
}

// runScript gives one of testdata what it should expect, on its standard input.
func runScript(t *testing.T, script, address string, want any) {
	t.Helper()
	python := filepath.Join(testenv.Clients(t), "bin", "python")
	input, err := json.Marshal(want)
	check(t, err)
	path := filepath.Join("testdata", script)
	_, err = os.Stat(path) // so that Go's cache of results depends on it
	check(t, err)
	cmd := exec.CommandContext(t.Context(), python, "-B", path)
	cmd.Stdin = bytes.NewReader(input)
	runAgainst(t, address, cmd)
}

// runAgainst runs a client, which finds the server's address and key in its environment.
func runAgainst(t *testing.T, address string, client *exec.Cmd) {
	t.Helper()
	// None of the user's environment, whose proxies and keys the clients would take up.
	client.Env = []string{"ADDRESS=" + address, "KEY=" + clientKey}
	if output, err := client.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

// tensorModels has an identity named for each datatype, and "mixed", whose
// outputs show that each input reached its own port in the right order of elements.
func tensorModels(t *testing.T) map[string]serve.Model {
	models := map[string]serve.Model{"mixed": network(t,
		onnxtest.Input("flags", tensor.Bool, "n"),
		onnxtest.Input("words", tensor.String, "m"),
		onnxtest.Input("matrix", tensor.Float64, "rows", 3),
		onnxtest.Node("Not", "flags", "negated"),
		onnxtest.Node("Identity", "words", "same"),
		onnxtest.Node("Transpose", "matrix", "transposed"),
		onnxtest.Output("negated", tensor.Bool, "n"),
		onnxtest.Output("same", tensor.String, "m"),
		onnxtest.Output("transposed", tensor.Float64, 3, "rows"),
	)}
	for name, dtype := range map[string]tensor.DType{
		"BOOL": tensor.Bool, "BYTES": tensor.String,
		"UINT8": tensor.Uint8, "UINT16": tensor.Uint16, "UINT32": tensor.Uint32, "UINT64": tensor.Uint64,
		"INT8": tensor.Int8, "INT16": tensor.Int16, "INT32": tensor.Int32, "INT64": tensor.Int64,
		"FP16": tensor.Float16, "BF16": tensor.BFloat16, "FP32": tensor.Float32, "FP64": tensor.Float64,
	} {
		models[name] = network(t,
			onnxtest.InputOf("x", onnxtest.Unranked(dtype)),
			onnxtest.Node("Identity", "x", "y"),
			onnxtest.OutputOf("y", onnxtest.Unranked(dtype)))
	}
	return models
}

func TestTritonClient(t *testing.T) { runClient(t, "triton_client.py", tensorModels(t), nil) }

func TestKServeClient(t *testing.T) { runClient(t, "kserve_client.py", tensorModels(t), nil) }

func generated(t *testing.T, tokens iter.Seq2[task.Token, error]) map[string]any {
	t.Helper()
	var text string
	var last task.Token
	for token, err := range tokens {
		check(t, err)
		text, last = text+token.Text, token
	}
	return map[string]any{"text": text, "finish": last.Finish, "usage": []int{last.Usage.Prompt, last.Usage.Generated}}
}

func TestOpenAIClient(t *testing.T) {
	embed, random := load(t, embedtest.Folder(t, nil)), load(t, decodertest.Random(t, nil))
	texts := []string{"a", "c b a a", "b naïve 猫"}
	vectors, tokens, err := embed.Embedder.EmbedAndCount(t.Context(), texts)
	check(t, err)
	messages := []task.Message{{Role: "system", Content: "Be brief."}, {Role: "user", Content: "Ça va?"}}
	reciting := load(t, decodertest.Reciting(t, ":Hé猫!", decodertest.Turn, nil))
	models := map[string]serve.Model{"org/embed": embed, "random": random, "reciting": reciting}
	seeded := task.Sampling{Temperature: 0.8, TopP: 0.9, TopK: 40, Seed: new(int64(7)), MaxTokens: 12}
	runClient(t, "openai_client.py", models, map[string]any{
		"texts": texts, "vectors": vectors, "tokens": tokens,
		"chat":       generated(t, random.Generator.Reply(t.Context(), messages, seeded)),
		"completion": generated(t, random.Generator.Generate(t.Context(), "Once", task.Sampling{MaxTokens: 16})),
	})
}
