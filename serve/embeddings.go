package serve

import (
	"context"
	"net/http"
	"runtime"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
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

func (x *exchange) embeddings() error {
	var model, format string
	var texts []string
	var dimensions int
	err := x.decode(fields{
		"model": &model, "input": x.texts(&texts), "encoding_format": &format, "dimensions": &dimensions,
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
	dim := m.Embedder.Dim()
	switch {
	case format != "" && format != "float" && format != "base64":
		return badRequest("encoding_format: want float or base64, got %.40q", format)
	case dimensions != 0 && dimensions != dim:
		return badRequest("dimensions: the model gives %d, and no other number", dim)
	}
	vectors, tokens, err := x.embed(m, texts)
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
func (x *exchange) embed(m *served, texts []string) (vectors [][]float32, tokens int, err error) {
	const floatBytes = 4
	tokenizing := tokenizingCost * longest(texts)
	if err := x.account.Take(tokenizing + len(texts)*m.Embedder.Dim()*floatBytes); err != nil {
		return nil, 0, err
	}
	counts := make([]int, len(texts))
	for i, text := range texts {
		if err := x.ctx.Err(); err != nil {
			return nil, 0, err
		}
		counts[i], err = m.Embedder.CountTokens(text)
		if err != nil {
			return nil, 0, badRequest("input[%d]: %w", i, err)
		}
		tokens += counts[i]
	}
	x.account.Give(tokenizing)
	vectors, err = m.batcher.do(x.ctx, texts, counts, x.patience())
	return vectors, tokens, err
}

// embedTurn returns the work of a model's batcher. A turn serves several requests, so it has an account of its own.
func (s *Server) embedTurn(m *served) func(context.Context, []string) ([][]float32, error) {
	return func(ctx context.Context, texts []string) ([][]float32, error) {
		s.metrics.batches.WithLabelValues(m.name).Observe(float64(len(texts)))
		account := s.memory.Open()
		defer account.Close()
		if err := account.Take(tokenizingAtOnce(texts, 0)); err != nil {
			return nil, err
		}
		return m.Embedder.Embed(memory.WithAccount(ctx, account), texts)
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
