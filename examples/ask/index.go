package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/philippgille/chromem-go"
	"github.com/tmc/langchaingo/embeddings"

	"github.com/skiff/skiff/task"
	"github.com/skiff/skiff/tokenizer"
)

// chunkTokens keeps a chunk to about one subject, and a few of them within a small language model's context.
const chunkTokens = 128

// readChunks cuts each text file into passages that the embedder reads whole. Each is known by its file and bytes.
func readChunks(folder fs.FS, embedder *task.Embedder) ([]chromem.Document, error) {
	options, err := splitOptions(embedder)
	if err != nil {
		return nil, err
	}
	var documents []chromem.Document
	err = fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		isText := slices.Contains([]string{".md", ".txt"}, strings.ToLower(path.Ext(name)))
		if err != nil || !isText || !entry.Type().IsRegular() {
			return err
		}
		text, err := fs.ReadFile(folder, name)
		if err != nil {
			return err
		}
		chunks, err := embedder.Tokenizer().Split(string(text), options)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, chunk := range chunks {
			id := fmt.Sprintf("%s[%d:%d]", name, chunk.Start, chunk.End)
			documents = append(documents, chromem.Document{ID: id, Content: chunk.Text})
		}
		return nil
	})
	if err == nil && len(documents) == 0 {
		err = errors.New("found no text in any .md or .txt file")
	}
	return documents, err
}

// splitOptions leave room for the prompt that the model puts before a document.
func splitOptions(embedder *task.Embedder) (tokenizer.SplitOptions, error) {
	documents, err := embedder.With(task.EmbedOptions{Prompt: "document"})
	if err != nil {
		return tokenizer.SplitOptions{}, err
	}
	reserved, err := documents.CountTokens("")
	size := min(chunkTokens, documents.MaxLength()-reserved)
	return tokenizer.SplitOptions{MaxLength: size, Overlap: size / 8}, err
}

// newIndex takes any of langchaingo's embedders, and a *task.Embedder is one as it stands.
func newIndex(
	ctx context.Context, embedder embeddings.Embedder, documents []chromem.Document,
) (*chromem.Collection, error) {
	// The store would embed the documents one at a time, which is slower and would give them the queries' prompt.
	texts := make([]string, len(documents))
	for i, document := range documents {
		texts[i] = document.Content
	}
	vectors, err := embedder.EmbedDocuments(ctx, texts)
	if err != nil {
		return nil, err
	}
	for i := range documents {
		documents[i].Embedding = vectors[i]
	}
	index, err := chromem.NewDB().CreateCollection("passages", nil, embedder.EmbedQuery)
	if err != nil {
		return nil, err
	}
	return index, index.AddDocuments(ctx, documents, runtime.GOMAXPROCS(0))
}
