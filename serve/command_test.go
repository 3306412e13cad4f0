package serve_test

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/testenv"
)

// thinking returns the folder of a model whose template opens its reasoning. It thinks "Hm", and says "Yes".
func thinking(t *testing.T) string {
	dir := decodertest.Reciting(t, "\nHm</think>Yes", decodertest.Turn, nil)
	template := decodertest.Template + `{{ "<think>\n" }}`
	check(t, os.WriteFile(filepath.Join(dir, "chat_template.jinja"), []byte(template), 0o666))
	return dir
}

func runGo(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput(); err != nil {
		t.Fatalf("go %s: %v\n%s", args, err, output)
	}
}

// startCommand runs skiff serve on loopback until the test ends, and returns its address.
func startCommand(t *testing.T, models ...string) string {
	command := filepath.Join(t.TempDir(), "skiff")
	runGo(t, "build", "-o", command, "../cmd/skiff")
	args := append([]string{"serve", "--addr", "127.0.0.1:0", "--log-json"}, models...)
	cmd := exec.CommandContext(t.Context(), command, args...)
	cmd.Env = []string{"SKIFF_API_KEY=" + clientKey}
	log, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	var listening struct{ Address string }
	check(t, json.NewDecoder(log).Decode(&listening))
	go io.Copy(io.Discard, log) //nolint:errcheck // it ends with the pipe
	return listening.Address
}

// TestClientsOfTheCommand has each get structured answers and make a round of a tool call.
// The model "random" has no idea of either, so all that is right in its answers is the server's doing.
// The model "thinking" reads a call's result, since it comes to an end by itself.
func TestClientsOfTheCommand(t *testing.T) {
	testenv.Clients(t)
	address := startCommand(t,
		"random="+decodertest.Random(t, decodertest.Settings{"max_position_embeddings": 4096}),
		"thinking="+thinking(t), "rank="+ranking(t))
	for _, script := range []string{"openai_tools_client.py", "langchain_client.py", "cohere_client.py"} {
		t.Run(script, func(t *testing.T) { runScript(t, script, address, nil) })
	}
	t.Run("openai-go", func(t *testing.T) {
		client := filepath.Join(t.TempDir(), "client")
		runGo(t, "test", "-C", "testdata/goclient", "-c", "-o", client)
		runAgainst(t, address, exec.CommandContext(t.Context(), client))
	})
}
