package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Settings are what a model's other files say of its tokenizer. Transformers
// lets them override tokenizer.json. Any of them may be left out.
type Settings struct {
	// Config is the contents of tokenizer_config.json.
	Config []byte
	// SpecialTokens and AddedTokens are the contents of special_tokens_map.json and
	// added_tokens.json, which count only if Config has no added_tokens_decoder.
	SpecialTokens, AddedTokens []byte
	// ModelType is config.json's model_type, which implies a tokenizer_class.
	ModelType string
	// Lowercase puts lower-casing before the other normalizers, as
	// sentence-transformers' do_lower_case does.
	Lowercase bool
}

// config is the part of tokenizer_config.json that changes ids, offsets or decoded text,
// apart from the names of tokens.
type config struct {
	Class          string   `json:"tokenizer_class"`
	Lowercase      *bool    `json:"do_lower_case"`
	StripAccents   *bool    `json:"strip_accents"`
	KeepAccents    bool     `json:"keep_accents"`
	SplitHan       *bool    `json:"tokenize_chinese_chars"`
	SplitPunct     bool     `json:"split_by_punct"`
	AddPrefixSpace *bool    `json:"add_prefix_space"`
	TrimOffsets    *bool    `json:"trim_offsets"`
	Legacy         bool     `json:"legacy"`
	WordSplitter   string   `json:"word_tokenizer_type"`
	Alternatives   []string `json:"fast_tokenizer_files"`
	FixMistral     bool     `json:"fix_mistral_regex"`
	TruncationSide string   `json:"truncation_side"`
	Inputs         []string `json:"model_input_names"`
	SplitSpecial   bool     `json:"split_special_tokens"`
	CleanUp        bool     `json:"clean_up_tokenization_spaces"`
	CleanUpBPE     bool     `json:"clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"`

	// Transformers drops these two where there is a tokenizer.json.
	AddsStart bool `json:"add_bos_token"`
	AddsEnd   bool `json:"add_eos_token"`
}

func orFalse(setting *bool) bool { return setting != nil && *setting }

// Load is [Load] with the settings. A GGUF file has settings of its own, and these do not apply to it.
func (s Settings) Load(path string) (*Tokenizer, error) {
	return load(path, s.parserFor(path, s.Parse))
}

// Parse reads the contents of a tokenizer.json file, and gives the tokenizer that
// transformers' AutoTokenizer makes of them and the settings. A setting that
// cannot be applied is refused by name.
func (s Settings) Parse(data []byte) (*Tokenizer, error) {
	file, err := decodeFile(data)
	if err != nil {
		return nil, err
	}
	c, err := s.config()
	if err != nil {
		return nil, err
	}
	return s.build(file, c, chooseClass(c.Class, s.ModelType, file))
}

func (s Settings) config() (c config, err error) {
	if err := decodeSettings("tokenizer_config.json", s.Config, &c); err != nil {
		return c, err
	}
	return c, c.check(s.ModelType)
}

func (s Settings) build(file *fileSpec, c config, class class) (*Tokenizer, error) {
	special, err := s.addTokens(file, class)
	if err != nil {
		return nil, err
	}
	if class.rebuild != nil {
		file.Model.keepOnlyVocabulary()
		class.rebuild(file, c, special)
	} else if err := class.check(file, c); err != nil {
		return nil, err
	}
	if class.frame != nil {
		file.PostProcessor = nil
	}
	if s.Lowercase && file.Normalizer.find("Lowercase") == nil {
		file.Normalizer = sequence(&stepSpec{Type: "Lowercase"}, cmp.Or(file.Normalizer, sequence()))
	}
	t, err := file.build()
	if err != nil {
		return nil, err
	}
	t.named = special.byName()
	t.special = special.sorted()
	if err := class.setTemplates(t, special); err != nil {
		return nil, err
	}
	t.cleansUp = c.CleanUp && (file.Model.kind() != "BPE" || c.CleanUpBPE)
	if err := c.adjust(t, class); err != nil {
		return nil, err
	}
	return t, nil
}

func decodeSettings(name string, data []byte, into any) error {
	if len(data) == 0 {
		return nil
	}
	data, err := withoutBOM(data)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if misfit, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: %s cannot be a JSON %s", name, cmp.Or(misfit.Field, "it"), misfit.Value)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func refuseSetting(key string) error {
	return fmt.Errorf("tokenizer_config.json: the setting %s is %w", key, errUnsupported)
}

func (c config) check(modelType string) error {
	switch {
	case !slices.Contains([]string{"", "left", "right"}, c.TruncationSide):
		return fmt.Errorf("tokenizer_config.json: truncation_side is %.40q, want left or right", c.TruncationSide)
	case len(c.Alternatives) > 0:
		return refuseSetting("fast_tokenizer_files")
	case c.WordSplitter != "" && c.WordSplitter != "basic":
		return refuseSetting("word_tokenizer_type")
	case c.FixMistral && strings.HasSuffix(modelType, "stral"):
		return refuseSetting("fix_mistral_regex")
	}
	return nil
}

// adjust applies the settings that every class has.
func (c config) adjust(t *Tokenizer, class class) error {
	if c.TruncationSide != "" {
		t.truncateLeft = c.TruncationSide == "left"
	}
	if class.trims != nil {
		t.trims = class.trims(c)
	}
	typed := class.typed
	if c.Inputs != nil {
		typed = slices.Contains(c.Inputs, "token_type_ids")
	}
	if !typed { // a network that is given no types takes zeros
		t.single.clearTypes()
		t.pair.clearTypes()
	}
	if c.SplitSpecial {
		return t.matchNoSpecialTokens()
	}
	return nil
}

// matchNoSpecialTokens makes special tokens plain text, wherever a text spells them.
func (t *Tokenizer) matchNoSpecialTokens() error {
	var plain []addedToken
	for _, id := range slices.Sorted(maps.Keys(t.added.tokens)) {
		if token := t.added.tokens[id]; !token.Special {
			plain = append(plain, token)
		}
	}
	matchers, err := newAddedTokens(plain, t.added.ids, t.normalize)
	t.added.raw, t.added.normalized = matchers.raw, matchers.normalized
	return err
}
