package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/decodertest"
)

func TestGenerate(t *testing.T) {
	chats := decodertest.Reciting(t, ":Hi\x1b!", decodertest.End, decodertest.Settings{"max_position_embeddings": 64})
	plain := decodertest.Reciting(t, "abc", decodertest.End, nil)
	check(t, os.Remove(filepath.Join(plain, "tokenizer_config.json")))
	limited := decodertest.Reciting(t, "abc", 'x', nil)
	limits := decodertest.Settings{"max_new_tokens": 2, "suppress_tokens": []int{'c'}}
	decodertest.WriteJSON(t, filepath.Join(limited, "generation_config.json"), limits)
	schema := []byte("\ufeff{\r\n\"enum\": [\"a\u009b\"]}")
	check(t, os.WriteFile(filepath.Join(limited, "schema.json"), schema, 0o666))
	check(t, os.WriteFile(filepath.Join(limited, "unique.json"), []byte(`{"type": "array", "contains": {}}`), 0o666))
	thinks := decodertest.Scripted(t, "{# <think> #}?", "<think>Hm.</think> Yes")
	for _, test := range []struct {
		model, line, stdin string
		status             int
		stdout, stderr     string
	}{
		{chats, "hello", "", 0, "Hi!\n", ""},
		{chats, "--raw H", "", 0, "i!\n", ""},
		{chats, "--stop i --stop x hello", "", 0, "H\n", ""},
		{chats, "--max-tokens 2 --top-k 1 --seed 3 hello", "", 0, "Hi\n", ""},
		{chats, "--top-p 0 --temperature 1000 hello", "", 0, "Hi!\n", ""},
		{chats, "--chat --stats a", "\nb\n", 0, "Hi!\nHi!\n", "prompt: 39 tokens (21 cached)"},
		{chats, "--chat --stats --system s", "a\n/reset\nb", 0, "Hi!\nHi!\n", "prompt: 26 tokens (14 cached)"},
		{chats, "--raw -", strings.Repeat(":", 62), 0, "Hi\n", "context is full"},
		{chats, "-", strings.Repeat("long", 50), exitFailure, "", "has 216 tokens, but the model's context holds 64"},
		{limited, "--raw a", "", 0, "bx\n", "stopped after 2 tokens"},
		{limited, "--raw --max-tokens 3 a", "", 0, "bxx\n", ""},
		{limited, "--schema schema.json --max-tokens 50 a", "", 0, `"a\u009b"` + "\n", ""},
		{limited, "--schema schema.json a", "", exitFailure, "",
			"cut short by the limit of tokens, after 2: --max-tokens"},
		{limited, "--schema unique.json a", "", exitFailure, "", "contains"},
		{limited, "--schema schema.json --stop x a", "", exitUsage, "", "--stop"},
		{thinks, "a", "", 0, "Yes\n", "Hm.\n"},
		{chats, "--max-tokens 1.5 a", "", exitUsage, "", "want a number"},
		{chats, "-", "caf\xe9", exitFailure, "", "not UTF-8"},
		{chats, "--chat", "caf\xe9\n", exitFailure, "", "not UTF-8"},
		{plain, "a", "", 0, "bc\n", ""},
		{plain, "--chat", "", exitFailure, "", "has no chat template"},
		{chats, "", "", exitUsage, "", "want a PROMPT"},
		{chats, "two words", "", exitUsage, "", "quotes"},
		{chats, "--raw --chat", "", exitUsage, "", "--raw"},
		{chats, "--temperature NaN a", "", exitUsage, "", "temperature"},
		{chats, "--top-k 5 --top-p 7 a", "", exitUsage, "", "top-p"},
	} {
		t.Chdir(test.model)
		status, stdout, stderr := invoke(t, test.stdin, "generate --model . "+test.line)
		wrongError := !strings.Contains(stderr, test.stderr) || test.stderr == "" && stderr != ""
		if status != test.status || stdout != test.stdout || wrongError {
			t.Errorf("%s: status %d, output %q, and: %s", test.line, status, stdout, stderr)
		}
	}
}

func TestGenerateSaysThatMemoryEndedAText(t *testing.T) {
	// A token's keys and values take 512 bytes, so the limit holds 512 of the context's 2,048 tokens.
	t.Chdir(decodertest.Random(t, nil))
	status, _, stderr := invoke(t, "", "generate --model . --raw --max-tokens 0 --memory-limit 256KiB a")
	if status != 0 || !strings.Contains(stderr, "after 512 tokens; the KV cache has filled the memory limit") {
		t.Errorf("status %d, and: %s", status, stderr)
	}
}

// silence is input that never comes, from a user who presses Ctrl-C.
type silence struct {
	interrupt func()
	over      <-chan struct{}
}

func (s silence) Read([]byte) (int, error) {
	s.interrupt()
	<-s.over
	return 0, io.EOF
}

func TestChatIsInterruptedWhileItWaits(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var stderr strings.Builder
	args := []string{"generate", "--chat", "--model", decodertest.Random(t, nil)}
	status := execute(ctx, args, silence{cancel, t.Context().Done()}, io.Discard, &stderr)
	if status != exitFailure || stderr.String() != "skiff: interrupted\n" {
		t.Errorf("status %d: %s", status, &stderr)
	}
}
