package task

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/testing/embedtest"
	"github.com/skiff/skiff/tokenizer"
)

func prompted(t *testing.T, pooling string) *Embedder {
	contents := pooledBy(pooling)
	contents["config_sentence_transformers.json"] = `{"prompts": {"query": "c ", "q": "b "},
		"default_prompt_name": "q"}`
	contents["sentence_bert_config.json"] = `{"max_seq_length": 5, "document_length": 3}`
	contents["tokenizer_config.json"] = `{"sep_token": "[SEP]"}`
	return open(t, embedtest.Folder(t, contents))
}

func TestQueriesAndDocumentsHaveTheirOwnPromptsAndLimits(t *testing.T) {
	e := prompted(t, `{}`)
	query, err := e.EmbedQuery(t.Context(), "a") // 1 5 3 2
	must(t, err)
	documents, err := e.EmbedDocuments(t.Context(), []string{"a b"}) // 1 3 2
	must(t, err)
	usual, err := e.Embed(t.Context(), []string{"a"}) // 1 4 3 2
	must(t, err)
	got := slices.Concat(query, documents[0], usual[0])
	if !within(got, []float32{2.75, 1, 11, 2, 1, 6, 2.5, 1, 10}, 1e-6) || e.MaxLength() != 5 {
		t.Errorf("got %v, and the limit %d", got, e.MaxLength())
	}
}

func TestAPromptCanBeLeftOutOfThePooling(t *testing.T) {
	e := prompted(t, `{"include_prompt": false, "pooling_mode": ["mean", "cls", "weightedmean"]}`)
	got, err := e.EmbedQuery(t.Context(), "a") // of 1 5 3 2, the last two are pooled
	if want := []float32{2.5, 1, 11, 3, 1, 11, (3*3 + 4*2) / 7.0, 1, 11}; err != nil || !within(got, want, 1e-5) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestOptionsLeaveTheOriginalAsItIs(t *testing.T) {
	contents := pooledBy(`{"pooling_mode": "max"}`)
	contents["modules.json"] = modules("Transformer", "Pooling", "Normalize")
	e := open(t, embedtest.Folder(t, contents))
	short, err := e.With(EmbedOptions{Dimensions: 2, Prompts: map[string]string{"query": "c "}})
	must(t, err)
	got, err := short.EmbedQuery(t.Context(), "a")
	length := float32(math.Sqrt(26))
	if err != nil || !within(got, []float32{5 / length, 1 / length}, 1e-6) {
		t.Errorf("got %v, %v", got, err)
	}
	if e.Dim() != 3 || e.Prompts()["query"] != "" {
		t.Errorf("the original has %d dimensions, and the prompts %v", e.Dim(), e.Prompts())
	}
}

func TestBadOptionsAreBadInput(t *testing.T) {
	e := prompted(t, `{}`)
	for _, options := range []EmbedOptions{{Prompt: "title"}, {Dimensions: 4}, {Dimensions: -1}} {
		if _, err := e.With(options); !errors.Is(err, skiff.ErrBadInput) {
			t.Errorf("%+v: got %v", options, err)
		}
	}
	strict, err := e.With(EmbedOptions{NoTruncation: true})
	must(t, err)
	if _, err := strict.Embed(t.Context(), []string{"a a a"}); !errors.Is(err, tokenizer.ErrTooLong) {
		t.Errorf("for a long text, got %v", err)
	}
}
