package task

import (
	"fmt"
	"testing"

	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tokenizer"
)

func TestBPEVocabularyTakesItsModelsClass(t *testing.T) {
	site, _, err := locate.With[Option](t.Context(), testenv.Folder(t, map[string]string{
		"config.json": `{"model_type": "roberta"}`,
		"vocab.json":  `{"<s>": 0, "</s>": 1, "a": 2, "Ġ": 3, "Ġa": 4}`,
		"merges.txt":  "Ġ a\n",
	}), nil)
	must(t, err)
	loaded, err := loadTokenizer(t.Context(), site)
	must(t, err)
	got, err := loaded.Encode("a a", tokenizer.EncodeOptions{Offsets: true})
	if text := fmt.Sprint(got.IDs, got.Offsets); err != nil || text != "[0 2 4 1] [{0 0} {0 1} {2 3} {0 0}]" {
		t.Errorf("got %s, %v", text, err)
	}
}
