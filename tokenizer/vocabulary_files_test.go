package tokenizer

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
)

const (
	tinyWords  = "[PAD]\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\na\r\n##b\r\n"
	tinyTokens = `{"a": 0, "b": 1, "Ġ": 2, "ab": 3, "Ġab": 4`
	tinyMerges = "#version: 0.2\na b\nĠ ab\n"
)

func TestVocabularyFiles(t *testing.T) {
	for _, c := range []struct{ file, vocab, merges, config, want string }{
		{wordsFile, tinyWords, "", "", "[2 4 5 4 5 4 3]"},
		{wordsFile, "\ufeff" + tinyWords + "A", "", "", "[2 4 5 4 5 6 3]"},
		{wordsFile, tinyWords, "", `{"do_lower_case": false}`, "[2 4 5 4 5 1 3]"},
		{tokensFile, tinyTokens + "}", tinyMerges, "", "[3 4 2]"},
		{tokensFile, tinyTokens + `, "<s>": 5, "</s>": 6}`, tinyMerges, "", "[5 3 4 2 6]"},
		{tokensFile, tinyTokens + "}", tinyMerges, `{"tokenizer_class": "GPT2", "add_prefix_space": true}`, "[4 4 2]"},

		{wordsFile, "", "", "", "vocab.txt is empty"},
		{wordsFile, "\xc3", "", "", "not UTF-8"},
		{wordsFile, "<html>", "", "", "vocab.txt has no [PAD]"},
		{wordsFile, tinyWords, "", `{"tokenizer_class": "BertJapaneseTokenizer"}`, "needs a tokenizer.json"},
		{tokensFile, tinyTokens + "}", "", "", "merges.txt"},
		{tokensFile, tinyTokens + "}", "b a\n", "", "not in the vocabulary"},
		{tokensFile, `{"a": 0}`, tinyMerges, "", "not a byte-level"},
		{tokensFile, tinyTokens + "}", tinyMerges, `{"tokenizer_class": "LlamaTokenizer"}`, "needs a tokenizer.json"},
		{tokensFile, tinyTokens + "}", tinyMerges, `{"tokenizer_class": "GPT2", "add_bos_token": true}`, "add_bos"},
	} {
		files := map[string]string{c.file: c.vocab}
		if c.merges != "" {
			files[mergesFile] = c.merges
		}
		tokenizer, err := Settings{Config: []byte(c.config)}.Load(filepath.Join(testenv.Folder(t, files), c.file))
		got := fmt.Sprint(err)
		if err == nil {
			encoding, _ := tokenizer.Encode("ab ab A", EncodeOptions{})
			got = fmt.Sprint(encoding.IDs)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q %s: got %s, want %s", c.vocab, c.config, got, c.want)
		}
	}
}

func FuzzVocabularyFiles(f *testing.F) {
	f.Add([]byte(tinyWords), []byte{})
	f.Add([]byte(tinyTokens+"}"), []byte(tinyMerges))
	f.Fuzz(func(_ *testing.T, vocab, merges []byte) {
		wordPiece, _ := Settings{}.ParseWordPiece(vocab)
		bpe, _ := Settings{}.ParseBPE(vocab, merges)
		for _, tokenizer := range []*Tokenizer{wordPiece, bpe} {
			if tokenizer != nil {
				_, _ = tokenizer.Encode("ab [SEP] 中", EncodeOptions{Offsets: true}) // it must only not panic
			}
		}
	})
}

func TestVocabularyFilesMatchPeer(t *testing.T) {
	testenv.Python(t)
	files := map[string]string{"google-bert/bert-base-cased": wordsFile, "openai-community/gpt2": tokensFile}
	for repo, file := range files {
		t.Run(repo, func(t *testing.T) {
			settings := Settings{}
			if file == tokensFile { // the peer gives type ids, which GPT-2's class does not
				downloadFile(t, repo, mergesFile)
				settings = Settings{ModelType: "gpt2", Config: []byte(`{"model_input_names": ["token_type_ids"]}`)}
			}
			tokenizer, err := settings.Load(downloadFile(t, repo, file))
			if err != nil {
				t.Fatal(err)
			}
			compareWithPeerOn(t, tokenizer, download(t, repo), randomCases(1000))
		})
	}
}
