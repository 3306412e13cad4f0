package tokenizer

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
)

// writtenByPeer returns the tokenizer that vocabulary.py writes as GGUF, and what that prints.
func writtenByPeer(t *testing.T, input []byte, args ...string) (*Tokenizer, []byte) {
	path := filepath.Join(t.TempDir(), "vocabulary.gguf")
	peer := exec.CommandContext(t.Context(), testenv.Python(t), filepath.Join("testdata", "vocabulary.py"), path)
	peer.Args = append(peer.Args, args...)
	peer.Stdin, peer.Stderr = bytes.NewReader(input), os.Stderr
	output, err := peer.Output()
	if err != nil {
		t.Fatal(err)
	}
	tokenizer, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer, output
}

func TestGGUFMatchesPeerOnTheOriginal(t *testing.T) {
	testenv.Python(t)
	for _, c := range []struct{ repo, architecture, pre string }{
		{"HuggingFaceTB/SmolLM2-135M-Instruct", "llama", "smollm"},
		{"openai-community/gpt2", "gpt2", "gpt-2"},
		{"FacebookAI/roberta-base", "bert", "roberta-bpe"},
		{"sentence-transformers/all-MiniLM-L6-v2", "bert", "jina-v2-en"},
		{"google-bert/bert-base-cased", "bert", "default"},
		{"FacebookAI/xlm-roberta-base", "bert", "default"},
	} {
		t.Run(c.repo, func(t *testing.T) {
			original := download(t, c.repo)
			tokenizer, _ := writtenByPeer(t, nil, original, c.architecture, c.pre)
			cases := randomCases(2000)
			for i := range cases { // GGUF does not keep whether the mask takes the space before it
				cases[i].idsOnly = strings.Contains(strings.Join(cases[i].texts, " "), "<mask>")
			}
			compareWithPeerOn(t, tokenizer, original, cases)
		})
	}
}

func TestGGUFMatchesSentencePiecePeer(t *testing.T) {
	var texts []string
	for _, c := range randomCases(2000) {
		texts = append(texts, repairUTF8(c.texts[0]))
	}
	input, _ := json.Marshal(texts)
	tokenizer, output := writtenByPeer(t, input)
	var wants [][]int64
	if err := json.Unmarshal(output, &wants); err != nil || len(wants) != len(texts) {
		t.Fatalf("%d answers to %d texts: %v", len(wants), len(texts), err)
	}
	for i, text := range texts {
		// SentencePiece itself finds no special tokens in a text.
		got, err := tokenizer.Encode(text, EncodeOptions{Literal: []Span{{0, len(text)}}})
		if err != nil || !slices.Equal(got.IDs, wants[i]) {
			t.Fatalf("%+q: %v\n got %v\nwant %v", text, err, got.IDs, wants[i])
		}
	}
}
