package serve

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/skiff/skiff/internal/testing/decodertest"
)

func TestADecoderIsServedForWhatItWasSavedFor(t *testing.T) {
	modules := func(last string) string {
		return `[{"path": "", "type": "sentence_transformers.Transformer"},
			{"path": "last", "type": "sentence_transformers.` + last + `"}]`
	}
	for class, c := range map[string]struct {
		files map[string]string
		want  ability
	}{
		"LlamaModel": {map[string]string{"tokenizer_config.json": "{}"}, embeds},
		"EmbeddingForCausalLM": {
			map[string]string{"modules.json": modules("Pooling"), "last/config.json": `{"pooling_mode": "lasttoken"}`},
			embeds,
		},
		"RerankerForCausalLM": {map[string]string{
			"modules.json": modules("LogitScore"), "last/config.json": `{"true_token_id": 1}`,
			"config_sentence_transformers.json": `{"model_type": "CrossEncoder"}`,
		}, reranks},
	} {
		dir := decodertest.Random(t, decodertest.Settings{"architectures": []string{class}})
		err := os.Mkdir(filepath.Join(dir, "last"), 0o777)
		for name, contents := range c.files {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(contents), 0o666))
		}
		if err != nil {
			t.Fatal(err)
		}
		m, err := Load(t.Context(), dir)
		if err != nil || !c.want.has(m) || m.Generator != nil {
			t.Errorf("%s can %v, %v, want it to %s", class, m.abilities(), err, c.want.verb)
		}
		_ = m.Close()
	}
}
