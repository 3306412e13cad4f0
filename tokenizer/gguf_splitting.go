package tokenizer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A ggufSplitting is the steps before a byte-level BPE. A file has only a name for them, in tokenizer.ggml.pre.
type ggufSplitting struct {
	composes bool // the text is brought to NFC
	digits   bool // each digit is a word
	// patterns cut the text in turn. Without any, GPT-2's does.
	patterns []string
	// wholeWords says that a word which is a token needs no merges.
	wholeWords bool
	// trims says that a token's offsets leave out its spaces.
	trims bool
	// These hold unless the file says otherwise.
	addsStart, addsEnd bool
}

const (
	gpt2Words   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	llama3Words = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}` +
		`| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`

	notLower    = `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`
	notUpper    = `[\p{Ll}\p{Lm}\p{Lo}\p{M}]`
	beforeWord  = `[^\r\n\p{L}\p{N}]?`
	tekkenWords = beforeWord + notLower + `*` + notUpper + `+|` + beforeWord + notLower + `+` + notUpper + `*` +
		`|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	contraction = `(?i:'s|'t|'re|'ve|'m|'ll|'d)?`
	gpt4oWords  = beforeWord + notLower + `*` + notUpper + `+` + contraction +
		`|` + beforeWord + notLower + `+` + notUpper + `*` + contraction +
		`|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

var (
	llama3Splitting = ggufSplitting{patterns: []string{llama3Words}, wholeWords: true, addsStart: true}
	qwenSplitting   = ggufSplitting{composes: true, patterns: []string{qwenWords}}
)

var splittings = map[string]ggufSplitting{
	"gpt-2":            {},
	"phi-2":            {},
	"roberta-bpe":      {addsStart: true, addsEnd: true, trims: true},
	"modern-bert":      {composes: true, addsStart: true, addsEnd: true},
	"mpt":              {composes: true},
	"olmo":             {composes: true},
	"smollm":           {digits: true},
	"starcoder":        {digits: true},
	"refact":           {digits: true},
	"command-r":        {composes: true, digits: true},
	"llama-bpe":        llama3Splitting,
	"llama-v3":         llama3Splitting,
	"llama3":           llama3Splitting,
	"lfm2":             llama3Splitting,
	"gpt-4o":           {patterns: []string{gpt4oWords}},
	"qwen35":           {composes: true, patterns: []string{qwen35Words}},
	"dbrx":             {patterns: []string{llama3Words}},
	"smaug-bpe":        {patterns: []string{llama3Words}},
	"qwen2":            qwenSplitting,
	"deepseek-r1-qwen": qwenSplitting,
	"tekken":           {patterns: []string{tekkenWords}, wholeWords: true, addsStart: true},
	"deepseek-coder": {
		patterns: []string{`[\r\n]`, `\s?\p{L}+`, `\s?\p{P}+`, `[\u0800-\u9fa5\uac00-\ud7ff]+`, `\p{N}`},
	},
	// This one is llama.cpp's own, for a tokenizer that it does not know.
	"default": {patterns: []string{`[\p{P}$+<=>^~|]+`, gpt2Words, `\p{N}+`, `[0-9]{3}`}},
}

// impliedSplittings are for files from before there was the key, by their architectures. A Llama may have any.
var impliedSplittings = map[string]string{"gpt2": "gpt-2", "qwen2": "qwen2"}

func (g *ggufSpec) splitting() (ggufSplitting, error) {
	name := cmp.Or(g.Splitting, impliedSplittings[g.Architecture])
	how, known := splittings[name]
	switch {
	case name == "":
		return how, unsupportedGGUF("the file has no tokenizer.ggml.pre to say how a text is split into words: " +
			"convert the model again")
	case !known:
		return how, unsupportedGGUF(fmt.Sprintf("tokenizer.ggml.pre is %.60q, which is not one of %s",
			name, listKeys(splittings)))
	}
	return how, nil
}

func (how ggufSplitting) setSteps(steps *fileSpec, addsSpace bool) {
	if how.composes {
		steps.Normalizer = &stepSpec{Type: "NFC"}
	}
	var cuts []*stepSpec
	if how.digits {
		cuts = append(cuts, &stepSpec{Type: "Digits", IndividualDigits: true})
	}
	for _, pattern := range how.patterns {
		cuts = append(cuts, &stepSpec{Type: "Split", Pattern: patternSpec{Regex: &pattern}, Behavior: "Isolated"})
	}
	// The converter copies add_prefix_space even from a tokenizer that ignores it, as all that cut first do.
	addsSpace = addsSpace && cuts == nil
	bytes := &stepSpec{Type: "ByteLevel", AddPrefixSpace: &addsSpace, UseRegex: new(how.patterns == nil)}
	steps.PreTokenizer = sequence(append(cuts, bytes)...)
	steps.PostProcessor = &stepSpec{Type: "ByteLevel", AddPrefixSpace: &addsSpace, TrimOffsets: &how.trims}
	steps.Decoder = &stepSpec{Type: "ByteLevel"}
}

func listKeys[T any](table map[string]T) string {
	return strings.Join(slices.Sorted(maps.Keys(table)), ", ")
}
