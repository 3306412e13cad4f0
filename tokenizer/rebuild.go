package tokenizer

// These are the steps of transformers' classes.

const (
	spaceMark = "▁"
	qwenWords = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}` +
		`| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	// qwen35Words keep combining marks with their letters.
	qwen35Words = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}` +
		`| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// keepOnlyVocabulary drops a model's options. The id of a Unigram's unknown token belongs to its vocabulary.
func (s *modelSpec) keepOnlyVocabulary() {
	*s = modelSpec{Type: s.kind(), Vocab: s.Vocab, Merges: s.Merges, UnknownID: s.UnknownID}
}

func rebuildBert(file *fileSpec, c config, special specialTokens) {
	file.Model.UnknownToken = new(special.named["unk_token"].Content)
	file.Normalizer = &stepSpec{
		Type: "BertNormalizer", Lowercase: c.Lowercase, StripAccents: c.StripAccents, HandleChineseChars: c.SplitHan,
	}
	file.PreTokenizer = &stepSpec{Type: "BertPreTokenizer"}
	file.Decoder = &stepSpec{Type: "WordPiece", Prefix: "##"}
}

func rebuildGPT2(file *fileSpec, c config, _ specialTokens) {
	file.Normalizer = nil
	file.PreTokenizer = &stepSpec{Type: "ByteLevel", AddPrefixSpace: new(orFalse(c.AddPrefixSpace))}
	file.Decoder = &stepSpec{Type: "ByteLevel"}
}

func rebuildQwen2(file *fileSpec, c config, _ specialTokens) { rebuildQwen(file, c, qwenWords) }

func rebuildQwen35(file *fileSpec, c config, _ specialTokens) { rebuildQwen(file, c, qwen35Words) }

func rebuildQwen(file *fileSpec, c config, words string) {
	file.Normalizer = &stepSpec{Type: "NFC"}
	file.PreTokenizer = sequence(
		&stepSpec{Type: "Split", Pattern: patternSpec{Regex: &words}, Behavior: "Isolated"},
		&stepSpec{Type: "ByteLevel", AddPrefixSpace: new(orFalse(c.AddPrefixSpace)), UseRegex: new(false)},
	)
	file.Decoder = &stepSpec{Type: "ByteLevel"}
}

func rebuildGemma(file *fileSpec, _ config, special specialTokens) {
	file.Model.UnknownToken = new(special.named["unk_token"].Content)
	file.Model.FuseUnknown = true
	file.Model.ByteFallback = true
	file.Normalizer = replace(" ", spaceMark)
	file.PreTokenizer = nil // transformers splits at spaces, of which none are left
	file.Decoder = sequence(replace(spaceMark, " "), &stepSpec{Type: "ByteFallback"}, &stepSpec{Type: "Fuse"})
}

func rebuildLlama(file *fileSpec, c config, _ specialTokens) {
	file.Model.FuseUnknown = true
	file.Model.ByteFallback = true
	file.Normalizer = nil
	file.PreTokenizer = metaspace(c)
	file.PreTokenizer.Split = new(false)
	if !c.Legacy {
		file.PreTokenizer.PrependScheme = "first"
	}
	file.Decoder = sequence(replace(spaceMark, " "), &stepSpec{Type: "ByteFallback"}, &stepSpec{Type: "Fuse"})
	if orTrue(c.AddPrefixSpace) {
		file.Decoder = sequence(file.Decoder, &stepSpec{Type: "Strip", Content: " ", Start: 1})
	}
}

func rebuildXLMRoberta(file *fileSpec, c config, _ specialTokens) {
	file.Normalizer = file.Normalizer.find("Precompiled")
	file.PreTokenizer = sequence(&stepSpec{Type: "WhitespaceSplit"}, metaspace(c))
	file.Decoder = metaspace(c)
}

func rebuildAlbert(file *fileSpec, c config, special specialTokens) {
	rebuildXLMRoberta(file, c, special)
	steps := []*stepSpec{replace("``", `"`), replace("''", `"`)}
	if !c.KeepAccents {
		steps = append(steps, &stepSpec{Type: "NFKD"}, &stepSpec{Type: "StripAccents"})
	}
	if orTrue(c.Lowercase) {
		steps = append(steps, &stepSpec{Type: "Lowercase"})
	}
	if file.Normalizer != nil {
		steps = append(steps, file.Normalizer)
	}
	file.Normalizer = sequence(steps...)
}

func rebuildDebertaV2(file *fileSpec, c config, _ specialTokens) {
	toSpace := func(pattern string) *stepSpec {
		return &stepSpec{Type: "Replace", Pattern: patternSpec{Regex: &pattern}, Content: " "}
	}
	strip := &stepSpec{Type: "Strip", StripRight: true}
	if charsmap := file.Normalizer.find("Precompiled"); charsmap != nil {
		file.Normalizer = sequence(charsmap, strip, toSpace(" {2,}"))
	} else {
		file.Normalizer = sequence(toSpace(`\s{2,}|[\n\r\t]`), &stepSpec{Type: "NFC"}, strip)
	}
	if orFalse(c.Lowercase) {
		file.Normalizer = sequence(&stepSpec{Type: "Lowercase"}, file.Normalizer)
	}
	mark := &stepSpec{Type: "Metaspace", Replacement: spaceMark}
	if !orTrue(c.AddPrefixSpace) {
		mark.PrependScheme = "first"
	}
	file.PreTokenizer, file.Decoder = mark, mark
	if c.SplitPunct {
		file.PreTokenizer = sequence(&stepSpec{Type: "Punctuation"}, mark)
	}
}

// rebuildSiglip drops all of ASCII's punctuation, as the class does.
// The published tokenizer.json keeps "/", "<" and ">".
func rebuildSiglip(file *fileSpec, c config, _ specialTokens) {
	replaceAll := func(pattern, content string) *stepSpec {
		return &stepSpec{Type: "Replace", Pattern: patternSpec{Regex: &pattern}, Content: content}
	}
	var steps []*stepSpec
	if orTrue(c.Lowercase) {
		steps = append(steps, &stepSpec{Type: "Lowercase"})
	}
	strip := &stepSpec{Type: "Strip", StripLeft: true, StripRight: true}
	steps = append(steps, replaceAll(`[!-/:-@\[-\x60{-~]`, ""), replaceAll(`\s+`, " "), strip)
	if charsmap := file.Normalizer.find("Precompiled"); charsmap != nil {
		steps = append(steps, charsmap, replaceAll(" {2,}", " "))
	}
	file.Normalizer = sequence(steps...)
	file.Model.ByteFallback = true
}

func metaspace(c config) *stepSpec {
	return &stepSpec{Type: "Metaspace", Replacement: spaceMark, AddPrefixSpace: c.AddPrefixSpace}
}

func replace(old, content string) *stepSpec {
	return &stepSpec{Type: "Replace", Pattern: patternSpec{String: &old}, Content: content}
}

func robertaTrims(c config) []trim {
	if !orTrue(c.TrimOffsets) {
		return nil
	}
	return []trim{{addedSpace: orFalse(c.AddPrefixSpace)}}
}

func mpnetTrims(config) []trim { return []trim{{}} }
