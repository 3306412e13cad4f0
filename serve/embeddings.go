package serve

import (
	"context"
	"net/http"
	"runtime"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/task"
)

const (
	// maxTextBytes bounds the work of normalising a text, which is done whole and cannot be cancelled.
	maxTextBytes = 1 << 20
	// tokenizingCost is the bytes that a byte of text may take while it is tokenized.
	tokenizingCost = 24
)

type embedding struct {
	Object    string `json:"object"`
	Index     int    `json:"index"`
	Embedding any    `json:"embedding"`
}

// vectorKind is what a request chooses of its vectors. Only requests that choose alike share a turn.
type vectorKind struct {
	prompt     string
	dimensions int
}

func (k vectorKind) of(embedder *task.Embedder) (*task.Embedder, error) {
	return embedder.With(task.EmbedOptions{Prompt: k.prompt, Dimensions: k.dimensions})
}

func (x *exchange) embeddings() error {
	var model, format string
	var texts []string
	var kind vectorKind
	err := x.decode(fields{
		"model": &model, "input": x.texts(&texts), "encoding_format": &format,
		"dimensions": &kind.dimensions, "prompt_name": &kind.prompt,
		"truncate": only("true"), "user": ignored, "keep_alive": ignored,
	})
	if err != nil {
		return err
	}
	m, err := x.model(model, embeds)
	if err != nil {
		return err
	}
	if err := checkDocuments("input", texts); err != nil {
		return err
	}
	if format != "" && format != "float" && format != "base64" {
		return badRequest("encoding_format: want float or base64, got %.40q", format)
	}
	vectors, tokens, err := x.embed(m, kind, texts)
	if err != nil {
		return err
	}
	x.countTokens("embedded", tokens)
	item := func(i int) any {
		if format == "base64" {
			return embedding{"embedding", i, memory.Cast[byte](vectors[i])} // which JSON writes so
		}
		return embedding{"embedding", i, vectors[i]}
	}
	usage := object{"prompt_tokens": tokens, "total_tokens": tokens}
	return x.replyWithList("data", len(vectors), item, object{"object": "list", "model": m.name, "usage": usage})
}

// embed counts the tokens first, since the work is shared out by them.
func (x *exchange) embed(m *served, kind vectorKind, texts []string) (vectors [][]float32, tokens int, err error) {
	const floatBytes = 4
	embedder, err := kind.of(m.Embedder)
	if err != nil {
		return nil, 0, err
	}
	if err := x.account.Take(len(texts) * embedder.Dim() * floatBytes); err != nil {
		return nil, 0, err
	}
	counts, tokens, err := x.measure("input", texts, embedder.CountTokens)
	if err != nil {
		return nil, 0, err
	}
	vectors, err = m.batcher.do(x.ctx, kind, texts, counts, x.patience())
	return vectors, tokens, err
}

// measure counts the tokens of each of a field's texts.
func (x *exchange) measure(
	field string, texts []string, count func(string) (int, error),
) (counts []int, total int, err error) {
	tokenizing := tokenizingCost * longest(texts)
	if err := x.account.Take(tokenizing); err != nil {
		return nil, 0, err
	}
	defer x.account.Give(tokenizing)
	counts = make([]int, len(texts))
	for i, text := range texts {
		if err := x.ctx.Err(); err != nil {
			return nil, 0, err
		}
		counts[i], err = count(text)
		if err != nil {
			return nil, 0, badRequest("%s[%d]: %w", field, i, err)
		}
		total += counts[i]
	}
	return counts, total, nil
}

// embedTurn returns the work of a model's batcher. A turn serves several requests, so it has an account of its own.
func (s *Server) embedTurn(m *served) embedFunc {
	return func(ctx context.Context, kind vectorKind, texts []string) ([][]float32, error) {
		s.metrics.batches.WithLabelValues(m.name).Observe(float64(len(texts)))
		account := s.memory.Open()
		defer account.Close()
		if err := account.Take(tokenizingAtOnce(texts, 0)); err != nil {
			return nil, err
		}
		embedder, err := kind.of(m.Embedder)
		if err != nil {
			return nil, err
		}
		return embedder.Embed(memory.WithAccount(ctx, account), texts)
	}
}

// tokenizingAtOnce returns the memory for tokenizing texts on every core, each with some bytes more.
func tokenizingAtOnce(texts []string, more int) int {
	return min(len(texts), runtime.GOMAXPROCS(0)) * tokenizingCost * (longest(texts) + more)
}

func longest(texts []string) (bytes int) {
	for _, text := range texts {
		bytes = max(bytes, len(text))
	}
	return bytes
}

func checkDocuments(field string, texts []string) error {
	if len(texts) == 0 {
		return badRequest("%s: want at least one text", field)
	}
	if i := slices.IndexFunc(texts, func(text string) bool { return len(text) > maxTextBytes }); i >= 0 {
		return refusal(http.StatusRequestEntityTooLarge,
			"%s: text %d is over the limit of %d bytes", field, i, maxTextBytes)
	}
	return nil
}
