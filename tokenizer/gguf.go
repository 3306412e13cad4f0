package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"unicode/utf8"

	"github.com/skiff/skiff/internal/format/gguf"
)

// ggufSpec is what a GGUF file's metadata says of its tokenizer. A pointer marks a setting whose default varies.
type ggufSpec struct {
	Architecture string `gguf:"general.architecture"`
	Model        string `gguf:"tokenizer.ggml.model"`
	Splitting    string `gguf:"tokenizer.ggml.pre"`

	Tokens []string  `gguf:"tokenizer.ggml.tokens"`
	Types  []int64   `gguf:"tokenizer.ggml.token_type"`
	Scores []float64 `gguf:"tokenizer.ggml.scores"`
	Merges []string  `gguf:"tokenizer.ggml.merges"`

	AddsStart     *bool `gguf:"tokenizer.ggml.add_bos_token"`
	AddsEnd       *bool `gguf:"tokenizer.ggml.add_eos_token"`
	AddsSeparator *bool `gguf:"tokenizer.ggml.add_sep_token"`
	AddsSpace     *bool `gguf:"tokenizer.ggml.add_space_prefix"`

	TrimsSpaces  bool   `gguf:"tokenizer.ggml.remove_extra_whitespaces"`
	Charsmap     []byte `gguf:"tokenizer.ggml.precompiled_charsmap"`
	Lowercase    *bool  `gguf:"tokenizer.ggml.normalizer.lowercase"`
	StripAccents *bool  `gguf:"tokenizer.ggml.normalizer.strip_accents"`

	// named has the ids of the tokens that have a role, by names such as "eos_token".
	named map[string]int32
}

// These are the types of token that matter here. The rest are plain tokens and single bytes.
const (
	unknownType     = 2
	controlType     = 3
	userDefinedType = 4
	unusedType      = 5 // it only pads the vocabulary
)

// ggufRoles give transformers' name for each key that holds the id of a token.
var ggufRoles = [][2]string{
	{"bos_token", "tokenizer.ggml.bos_token_id"},
	{"eos_token", "tokenizer.ggml.eos_token_id"},
	{"eot_token", "tokenizer.ggml.eot_token_id"},
	{"eom_token", "tokenizer.ggml.eom_token_id"},
	{"unk_token", "tokenizer.ggml.unknown_token_id"},
	{"sep_token", "tokenizer.ggml.seperator_token_id"}, // the format spells it so
	{"pad_token", "tokenizer.ggml.padding_token_id"},
	{"cls_token", "tokenizer.ggml.cls_token_id"},
	{"mask_token", "tokenizer.ggml.mask_token_id"},
}

// A ggufModel is one of the values of tokenizer.ggml.model.
type ggufModel struct {
	// tokens have the roles of their keys, if the file gives those to no others.
	tokens map[string]string
	// respell, unless nil, returns a token as tokenizer.json has it.
	respell func(token string, kind int64) string
	// build sets the steps around the model, and returns that.
	build func(g *ggufSpec, v vocabulary, steps *fileSpec) (model, error)
}

var ggufModels = map[string]ggufModel{
	"gpt2":  {build: buildByteLevelBPE},
	"llama": {tokens: llamaTokens, build: buildSentencePieceBPE},
	"bert":  {tokens: bertTokens, respell: respellWordPiece, build: buildWordPiece},
	"t5":    {tokens: map[string]string{"eos_token": "</s>", "unk_token": "<unk>"}, build: buildUnigram},
}

// FromGGUF returns the tokenizer that a GGUF file's metadata describes. [Load] reads such a file itself.
//
// A value in the metadata is a string, a bool, an int64 or a float64, or a slice of one of those or of bytes.
// For a kind of tokenizer that is not known here, the error matches [errors.ErrUnsupported].
func FromGGUF(metadata map[string]any) (*Tokenizer, error) {
	g := &ggufSpec{}
	if err := gguf.Metadata(metadata).Decode(g); err != nil {
		return nil, err
	}
	kind, err := g.check()
	if err != nil {
		return nil, err
	}
	v, err := g.vocabulary(kind)
	if err != nil {
		return nil, err
	}
	if err := g.readRoles(metadata, kind, v); err != nil {
		return nil, err
	}
	steps := &fileSpec{AddedTokens: g.addedTokens()}
	m, err := kind.build(g, v, steps)
	if err != nil {
		return nil, err
	}
	t, err := steps.buildAround(m, v, nil)
	if err != nil {
		return nil, err
	}
	t.tokenOf = tokensOf(g.Tokens)
	t.named = map[string]string{}
	for role, id := range g.named {
		t.named[role] = g.Tokens[id]
	}
	t.single, t.pair, err = g.templates()
	if err != nil {
		return nil, err
	}
	return t, nil
}

// tokensOf spares a generator's first token the inverting of its vocabulary.
func tokensOf(tokens []string) func(id int32) (string, bool) {
	return func(id int32) (string, bool) {
		if id < 0 || int(id) >= len(tokens) {
			return "", false
		}
		return tokens[id], tokens[id] != ""
	}
}

// loadGGUF reads no more than the header, which of a model in parts is in the first.
func loadGGUF(file *os.File) (*Tokenizer, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	header, err := gguf.ReadHeader(io.NewSectionReader(file, 0, info.Size()), info.Size())
	if err != nil {
		return nil, err
	}
	return FromGGUF(header.Metadata)
}

// unsupportedGGUF is a sound tokenizer that cannot be built here.
type unsupportedGGUF string

func (u unsupportedGGUF) Error() string   { return string(u) }
func (unsupportedGGUF) Is(err error) bool { return err == errors.ErrUnsupported }

func (g *ggufSpec) check() (ggufModel, error) {
	kind, known := ggufModels[g.Model]
	switch {
	case g.Model == "" || g.Model == "none" || g.Model == "no_vocab":
		return kind, unsupportedGGUF("the file has no tokenizer")
	case !known:
		return kind, unsupportedGGUF(fmt.Sprintf("tokenizer.ggml.model is %.60q, which is not one of %s",
			g.Model, listKeys(ggufModels)))
	case len(g.Tokens) == 0:
		return kind, errors.New("the file has no tokenizer.ggml.tokens")
	case g.Types != nil && len(g.Types) < len(g.Tokens):
		return kind, fmt.Errorf("tokenizer.ggml.token_type has %d types for %d tokens", len(g.Types), len(g.Tokens))
	case g.Scores != nil && len(g.Scores) < len(g.Tokens):
		return kind, fmt.Errorf("tokenizer.ggml.scores has %d scores for %d tokens", len(g.Scores), len(g.Tokens))
	}
	return kind, nil
}

func (g *ggufSpec) typeOf(id int) int64 {
	if g.Types == nil {
		return 0
	}
	return g.Types[id]
}

// isText reports whether a token is one that the model makes of text, and not one that is found in it first.
func (g *ggufSpec) isText(id int) bool {
	kind := g.typeOf(id)
	return g.Tokens[id] != "" && kind != unknownType && kind != controlType && kind != userDefinedType
}

// vocabulary also gives g.Tokens the spelling that the vocabulary has, which is "" for one that it lacks.
func (g *ggufSpec) vocabulary(kind ggufModel) (vocabulary, error) {
	g.Tokens = slices.Clone(g.Tokens)
	v := make(vocabulary, len(g.Tokens))
	for id, token := range g.Tokens {
		if len(token) > maxTokenBytes {
			return nil, fmt.Errorf("token %.40q is longer than %d bytes", token, maxTokenBytes)
		}
		// No text holds a token that is not UTF-8, and decoding must not give one.
		if g.typeOf(id) == unusedType || token == "" || !utf8.ValidString(token) {
			g.Tokens[id] = ""
			continue
		}
		if kind.respell != nil {
			g.Tokens[id] = kind.respell(token, g.typeOf(id))
		}
		v[g.Tokens[id]] = int32(id)
	}
	if len(v) == 0 {
		return nil, errors.New("tokenizer.ggml.tokens has none that is used")
	}
	return v, nil
}

func (g *ggufSpec) readRoles(metadata gguf.Metadata, kind ggufModel, v vocabulary) error {
	g.named = map[string]int32{}
	for role, token := range kind.tokens {
		if id, ok := v[token]; ok {
			g.named[role] = id
		}
	}
	for _, pair := range ggufRoles {
		role, key := pair[0], pair[1]
		id, isWhole := metadata[key].(int64)
		if !isWhole && metadata[key] != nil {
			return fmt.Errorf("%s is %.60s, want the id of a token", key, metadata.Describe(key))
		}
		// Converters write -1, as a signed or an unsigned number, for a token that the model lacks.
		if isWhole && id >= 0 && id < int64(len(g.Tokens)) && g.Tokens[id] != "" {
			g.named[role] = int32(id)
		}
	}
	return nil
}

// addedTokens makes a token special if it has a role, as transformers does, whatever its type.
func (g *ggufSpec) addedTokens() (added []numberedToken) {
	hasRole := make([]bool, len(g.Tokens))
	for _, id := range g.named {
		hasRole[id] = true
	}
	for id, content := range g.Tokens {
		kind := g.typeOf(id)
		token := addedToken{Content: content, Special: hasRole[id] || kind == controlType || kind == unknownType}
		token.LStrip = hasRole[id] && content == robertaTokens["mask_token"] // it stands for a word with its space
		token.RStrip = g.isPhi3Marker(content)
		if token.Special || kind == userDefinedType {
			added = append(added, numberedToken{addedToken: token})
		}
	}
	return added
}

// isPhi3Marker reports whether an added token is one of Phi-3's, which take the spaces after them. GGUF does not say.
func (g *ggufSpec) isPhi3Marker(token string) bool {
	return g.Architecture == "phi3" && g.Model == "llama" && token != "<unk>" && token != "<s>" && token != endOfText
}

// templates takes the settings as the model's build has completed them.
func (g *ggufSpec) templates() (single, pair template, err error) {
	startRoles, endRoles := [2]string{"bos_token", "cls_token"}, [2]string{"eos_token", "sep_token"}
	if g.Model == "bert" {
		slices.Reverse(startRoles[:])
		slices.Reverse(endRoles[:])
	}
	start, startErr := g.frame(orFalse(g.AddsStart), startRoles)
	end, endErr := g.frame(orFalse(g.AddsEnd), endRoles)
	if err := cmp.Or(startErr, endErr); err != nil {
		return nil, nil, err
	}
	if g.Model == "bert" || g.Architecture == "modern-bert" && start != nil && end != nil {
		both := bertTemplates(start[0].id, end[0].id)
		return both[0], both[1], nil
	}
	if start != nil && end != nil && *cmp.Or(g.AddsSeparator, new(g.Architecture == "bert")) {
		both := robertaTemplates(start[0].id, end[0].id)
		return both[0], both[1], nil
	}
	single = slices.Concat(start, template{{text: 0}}, end)
	second := slices.Concat(start, template{{text: 1}}, end)
	for i := range second {
		second[i].typeID = 1
	}
	return single, slices.Concat(single, second), nil
}

// frame returns, if it is wanted, the slot of the token that has one role or else another.
func (g *ggufSpec) frame(wanted bool, roles [2]string) (template, error) {
	if !wanted {
		return nil, nil
	}
	for _, role := range roles {
		if id, ok := g.named[role]; ok {
			return template{{text: specialSlot, id: int64(id)}}, nil
		}
	}
	return nil, fmt.Errorf("the tokenizer adds a %s to each text, but the file names none", roles[0])
}
