package serve

import (
	"errors"
	"io"
	"net/http"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/task"
	"github.com/skiff/skiff/tokenizer"
)

type sparseValue struct {
	Index int32   `json:"index"`
	Value float32 `json:"value"`
}

// embedSparse has the form that text-embeddings-inference gave it.
func (x *exchange) embedSparse() error {
	var model, prompt string
	var texts []string
	truncate := true
	err := x.decode(fields{
		"model": &model, "inputs": x.texts(&texts), "prompt_name": &prompt,
		"truncate": &truncate, "truncation_direction": only(`"right"`, `"Right"`),
	})
	if err != nil {
		return err
	}
	m, err := x.model(model, embedsSparsely)
	if err != nil {
		return err
	}
	if err := checkDocuments("inputs", texts); err != nil {
		return err
	}
	embedder, err := m.SparseEmbedder.With(task.EmbedOptions{Prompt: prompt, NoTruncation: !truncate})
	if err != nil {
		return badRequest("prompt_name: %w", err)
	}
	counts, total, err := x.measure("inputs", texts, embedder.CountTokens)
	if errors.Is(err, tokenizer.ErrTooLong) {
		return refusal(http.StatusRequestEntityTooLarge, "%w", err)
	}
	if err != nil {
		return err
	}
	vectors, err := x.weigh(m, embedder, texts, counts)
	if err != nil {
		return err
	}
	x.countTokens("embedded", total)
	return x.write(http.StatusOK, "application/json", func(w io.Writer) error { return writeSparse(w, vectors) })
}

// weigh queues again for each few texts, so that a short request waits for no long one.
func (x *exchange) weigh(
	m *served, embedder *task.SparseEmbedder, texts []string, counts []int,
) (vectors []task.SparseVector, err error) {
	const weightBytes = 8
	if err := x.account.Take(tokenizingAtOnce(texts, 0)); err != nil {
		return nil, err
	}
	for start, end := 0, 0; start < len(texts); start = end {
		for tokens := 0; end < len(texts) && tokens < turnTokens; end++ {
			tokens += max(counts[end], 1)
		}
		var some []task.SparseVector
		err := x.run(m, func() (err error) {
			some, err = embedder.Embed(x.ctx, texts[start:end])
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, vector := range some {
			if err := x.account.Take(weightBytes * len(vector.Values)); err != nil {
				return nil, err
			}
		}
		vectors = append(vectors, some...)
	}
	return vectors, nil
}

// writeSparse writes a list of one or more vectors, one at a time.
func writeSparse(w io.Writer, vectors []task.SparseVector) error {
	for i, vector := range vectors {
		values := make([]sparseValue, len(vector.Values))
		for j := range values {
			values[j] = sparseValue{vector.Indices[j], vector.Values[j]}
		}
		if err := writeJSON(w, generic.Pick(i == 0, "[", ","), values); err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, "]")
	return err
}
