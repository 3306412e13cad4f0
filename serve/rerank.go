package serve

import (
	"cmp"
	"crypto/rand"
	"errors"
	"math"
	"net/http"
	"slices"
	"sort"
	"unicode/utf8"

	"github.com/skiff/skiff/task"
	"github.com/skiff/skiff/tokenizer"
)

const (
	// maxQueryBytes is low because a query is tokenized again with each document.
	maxQueryBytes = 64 << 10
	// turnBytes of text are about a turn's worth of tokens.
	turnBytes = 4 * turnTokens
)

// rerank has the form that Cohere and Jina gave it. Cohere's two versions differ only in what they may leave out.
func (x *exchange) rerank() error {
	var model string
	var query *string
	var texts []string
	var topN, maxTokens int
	var returnDocuments bool
	err := x.decode(fields{
		"model": &model, "query": &query, "documents": x.texts(&texts),
		"top_n": &topN, "return_documents": &returnDocuments,
		"max_tokens_per_doc": between(&maxTokens, 1, math.MaxInt32), "priority": ignored,
		"truncate": only("true"), "raw_scores": only("false"), "user": ignored,
	})
	if err != nil {
		return err
	}
	m, err := x.model(model, reranks)
	if err != nil {
		return err
	}
	if err := checkDocuments("documents", texts); err != nil {
		return err
	}
	switch {
	case query == nil:
		return badRequest("query: want a text")
	case len(*query) > maxQueryBytes:
		return refusal(http.StatusRequestEntityTooLarge, "query is over the limit of %d bytes", maxQueryBytes)
	case topN < 0:
		return badRequest("top_n: %d is negative", topN)
	}
	beginnings, err := x.beginnings(m, texts, maxTokens)
	if err != nil {
		return err
	}
	matches, err := x.rank(m, *query, beginnings)
	if err != nil {
		return err
	}
	if topN > 0 {
		matches = matches[:min(topN, len(matches))]
	}
	item := func(i int) any {
		result := object{"index": matches[i].Index, "relevance_score": matches[i].Score}
		if returnDocuments {
			result["document"] = object{"text": texts[matches[i].Index]}
		}
		return result
	}
	return x.replyWithList("results", len(matches), item, object{"id": rand.Text(), "model": m.name})
}

// beginnings cuts texts to some tokens each, unless that is 0.
func (x *exchange) beginnings(m *served, texts []string, maxTokens int) ([]string, error) {
	if maxTokens == 0 {
		return texts, nil
	}
	tokenizing := tokenizingCost * longest(texts)
	if err := x.account.Take(tokenizing); err != nil {
		return nil, err
	}
	defer x.account.Give(tokenizing)
	cut := slices.Clone(texts)
	for i, text := range texts {
		if err := x.ctx.Err(); err != nil {
			return nil, err
		}
		cut[i] = beginning(m.Reranker.Tokenizer(), text, maxTokens)
	}
	return cut, nil
}

// beginning returns a long start of a text that has no more than some tokens. It searches the
// text itself, since decoding its first tokens would lose what the vocabulary lacks.
func beginning(t *tokenizer.Tokenizer, text string, maxTokens int) string {
	options := tokenizer.EncodeOptions{MaxLength: maxTokens, NoTruncation: true, NoSpecialTokens: true}
	start := func(length int) string {
		for length > 0 && length < len(text) && !utf8.RuneStart(text[length]) {
			length--
		}
		return text[:length]
	}
	isTooLong := func(length int) bool {
		_, err := t.Encode(start(length), options) // the reranker meets any other error again
		return errors.Is(err, tokenizer.ErrTooLong)
	}
	if !isTooLong(len(text)) {
		return text
	}
	return start(sort.Search(len(text), func(length int) bool { return isTooLong(length + 1) }))
}

// rank queues again for each few texts, so that a short request waits for no long one.
func (x *exchange) rank(m *served, query string, texts []string) (matches []task.Match, err error) {
	if err := x.account.Take(tokenizingAtOnce(texts, len(query))); err != nil {
		return nil, err
	}
	for start, end := 0, 0; start < len(texts); start = end {
		for bytes := 0; end < len(texts) && bytes < turnBytes; end++ {
			bytes += len(query) + len(texts[end]) + 1
		}
		var some []task.Match
		err := x.run(m, func() (err error) {
			some, err = m.Reranker.Rerank(x.ctx, query, texts[start:end])
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, match := range some {
			match.Index += start
			matches = append(matches, match)
		}
	}
	slices.SortStableFunc(matches, func(a, b task.Match) int { return cmp.Compare(b.Logit, a.Logit) })
	return matches, nil
}
