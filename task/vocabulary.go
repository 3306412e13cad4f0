package task

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"

	"github.com/skiff/skiff/internal/base/bounded"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/tokenizer"
)

// loadTokenizer gives the tokenizer that transformers' AutoTokenizer does.
func loadTokenizer(ctx context.Context, site *locate.Site) (*tokenizer.Tokenizer, error) {
	return textSettings{}.loadTokenizer(ctx, site)
}

func (t textSettings) loadTokenizer(ctx context.Context, site *locate.Site) (*tokenizer.Tokenizer, error) {
	files := &settingsReader{ctx: ctx, site: site}
	file, missing := site.Companion(ctx, "tokenizer.json")
	if errors.Is(missing, fs.ErrNotExist) {
		return t.loadVocabulary(files, missing)
	}
	if missing != nil {
		return nil, missing
	}
	settings := t.tokenizerSettings(files)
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

// readTokenizerFile has the same limit as package tokenizer.
func readTokenizerFile(file locate.File) ([]byte, error) {
	const largest = 256 << 20
	opened, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	data, err := bounded.ReadAll(opened, largest)
	if errors.Is(err, bounded.ErrTooLarge) {
		return nil, fmt.Errorf("%s: the file is over the limit of %d MiB", file, largest>>20)
	}
	return data, err
}

func (t textSettings) tokenizerSettings(files *settingsReader) tokenizer.Settings {
	var network, tokens struct {
		Type  string `json:"model_type"`
		Class string `json:"tokenizer_class"`
	}
	var stated members
	files.read("config.json", &network, false)
	files.read("tokenizer_config.json", &tokens, false)
	files.read("tokenizer_config.json", &stated, false)

	class := cmp.Or(tokens.Class, network.Class)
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
	return settings
}

// loadVocabulary is for a model that was saved before there was a tokenizer.json.
func (t textSettings) loadVocabulary(files *settingsReader, missing error) (*tokenizer.Tokenizer, error) {
	read := func(name string) ([]byte, error) {
		file, err := files.site.Companion(files.ctx, name)
		if err != nil {
			return nil, err
		}
		return readTokenizerFile(file)
	}
	// Offline, a cache that has one kind of vocabulary may not know that the model lacks the other.
	vocab, wordsErr := read("vocab.txt")
	var merges []byte
	if wordsErr != nil {
		var err error
		vocab, err = read("vocab.json")
		switch {
		case err == nil:
			merges, err = read("merges.txt")
		case !errors.Is(wordsErr, fs.ErrNotExist):
			err = wordsErr
		case errors.Is(err, fs.ErrNotExist):
			err = fmt.Errorf("%s needs a tokenizer.json with it: %w", files.site, missing)
		}
		if err != nil {
			return nil, err
		}
	}
	settings := t.tokenizerSettings(files)
	if files.err != nil {
		return nil, files.err
	}
	parse := settings.ParseWordPiece
	if wordsErr != nil {
		parse = func(vocab []byte) (*tokenizer.Tokenizer, error) { return settings.ParseBPE(vocab, merges) }
	}
	loaded, err := parse(vocab)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", files.site, err)
	}
	return loaded, nil
}
