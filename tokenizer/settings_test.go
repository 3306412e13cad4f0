package tokenizer

import (
	"fmt"
	"strings"
	"testing"
)

// casedBert has a normalizer that transformers' class for it replaces.
const casedBert = `{"normalizer": {"type": "BertNormalizer", "lowercase": false},
	"pre_tokenizer": {"type": "BertPreTokenizer"},
	"post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
	"model": {"type": "WordPiece", "unk_token": "[UNK]", "vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2,
		"a": 3, "A": 4, "á": 5, "中": 6, "[PAD]": 7, "[MASK]": 8}}}`

const bytePairs = `{"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
	"model": {"type": "BPE", "vocab": {"a": 0, "Ġ": 1, "Ġa": 2}, "merges": ["Ġ a"]}}`

const markedPairs = `{"normalizer": {"type": "Prepend", "prepend": "▁"},
	"model": {"type": "BPE", "vocab": {"a": 0, "▁": 1, "▁a": 2, "<s>": 3}, "merges": ["▁ a"]}}`

func stating(modelType, members string) Settings {
	return Settings{ModelType: modelType, Config: []byte("{" + members + "}")}
}

func TestSettingsOverrideTheFile(t *testing.T) {
	const llama = `"tokenizer_class": "LlamaTokenizerFast"`
	oldFiles := Settings{
		SpecialTokens: []byte("\ufeff" + `{"mask_token": {"content": "<m>"}}`), AddedTokens: []byte(`{"<q>": 9}`),
	}
	for name, c := range map[string]struct {
		file       string
		settings   Settings
		text, want string
	}{
		"none":          {casedBert, Settings{}, "A", "[1 4 2]"},
		"implied class": {casedBert, stating("bert", ""), "A á", "[1 3 3 2]"},
		"no class": {
			casedBert, stating("bert", `"tokenizer_class": "PreTrainedTokenizerFast", "do_lower_case": true`),
			"A", "[1 4 2]",
		},
		"cased":   {casedBert, stating("bert", `"do_lower_case": false`), "A á", "[1 4 5 2]"},
		"accents": {casedBert, stating("bert", `"strip_accents": false`), "Á", "[1 5 2]"},
		"Chinese": {casedBert, stating("bert", `"tokenize_chinese_chars": false`), "中中", "[1 0 2]"},
		"left":    {casedBert, stating("", `"truncation_side": "left"`), "A a a á", "[1 3 3 5 2]"},
		"named":   {casedBert, stating("bert", `"cls_token": "[MASK]"`), "[SEP]", "[8 2 2]"},
		"split":   {casedBert, stating("bert", `"split_special_tokens": true`), "[SEP]", "[1 0 0 0 2]"},
		"added": {
			casedBert, stating("bert", `"added_tokens_decoder": {"9": {"content": "<q>"}}`), "<Q>", "[1 9 2]",
		},
		"extra": {
			casedBert, stating("", `"extra_special_tokens": ["<q>"], "z_token": "<z>"`), "<q><z>", "[1 10 9 2]",
		},
		"old files":   {casedBert, oldFiles, "<m><q>", "[1 10 9 2]"},
		"lower case":  {casedBert, Settings{Lowercase: true}, "Á", "[1 5 2]"},
		"prefix":      {bytePairs, stating("gpt2", `"add_prefix_space": true`), "a", "[2]"},
		"no start":    {bytePairs, stating("gpt2", `"add_bos_token": true`), "a", "[0]"},
		"wrong class": {bytePairs, stating("llama", llama), "a a", "[0 2]"},
		"not legacy":  {markedPairs, stating("llama", llama), "a<s>a", "[2 3 0]"},
		"legacy":      {markedPairs, stating("llama", llama+`, "legacy": true`), "a<s>a", "[2 3 2]"},
	} {
		tokenizer, err := c.settings.Parse([]byte(c.file))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		got, err := tokenizer.Encode(c.text, EncodeOptions{MaxLength: 5})
		if err != nil || fmt.Sprint(got.IDs) != c.want {
			t.Errorf("%s: got %v, %v; want %s", name, got.IDs, err, c.want)
		}
	}
}

func TestTypesAreZeroUnlessTheyAreAnInput(t *testing.T) {
	for members, want := range map[string]string{
		"":                                       "[0 0 0 1 1]",
		`"model_input_names": ["input_ids"]`:     "[0 0 0 0 0]",
		`"tokenizer_class": "TokenizersBackend"`: "[0 0 0 0 0]",
	} {
		tokenizer, err := stating("bert", members).Parse([]byte(casedBert))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := tokenizer.EncodePair("a", "a", EncodeOptions{}); err != nil || fmt.Sprint(got.TypeIDs) != want {
			t.Errorf("%s: got %v, %v; want %s", members, got.TypeIDs, err, want)
		}
	}
}

func TestOtherSettingsAreRefusedByName(t *testing.T) {
	for want, members := range map[string]string{
		"truncation_side":          `"truncation_side": "middle"`,
		"fast_tokenizer_files":     `"fast_tokenizer_files": ["tokenizer.4.0.json"]`,
		"word_tokenizer_type":      `"word_tokenizer_type": "mecab"`,
		"do_lower_case is not":     `"tokenizer_class": "FunnelTokenizer", "do_lower_case": true`,
		"do_lower_case cannot be":  `"do_lower_case": "yes"`,
		"needs a cls_token":        `"cls_token": null`,
		"pad_token is not a token": `"pad_token": 0`,
	} {
		tokenizer, err := stating("bert", members).Parse([]byte(casedBert))
		if err == nil {
			_, err = tokenizer.Decode([]int64{3}, DecodeOptions{})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add(casedBert, `{"added_tokens_decoder": {"9": {"content": "<q>"}}, "split_special_tokens": true}`, "bert")
	f.Add(bytePairs, `{"extra_special_tokens": {"a_token": "a"}, "add_prefix_space": true}`, "qwen2")
	f.Add(markedPairs, `{"tokenizer_class": "LlamaTokenizer", "additional_special_tokens": [{"content": "x"}]}`, "")
	f.Fuzz(func(t *testing.T, file, config, modelType string) {
		settings := Settings{Config: []byte(config), SpecialTokens: []byte(config), ModelType: modelType}
		tokenizer, err := settings.Parse([]byte(file))
		if err != nil {
			return
		}
		got, err := tokenizer.EncodePair("a A<s>", "中 [SEP]", EncodeOptions{MaxLength: 8})
		if err == nil && (len(got.IDs) > 8 || len(got.TypeIDs) != len(got.IDs)) {
			t.Errorf("got %v", got)
		}
	})
}
