package deploy_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/embedtest"
	"github.com/skiff/skiff/internal/testing/testenv"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestManifestsFitKServesSchema(t *testing.T) {
	python := filepath.Join(testenv.Clients(t), "bin", "python")
	command := exec.CommandContext(t.Context(), python, "-B", "testdata/schema.py", "runtime.yaml", "service.yaml")
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

// after returns the rest of the line that has a word.
func after(t *testing.T, file, word string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	check(t, err)
	match := regexp.MustCompile(word + ` (.*)`).FindSubmatch(text)
	if match == nil {
		t.Fatalf("%s has no %s", file, word)
	}
	return string(match[1])
}

// The image's entry point with the runtime's arguments, in an empty environment, on loopback.
func TestPodsCommandServes(t *testing.T) {
	testenv.Clients(t) // linking the command is too slow for every run
	var entry, args []string
	check(t, json.Unmarshal([]byte(after(t, "Dockerfile", "ENTRYPOINT")), &entry))
	check(t, json.Unmarshal([]byte(after(t, "runtime.yaml", "args:")), &args))
	program := filepath.Join(t.TempDir(), "skiff")
	check(t, exec.CommandContext(t.Context(), "go", "build", "-o", program, "../cmd/skiff").Run())

	filled := strings.NewReplacer("{{.Name}}", "minilm", "/mnt/models", embedtest.Folder(t, nil)).Replace(args[0])
	server := exec.CommandContext(t.Context(), program, append(entry[1:], filled, "--addr", "127.0.0.1:0")...)
	server.Env = []string{}
	log, err := server.StderrPipe()
	check(t, err)
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	line, _ := bufio.NewReader(log).ReadBytes('\n')
	var started struct{ Address string }
	if json.Unmarshal(line, &started) != nil || started.Address == "" {
		t.Fatalf("the server said %s", line)
	}
	probe := regexp.MustCompile(`/[\w/]+`).FindString(after(t, "runtime.yaml", "httpGet:"))
	for _, path := range []string{probe, after(t, "runtime.yaml", "prometheus.kserve.io/path:"), "/v2/models/minilm"} {
		response, err := http.Get("http://" + started.Address + path)
		check(t, err)
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Errorf("%s: %s %s", path, response.Status, body)
		}
	}
}
