package main

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/skiff/skiff/internal/testing/embedtest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/task"
)

func TestChunksFitTheModelWithTheirPrompt(t *testing.T) {
	embedder, err := task.NewEmbedder(t.Context(), embedtest.Folder(t, map[string]string{
		"modules.json":                      `[{"path": "", "type": "sentence_transformers.models.Transformer"}]`,
		"config_sentence_transformers.json": `{"prompts": {"document": "c c "}}`,
		"sentence_bert_config.json":         `{"max_seq_length": 12}`,
	}))
	if err != nil {
		t.Fatal(err)
	}
	defer embedder.Close()
	folder := fstest.MapFS{"in/long.TXT": {Data: []byte(strings.Repeat("a b ", 20))}, "other.go": {Data: []byte("c")}}
	chunks, err := readChunks(folder, embedder)
	if err != nil {
		t.Fatal(err)
	}
	for _, chunk := range chunks {
		if !strings.HasPrefix(chunk.ID, "in/long.TXT[") || len(strings.Fields(chunk.Content)) > 8 {
			t.Errorf("got %+v", chunk)
		}
	}
	if _, err := readChunks(fstest.MapFS{}, embedder); err == nil {
		t.Error("an empty folder gave no error")
	}
}

func TestAnswersFromTheNotes(t *testing.T) {
	testenv.Network(t)
	var printed strings.Builder
	err := run(t.Context(), "", "", "notes", strings.NewReader("Who keeps the key to the boathouse?\n"), &printed)
	got := printed.String()
	if err != nil || !strings.Contains(got, "Marta") || !strings.Contains(got, "from boathouse.md") {
		t.Errorf("got %q, %v", got, err)
	}
}
