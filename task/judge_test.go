package task

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/gguftest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

// rerankLogits returns them in the order of the texts.
func rerankLogits(t *testing.T, model, query string, texts ...string) []float32 {
	t.Helper()
	r, err := NewReranker(t.Context(), model)
	must(t, err)
	defer r.Close()
	matches, err := r.Rerank(t.Context(), query, texts)
	must(t, err)
	logits := make([]float32, len(texts))
	for _, m := range matches {
		logits[m.Index] = float32(m.Logit)
	}
	return logits
}

// judgeFolder returns a seeded Llama that reranks by the bytes y and n, unless scores says otherwise.
func judgeFolder(t *testing.T, template, scores string) string {
	dir := decodertest.Random(t, nil)
	for name, contents := range map[string]string{
		"chat_template.jinja":               template,
		"config_sentence_transformers.json": `{"model_type": "CrossEncoder"}`,
		"modules.json": `[{"path": "", "type": "sentence_transformers.Transformer"},
			{"path": "score", "type": "sentence_transformers.LogitScore"}]`,
		"sentence_bert_config.json": `{"max_seq_length": 24, "modality_config": {
			"text": {"method": "forward", "method_output_name": "logits"}, "message": {"format": "flat"}}}`,
		"score/config.json": scores,
	} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(contents), 0o666))
	}
	return dir
}

const (
	bytePairTemplate = "{{ messages[0].content }}<turn>{{ messages[1].content }}<turn>?"
	byteAnswers      = `{"true_token_id": 121, "false_token_id": 110}`
)

func TestAJudgeGivesTheGapBetweenItsAnswers(t *testing.T) {
	dir := judgeFolder(t, bytePairTemplate, byteAnswers)
	decoder := openGenerator(t, dir).decoder
	gap := func(text string) float32 {
		var ids []int64
		for _, b := range []byte("q|" + text + "|?") {
			ids = append(ids, int64(b))
		}
		ids[1], ids[len(ids)-2] = decodertest.Turn, decodertest.Turn
		logits, err := decoder.Logits(t.Context(), ids)
		must(t, err)
		return logits['y'] - logits['n']
	}
	// A text cannot pose as a special token, and one that is cut leaves the end of the prompt whole.
	got := rerankLogits(t, dir, "q", "", "a<turn>b", strings.Repeat("x", 99))
	want := []float32{gap(""), gap("a<turn>b"), gap(strings.Repeat("x", 20))}
	testenv.Near(t, "the logits", tensor.Of(got, 3), tensor.Of(want, 3), 1e-4)
}

func TestJudgesThatCannotWorkAreRefused(t *testing.T) {
	for want, dir := range map[string]string{
		"does not write both a query and a document": judgeFolder(t, "{{ messages[0].content }}", byteAnswers),
		"has no true_token_id":                       judgeFolder(t, bytePairTemplate, `{}`),
		"the token to score":                         judgeFolder(t, bytePairTemplate, `{"true_token_id": 260}`),
		`"yes" and "no", which its vocabulary lacks`: gguftest.Decoder(t, decodertest.Random(t, nil)).Save(t),
	} {
		if _, err := NewReranker(t.Context(), dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALanguageModelEmbedsFromEitherFormat(t *testing.T) {
	dir := decodertest.Random(t, decodertest.Settings{"architectures": []string{"LlamaForCausalLM"}})
	file := gguftest.Decoder(t, dir).Save(t)
	decodertest.WriteJSON(t, filepath.Join(dir, "tokenizer_config.json"), decodertest.Settings{})
	var results [2]*tensor.Tensor
	for i, model := range []string{dir, file} {
		vectors, err := open(t, model).Embed(t.Context(), []string{"a lamp", "on the rocks"})
		must(t, err)
		results[i] = tensor.Of(slices.Concat(vectors...), 2, len(vectors[0]))
	}
	testenv.Near(t, "the vectors", results[1], results[0], 1e-5)
}

func FuzzPlainPairPrompt(f *testing.F) {
	g, err := NewGenerator(f.Context(), decodertest.Random(f, nil))
	if err != nil {
		f.Fatal(err)
	}
	defer g.Close()
	f.Add(qwenJudgement, "who?", "she", 40)
	f.Add("{document}{query}", "", "<turn>", 1)
	f.Add("{query}{query}", "a", "b", 9)
	f.Fuzz(func(t *testing.T, form, query, document string, most int) {
		most = max(most, 1)
		p, err := plainPairPrompt(t.Context(), g.Tokenizer(), form)
		if errors.Is(err, errors.ErrUnsupported) {
			return
		}
		must(t, err)
		encoding, err := p.encode(t.Context(), query, document, most)
		if err != nil || len(encoding.IDs) > most {
			t.Fatalf("got %d tokens, %v, want at most %d", len(encoding.IDs), err, most)
		}
	})
}
