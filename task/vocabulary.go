package task

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/tokenizer"
)

// wordPieceClasses are the tokenizers that a vocab.txt describes in full. Others,
// such as those for Japanese, split words in ways of their own.
var wordPieceClasses = []string{"BertTokenizer", "DistilBertTokenizer"}

// loadTokenizer gives the tokenizer that transformers' AutoTokenizer does.
func loadTokenizer(ctx context.Context, site *locate.Site) (*tokenizer.Tokenizer, error) {
	return textSettings{}.loadTokenizer(ctx, site)
}

func (t textSettings) loadTokenizer(ctx context.Context, site *locate.Site) (*tokenizer.Tokenizer, error) {
	files := &settingsReader{ctx: ctx, site: site}
	file, missing := site.Companion(ctx, "tokenizer.json")
	if errors.Is(missing, fs.ErrNotExist) {
		return t.loadWordPiece(files, missing)
	}
	if missing != nil {
		return nil, missing
	}
	settings, _ := t.tokenizerSettings(files, "")
	if files.err != nil {
		return nil, files.err
	}
	data, err := readTokenizerFile(file)
	if err != nil {
		return nil, err
	}
	loaded, err := settings.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return loaded, nil
}

// readTokenizerFile stops just past the size that package tokenizer refuses.
func readTokenizerFile(file locate.File) ([]byte, error) {
	const largest = 256 << 20
	opened, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	return io.ReadAll(io.LimitReader(opened, largest+1))
}

// tokenizerSettings also returns the name of the class: the one stated, or else usualClass.
func (t textSettings) tokenizerSettings(files *settingsReader, usualClass string) (tokenizer.Settings, string) {
	var network, tokens struct {
		Type  string `json:"model_type"`
		Class string `json:"tokenizer_class"`
	}
	var stated members
	files.read("config.json", &network, false)
	files.read("tokenizer_config.json", &tokens, false)
	files.read("tokenizer_config.json", &stated, false)

	class := cmp.Or(tokens.Class, network.Class, usualClass)
	config := members{}
	maps.Copy(config, stated)
	maps.Copy(config, t.overrides)
	config["tokenizer_class"], _ = json.Marshal(class) // a string cannot fail

	settings := tokenizer.Settings{ModelType: network.Type, Lowercase: t.lowerCase}
	settings.Config, _ = json.Marshal(config) // nor can what was read as JSON
	if config["added_tokens_decoder"] == nil {
		files.read("special_tokens_map.json", (*json.RawMessage)(&settings.SpecialTokens), false)
		files.read("added_tokens.json", (*json.RawMessage)(&settings.AddedTokens), false)
	}
	return settings, class
}

// loadWordPiece is for a BERT that was saved before there was a tokenizer.json.
func (t textSettings) loadWordPiece(files *settingsReader, missing error) (*tokenizer.Tokenizer, error) {
	path := files.find("vocab.txt", false)
	if path == nil {
		return nil, cmp.Or(files.err, fmt.Errorf("%s needs a tokenizer.json with it: %w", files.site, missing))
	}
	words, err := readLines(*path)
	if err != nil {
		return nil, err
	}
	ids := map[string]int{}
	for id, word := range words {
		ids[word] = id
	}
	settings, class := t.tokenizerSettings(files, wordPieceClasses[0])
	if !slices.Contains(wordPieceClasses, strings.TrimSuffix(class, "Fast")) {
		files.failf("a %.60s needs a tokenizer.json", class)
	}
	for _, special := range []string{"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"} {
		if _, ok := ids[special]; !ok {
			files.failf("vocab.txt has no %s, so the model needs a tokenizer.json", special)
		}
	}
	if files.err != nil {
		return nil, files.err
	}
	// The class supplies every other step.
	model := map[string]any{"type": "WordPiece", "vocab": ids}
	description, _ := json.Marshal(map[string]any{"model": model}) // strings and integers cannot fail
	loaded, err := settings.Parse(description)
	if err != nil {
		return nil, fmt.Errorf("%s: vocab.txt: %w", files.site, err)
	}
	return loaded, nil
}
