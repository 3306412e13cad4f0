package serve

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/skiff/skiff/internal/memory"
	"github.com/skiff/skiff/task"
)

type embedding struct {
	Object    string `json:"object"`
	Index     int    `json:"index"`
	Embedding any    `json:"embedding"`
}

func (x *exchange) embeddings() error {
	var request struct {
		Model      string
		Input      json.RawMessage
		Format     string `json:"encoding_format"`
		Dimensions int
	}
	if err := x.decode(&request); err != nil {
		return err
	}
	m, err := x.model(request.Model, embeds)
	if err != nil {
		return err
	}
	texts, err := x.documents("input", request.Input)
	switch dim := m.Embedder.Dim(); {
	case err != nil:
		return err
	case request.Format != "" && request.Format != "float" && request.Format != "base64":
		return badRequest("encoding_format: want float or base64, got %.40q", request.Format)
	case request.Dimensions != 0 && request.Dimensions != dim:
		return badRequest("dimensions: the model gives %d, and no other number", dim)
	}
	vectors, tokens, err := m.batcher.do(x.ctx, texts, x.patience())
	if err != nil {
		return err
	}
	data := make([]embedding, len(texts))
	for i, vector := range vectors {
		if data[i] = (embedding{"embedding", i, vector}); request.Format == "base64" {
			data[i].Embedding = memory.Cast[byte](vector) // which JSON writes so
		}
	}
	x.countTokens("embedded", tokens)
	return x.reply(object{"object": "list", "model": m.name, "data": data, "usage": object{"prompt_tokens": tokens, "total_tokens": tokens}})
}

// rerank has the form that Cohere and Jina gave it.
func (x *exchange) rerank() error {
	var request struct {
		Model           string
		Query           *string
		Documents       json.RawMessage
		TopN            int  `json:"top_n"`
		ReturnDocuments bool `json:"return_documents"`
	}
	if err := x.decode(&request); err != nil {
		return err
	}
	m, err := x.model(request.Model, reranks)
	if err != nil {
		return err
	}
	texts, err := x.documents("documents", request.Documents)
	switch {
	case err != nil:
		return err
	case request.Query == nil:
		return badRequest("query: want a text")
	case len(*request.Query) > maxQueryBytes:
		return refusal(http.StatusRequestEntityTooLarge, "query is over the limit of %d bytes", maxQueryBytes)
	case request.TopN < 0:
		return badRequest("top_n: %d is negative", request.TopN)
	}
	var matches []task.Match
	if err := x.run(m, func() (err error) {
		matches, err = m.Reranker.Rerank(x.ctx, *request.Query, texts)
		return err
	}); err != nil {
		return err
	}
	results := make([]object, min(cmp.Or(request.TopN, len(matches)), len(matches)))
	for i, match := range matches[:len(results)] {
		if results[i] = (object{"index": match.Index, "relevance_score": match.Score}); request.ReturnDocuments {
			results[i]["document"] = object{"text": texts[match.Index]}
		}
	}
	return x.reply(object{"id": rand.Text(), "model": m.name, "results": results})
}

// A text is tokenized whole before it is cut, which cannot be cancelled; and a query
// once for each document.
const maxTextBytes, maxQueryBytes = 1 << 20, 64 << 10

func (x *exchange) documents(field string, raw json.RawMessage) ([]string, error) {
	texts, err := x.batch(field, raw)
	if i := slices.IndexFunc(texts, func(text string) bool { return len(text) > maxTextBytes }); i >= 0 {
		return nil, refusal(http.StatusRequestEntityTooLarge, "%s: text %d is over the limit of %d bytes", field, i, maxTextBytes)
	}
	return texts, err
}
