package tokenizer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/gguftest"
)

// inGGUF takes keys without "tokenizer.ggml.". Later settings replace earlier ones.
func inGGUF(t *testing.T, settings ...gguftest.Metadata) (*Tokenizer, error) {
	f := &gguftest.File{Metadata: gguftest.Metadata{}}
	for _, some := range settings {
		for key, value := range some {
			f.With(gguftest.Metadata{"tokenizer.ggml." + key: value})
		}
	}
	return Load(f.Save(t))
}

var (
	ggufPieces = gguftest.Metadata{
		"model":      "llama",
		"tokens":     strings.Fields("<unk> <s> </s> ▁ a b c ab bc ▁a ▁▁ <0xC3> <0xA9> <think> [PAD14]"),
		"token_type": []int32{2, 3, 3, 1, 1, 1, 1, 1, 1, 1, 1, 6, 6, 4, 5},
		"scores":     []float32{0, 0, 0, -9, -9, -9, -9, -2, -1, -3, -1e9, 0, 0, 0, 0},
	}
	ggufWordPieces = gguftest.Metadata{
		"model":      "bert",
		"tokens":     strings.Fields("[PAD] [UNK] [CLS] [SEP] ▁cat s ▁, ▁e"),
		"token_type": []int32{3, 3, 3, 3, 1, 1, 1, 1},
	}
	ggufBytes = gguftest.Metadata{
		"model":        "gpt2",
		"pre":          "gpt-2",
		"tokens":       strings.Fields("a b c Ġ ab abc bc <s> </s> Ã © e"),
		"merges":       []string{"b c", "a b"},
		"bos_token_id": 7, "eos_token_id": 8, "padding_token_id": int32(-1),
	}
)

func TestTokenizersInGGUF(t *testing.T) {
	type with = gguftest.Metadata
	for _, c := range []struct {
		base, changes gguftest.Metadata
		text, want    string
	}{
		{ggufPieces, nil, "abc", "<s> ▁a bc"},
		{ggufPieces, nil, "  a", "<s> ▁▁ ▁a"},
		{ggufPieces, nil, "é x</s>a<think>", "<s> ▁ <0xC3> <0xA9> ▁ <unk> </s> ▁a <think>"},
		{ggufPieces, with{"scores": nil}, "abc  a", "<s> ▁ ab c ▁ ▁a"},
		{ggufPieces, with{"add_bos_token": false, "add_eos_token": true, "add_space_prefix": false}, "ab", "ab </s>"},
		{ggufPieces, with{"model": "t5", "remove_extra_whitespaces": true}, " abc  x", "▁a bc ▁ <unk> </s>"},
		{ggufWordPieces, nil, "Cats, É dog[SEP]", "[CLS] cat ##s , e [UNK] [SEP] [SEP]"},
		{ggufWordPieces, with{"normalizer.lowercase": false}, "Cats cats", "[CLS] [UNK] cat ##s [SEP]"},
		{ggufWordPieces, with{"normalizer.strip_accents": false}, "E É", "[CLS] e [UNK] [SEP]"},
		{ggufBytes, nil, "abc ab</s>", "a bc Ġ ab </s>"},
		{ggufBytes, with{"pre": "llama-bpe"}, "abc", "<s> abc"},
		{ggufBytes, with{"pre": "llama-bpe", "add_bos_token": false}, "abc", "abc"},
		{ggufBytes, with{"pre": "roberta-bpe", "add_space_prefix": true}, "a", "<s> Ġ a </s>"},
		{ggufBytes, with{"pre": "qwen2"}, "e\u0301", "Ã ©"},
	} {
		tokenizer, err := inGGUF(t, c.base, c.changes)
		if err != nil {
			t.Fatal(err)
		}
		encoding, err := tokenizer.Encode(c.text, EncodeOptions{})
		var tokens []string
		for _, id := range encoding.IDs {
			token, _ := tokenizer.tokenOf(int32(id))
			tokens = append(tokens, token)
		}
		if got := strings.Join(tokens, " "); err != nil || got != c.want {
			t.Errorf("%v, %q: got %s, %v, want %s", c.changes, c.text, got, err, c.want)
		}
	}
}

func TestTypesOfTokenInGGUF(t *testing.T) {
	tokenizer, err := inGGUF(t, ggufPieces)
	if err != nil {
		t.Fatal(err)
	}
	pieces := streamed(t, tokenizer.NewStream(nil, DecodeOptions{}), []int64{1, 9, 14, 3, 11, 12, 13, 2})
	if got := strings.Join(pieces, ""); got != "a é<think>" {
		t.Errorf("decoding gives %q", got)
	}
	want := map[string]string{"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}
	if got := tokenizer.NamedTokens(); !maps.Equal(got, want) {
		t.Errorf("the named tokens are %v", got)
	}
	encoding, err := tokenizer.Encode("a</s>", EncodeOptions{Literal: []Span{{0, 5}}})
	if err != nil || slices.Contains(encoding.IDs, 2) {
		t.Errorf("a literal gives %v, %v", encoding.IDs, err)
	}
}

func TestSplittingsInGGUF(t *testing.T) {
	const text = "I'M camelCase,  12345!\n\n(x"
	for name, want := range map[string]string{
		"gpt-2":          "I|'|M| camelCase|,| | 12345|!|\n|\n|(|x",
		"smollm":         "I|'|M| camelCase|,|  |1|2|3|4|5|!|\n|\n|(|x",
		"llama-bpe":      "I|'M| camelCase|,| | |123|45|!\n\n|(x",
		"qwen2":          "I|'M| camelCase|,| | |1|2|3|4|5|!\n\n|(x",
		"tekken":         "I|'M| camel|Case|,| | |1|2|3|4|5|!\n\n|(x",
		"deepseek-coder": "I|'|M| camelCase|,|  |1|2|3|4|5|!|\n|\n|(|x",
		"default":        "I|'|M| camelCase|,| | |123|45|!|\n\n|(|x",
	} {
		var steps fileSpec
		splittings[name].setSteps(&steps, false)
		var words wordList
		tokenizer, err := steps.buildAround(&words, vocabulary{}, nil)
		if err == nil {
			_, err = tokenizer.Encode(text, EncodeOptions{})
		}
		if got := strings.Join(words, "|"); err != nil || got != want {
			t.Errorf("%s: got %q, %v, want %q", name, got, err, want)
		}
	}
}

// wordList is a model that notes the words that it is given.
type wordList []string

func (l *wordList) encode(_ *workspace, word string) error {
	*l = append(*l, decodeByteLevel([]string{word})[0])
	return nil
}

func TestGGUFTokenizersThatAreRefused(t *testing.T) {
	type with = gguftest.Metadata
	for _, c := range []struct {
		changes     gguftest.Metadata
		want        string
		unsupported bool
	}{
		{with{"pre": "viking"}, `tokenizer.ggml.pre is "viking"`, true},
		{with{"pre": nil}, "has no tokenizer.ggml.pre", true},
		{with{"model": "rwkv"}, `tokenizer.ggml.model is "rwkv"`, true},
		{with{"model": nil}, "has no tokenizer", true},
		{with{"tokens": nil}, "has no tokenizer.ggml.tokens", false},
		{with{"tokens": []int32{1}}, "tokenizer.ggml.tokens is [1], want []string", false},
		{with{"tokens": []string{strings.Repeat("a", 5000)}}, "longer than 4096 bytes", false},
		{with{"tokens": []string{strings.Repeat("a", 600)}, "model": "llama"}, "limit for SentencePiece", false},
		{with{"token_type": []int32{1}}, "1 types for 12 tokens", false},
		{with{"scores": []float32{1}}, "1 scores for 12 tokens", false},
		{with{"model": "t5"}, "has no tokenizer.ggml.scores", false},
		{with{"merges": []string{"ab"}}, `"ab" is not two tokens`, false},
		{with{"merges": []string{"c a"}}, `"c a" is not two tokens`, false},
		{with{"bos_token_id": 99, "add_bos_token": true}, "adds a bos_token to each text", false},
		{with{"eos_token_id": "</s>"}, "want the id of a token", false},
	} {
		_, err := inGGUF(t, ggufBytes, c.changes)
		if !strings.Contains(fmt.Sprint(err), c.want) || errors.Is(err, errors.ErrUnsupported) != c.unsupported {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
